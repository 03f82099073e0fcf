package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/edgesync/edgesync/internal/source/rights"
)

// ReviewRight is what it takes to ask about other rights, in the words of
// [Client.Missing]. Kubernetes gives it to every user by default.
const ReviewRight = "create selfsubjectaccessreviews"

// Missing names what the server would refuse of some rights, as in "watch
// statefulsets and create, delete services". It returns "" if all are granted.
func (c *Client) Missing(ctx context.Context, needed []rights.Right) (string, error) {
	// A start waits for the answers, so the rights are asked about side by side.
	denied := make([][]string, len(needed))
	var asking errgroup.Group
	for i, r := range needed {
		asking.Go(func() (err error) {
			denied[i], err = c.Denied(ctx, r)
			return err
		})
	}
	if err := asking.Wait(); err != nil {
		return "", err
	}
	var missing []string
	for i, verbs := range denied {
		if len(verbs) > 0 {
			missing = append(missing, strings.Join(verbs, ", ")+" "+needed[i].Target())
		}
	}
	return strings.Join(missing, " and "), nil
}

// ReadsOnly reports whether the credentials are known not to be those of a daemon
// that writes.
func (c *Client) ReadsOnly(ctx context.Context) bool {
	denied, _ := c.Denied(ctx, rights.ToPublish()) // an error leaves it unknown
	return len(denied) > 0
}

// Denied returns the verbs of a right that the server would refuse. The error is
// [ErrForbidden] if it refuses to say.
func (c *Client) Denied(ctx context.Context, r rights.Right) ([]string, error) {
	resource, subresource, _ := strings.Cut(r.Resource, "/")
	var denied []string
	for _, verb := range r.Verbs {
		allowed, err := c.allows(ctx, &authorizationv1.ResourceAttributes{
			Verb: verb, Group: r.Group, Resource: resource, Subresource: subresource, Namespace: r.Namespace, Name: r.Name,
		})
		if apierrors.IsForbidden(err) {
			err = fmt.Errorf("%w: %w", ErrForbidden, err)
		}
		if err != nil {
			return nil, fmt.Errorf("ask for a SelfSubjectAccessReview: %w", err)
		}
		if !allowed {
			denied = append(denied, verb)
		}
	}
	return denied, nil
}

// allows speaks JSON, since the client's scheme lacks this API group.
func (c *Client) allows(ctx context.Context, request *authorizationv1.ResourceAttributes) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var review authorizationv1.SelfSubjectAccessReview
	review.APIVersion = authorizationv1.SchemeGroupVersion.String()
	review.Kind = "SelfSubjectAccessReview"
	review.Spec.ResourceAttributes = request
	body, err := json.Marshal(review)
	if err != nil {
		return false, err
	}
	result := c.rest.Post().AbsPath("/apis", review.APIVersion, "selfsubjectaccessreviews").
		SetHeader("Accept", runtime.ContentTypeJSON).SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body).Do(ctx)
	if err := result.Error(); err != nil {
		return false, err
	}
	answer, _ := result.Raw()
	err = json.Unmarshal(answer, &review)
	return review.Status.Allowed, err
}
