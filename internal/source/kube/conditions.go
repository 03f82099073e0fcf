package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// ReasonPrefix starts the reason of each condition that edgesync writes. It is
// what tells ours from another controller's of the same type.
const ReasonPrefix = "EdgeLB"

// OurCondition reports whether edgesync wrote a condition.
func OurCondition(c metav1.Condition) bool { return strings.HasPrefix(c.Reason, ReasonPrefix) }

// Marked reports whether the object has a finalizer or a condition of ours.
func (s Status) Marked() bool {
	return s.HasFinalizer() || slices.ContainsFunc(s.Conditions, OurCondition)
}

// ErrNoConditions says that the server took a status and dropped its
// conditions, as those before 1.20 do.
var ErrNoConditions = errors.New("the server keeps no conditions on Services")

// upgradeCheck is how long a server that has dropped conditions is sent none.
const upgradeCheck = time.Hour

// KeepsConditions reports whether Services may have conditions, as far as is
// known without a request.
func (c *Client) KeepsConditions() bool {
	if apis := c.apis.Load(); apis != nil && apis.Ingress != NetworkingV1 {
		return false
	}
	dropped := c.conditionsDropped.Load()
	return dropped == nil || time.Since(*dropped) > upgradeCheck
}

// SetConditions replaces all the conditions of a Service and, unless addrs is
// nil, its addresses, provided that it is still as seen.
func (c *Client) SetConditions(ctx context.Context, ref events.Ref, seen Status, conditions []metav1.Condition, addrs *[]model.Address) error {
	var patch struct {
		Metadata precondition `json:"metadata"`
		Status   struct {
			LoadBalancer *loadBalancer      `json:"loadBalancer,omitempty"`
			Conditions   []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	patch.Metadata = precondition{seen.UID, seen.Version}
	patch.Status.Conditions = conditions
	if addrs != nil {
		patch.Status.LoadBalancer = new(loadBalancerOf(ref.Kind, *addrs))
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return fmt.Errorf("encode the status of %s: %w", ref, err)
	}
	var stored corev1.Service
	if err := c.patch(ctx, ref, types.MergePatchType, body, &stored, "status"); err != nil {
		return explain("write the status of "+ref.String(), err)
	}
	if len(conditions) > 0 && len(stored.Status.Conditions) == 0 {
		c.conditionsDropped.Store(new(time.Now()))
		return ErrNoConditions
	}
	return nil
}
