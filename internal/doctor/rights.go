package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/edgesync/edgesync/internal/kube"
	"github.com/edgesync/edgesync/internal/rights"
)

const grantFix = `apply what "edgesync manifests" prints for the same settings; for a daemon outside the cluster add --rbac-only`

func (e *exam) rights(ctx context.Context) []Result {
	c, err := e.cluster()
	if err != nil {
		return withoutCluster(err)
	}
	needed := slices.DeleteFunc(rights.For(e.Features), func(r rights.Right) bool {
		return r.Resource == "ingressclasses" && c.apis.IngressClass == ""
	})
	results := forEach(needed, func(r rights.Right) []Result {
		switch denied, err := c.denied(ctx, r); {
		case err != nil:
			return fail("ask for a SelfSubjectAccessReview: "+err.Error(), "check the API server's health, and that ClusterRole system:basic-user is bound")
		case len(denied) > 0:
			return fail(fmt.Sprintf("may not %s %s, which is needed to %s", strings.Join(denied, ", "), r.Target(), r.Purpose), grantFix)
		}
		return nil
	})
	if !e.Features.Finalizers && !e.Features.DryRun {
		results = append(results, c.strandedFinalizers(ctx)...)
	}
	if len(results) > 0 {
		return slices.Compact(results)
	}
	verbs := 0
	for _, r := range needed {
		verbs += len(r.Verbs)
	}
	return pass("all %d that these settings need are granted", verbs)
}

// denied returns the verbs of a right that the server would refuse.
func (c *cluster) denied(ctx context.Context, r rights.Right) (verbs []string, err error) {
	resource, subresource, _ := strings.Cut(r.Resource, "/")
	for _, verb := range r.Verbs {
		var review authorizationv1.SelfSubjectAccessReview
		review.APIVersion, review.Kind = authorizationv1.SchemeGroupVersion.String(), "SelfSubjectAccessReview"
		review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
			Verb: verb, Group: r.Group, Resource: resource, Subresource: subresource, Namespace: r.Namespace, Name: r.Name,
		}
		body, err := json.Marshal(review)
		if err == nil {
			err = exchange(ctx, c.Core().Post().AbsPath("/apis", review.APIVersion, "selfsubjectaccessreviews").Body(body), &review)
		}
		if err != nil {
			return nil, err
		}
		if !review.Status.Allowed {
			verbs = append(verbs, verb)
		}
	}
	return verbs, nil
}

// strandedFinalizers finds those that an earlier --finalizers has left, and that
// the daemon may no longer remove. Errors are the rest of the check's to report.
func (c *cluster) strandedFinalizers(ctx context.Context) []Result {
	lacks := slices.ContainsFunc(rights.ForFinalizers(), func(r rights.Right) bool {
		denied, _ := c.denied(ctx, r)
		return len(denied) > 0
	})
	if !lacks {
		return nil
	}
	items, _ := c.Finalized(ctx)
	if len(items) == 0 {
		return nil
	}
	var names []string
	for _, item := range items {
		names = append(names, item.Object.String())
	}
	return fail(fmt.Sprintf("may not remove the finalizer %s, so a deletion would hang: %s", kube.Finalizer, some(names)),
		`run "edgesync release" with an administrator's kubeconfig, or set --finalizers and grant its rights`)
}
