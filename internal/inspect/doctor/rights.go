package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/internal/source/kube"
	"github.com/edgesync/edgesync/internal/source/rights"
)

const grantFix = `apply what "edgesync manifests" prints for the same settings; for a daemon outside the cluster add --rbac-only`

func (d *checker) rights(ctx context.Context) []Result {
	c, err := d.cluster()
	if err != nil {
		return withoutCluster(err)
	}
	features := d.Features
	var optional []rights.Right
	if features.Companions && !d.RequiresCompanions {
		features.Companions = false
		optional = rights.ForCompanions(features)
	}
	needed := slices.DeleteFunc(rights.For(features), func(r rights.Right) bool {
		return r.Resource == "ingressclasses" && c.apis.IngressClass == ""
	})
	results := c.review(ctx, needed, func(denial string) []Result { return fail(denial, grantFix) })
	results = append(results, c.review(ctx, optional, func(denial string) []Result {
		return warn(denial+", so ClusterIP backends are not served", grantFix+"; or set --companion-services=false")
	})...)
	if !d.Features.Finalizers && !d.Features.DryRun {
		results = append(results, c.leftoverFinalizers(ctx)...)
	}
	if len(results) > 0 {
		return slices.Compact(results)
	}
	verbs := 0
	for _, r := range slices.Concat(needed, optional) {
		verbs += len(r.Verbs)
	}
	return pass("all %d that these settings need are granted", verbs)
}

// review calls report for each right that is denied.
func (c *cluster) review(ctx context.Context, needed []rights.Right, report func(denial string) []Result) []Result {
	return forEach(needed, func(r rights.Right) []Result {
		denied, err := c.Denied(ctx, r)
		switch {
		case err != nil:
			return fail(err.Error(), "check the API server's health, and that ClusterRole system:basic-user is bound")
		case len(denied) > 0:
			return report(fmt.Sprintf("may not %s %s, which is needed to %s", strings.Join(denied, ", "), r.Target(), r.Purpose))
		}
		return nil
	})
}

// leftoverFinalizers finds finalizers from an earlier run with --finalizers that
// the daemon may no longer remove. It ignores errors, which review reports.
func (c *cluster) leftoverFinalizers(ctx context.Context) []Result {
	lacks := slices.ContainsFunc(rights.ForFinalizers(), func(r rights.Right) bool {
		denied, _ := c.Denied(ctx, r)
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
	return fail(fmt.Sprintf("may not remove the finalizer %s, so a deletion would hang: %s", kube.Finalizer, firstFew(names)),
		`run "edgesync release" with an administrator's kubeconfig, or set --finalizers and grant its rights`)
}
