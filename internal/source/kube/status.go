package kube

import (
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/edgesync/edgesync/internal/core/model"
)

// Status is the state of one version of an object that the log leaves out.
type Status struct {
	UID string
	// Version is the object's resource version.
	Version string
	// Addresses are those of status.loadBalancer, in their order.
	Addresses []model.Address
	// VIP says that one of a Service's IP addresses has the ipMode VIP, and NoIPMode
	// that one has none. A server that knows the field fills in VIP by default.
	VIP, NoIPMode bool
	// Conditions are a Service's, whoever wrote them.
	Conditions []metav1.Condition
	// These are set only for an Ingress or a Service.
	Finalizers  []string
	Terminating bool
}

// Equal reports whether two statuses differ in nothing but their version.
func (s Status) Equal(o Status) bool {
	return s.UID == o.UID && s.Terminating == o.Terminating && slices.Equal(s.Addresses, o.Addresses) &&
		s.VIP == o.VIP && s.NoIPMode == o.NoIPMode &&
		slices.Equal(s.Finalizers, o.Finalizers) && reflect.DeepEqual(s.Conditions, o.Conditions)
}

func (item *Item) addAddress(hostname, ip string) {
	item.Addresses = append(item.Addresses, model.Address{Hostname: hostname, IP: ip})
	item.Object.Addressed = true
}

// addDeletion records the finalizers of a kind that may get ours.
func (item *Item) addDeletion(meta *metav1.ObjectMeta) {
	item.Finalizers = meta.Finalizers
	item.Terminating = meta.DeletionTimestamp != nil
	item.Object.Terminating = item.Terminating
}
