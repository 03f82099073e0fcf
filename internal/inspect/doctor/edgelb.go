package doctor

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/controller/rollout"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/text/display"
)

const (
	needsEdgeLB = "needs Edge-LB"
	upgradeFix  = "upgrade Edge-LB to 1.4 or later"
	trustFix    = "give --dcos-ca-file the cluster's CA, which a master serves at /ca/dcos-ca.crt"
)

func untrusted(err error) bool {
	_, is := errors.AsType[*tls.CertificateVerificationError](err)
	return is
}

func (d *checker) edgeLB(ctx context.Context) []Result {
	pools, err := d.pools()
	switch {
	case errors.Is(err, edgelbclient.ErrDenied):
		return fail(err.Error(), "check the service account or the bearer token, and grant it dcos:adminrouter:service:edgelb")
	case untrusted(err):
		return fail(err.Error(), trustFix)
	case err != nil:
		return fail(err.Error(), "check that Edge-LB runs, and that --edgelb-scheme, --edgelb-host and --edgelb-path lead to it: "+d.EdgeLBURL)
	}

	const unknownFix = "make sure that Edge-LB is 1.4 or later"
	text, err := d.EdgeLB.Version(ctx)
	if err != nil {
		return warn("Edge-LB lists its pools, but gives no version: "+err.Error(), unknownFix)
	}
	switch release, err := version.ParseGeneric(text); {
	case err != nil:
		return warn(fmt.Sprintf("Edge-LB's version %q is not a release's", text), unknownFix)
	case !release.AtLeast(version.MajorMinor(1, 3)):
		return fail(fmt.Sprintf("Edge-LB %s has no dynamic ports and gives no addresses", text), upgradeFix)
	case !release.AtLeast(version.MajorMinor(1, 4)):
		return warn(fmt.Sprintf("Edge-LB %s has no cloud load balancers, and may give no addresses", text), upgradeFix)
	}
	return pass("Edge-LB %s has %s", text, display.Count(len(pools), "pool"))
}

// ourPools returns the pools that have a backend of this cluster, sorted by name.
func (d *checker) ourPools() ([]*edgelbclient.Pool, error) {
	all, err := d.pools()
	names := model.NamesFor(d.Settings)
	var ours []*edgelbclient.Pool
	for _, pool := range all {
		for _, backend := range pool.HAProxy.Backends {
			if _, _, is := names.BackendOwner(backend.Name); is {
				ours = append(ours, pool)
				break
			}
		}
	}
	slices.SortFunc(ours, func(a, b *edgelbclient.Pool) int { return strings.Compare(a.Name, b.Name) })
	return ours, err
}

func (d *checker) poolSize(context.Context) []Result {
	pools, err := d.pools()
	switch {
	case d.PoolsSizeLimit == 0:
		return skip("--pools-size-limit is 0")
	case err != nil:
		return skip(needsEdgeLB)
	}
	total := 0
	most := 0
	largest := ""
	for _, pool := range pools {
		text, err := pool.MarshalJSON()
		if err != nil {
			return fail(fmt.Sprintf("measure pool %q: %v", pool.Name, err), "look at that pool's document")
		}
		total += len(text)
		if len(text) > most {
			most = len(text)
			largest = pool.Name
		}
	}
	percent := 100 * int64(total) / d.PoolsSizeLimit
	detail := fmt.Sprintf("all pools take %s, %d%% of ZooKeeper's limit", size(int64(total)), percent)
	fix := fmt.Sprintf("remove pools or routes that are not used (the largest is %q, with %s), or move some to a second Edge-LB", largest, size(int64(most)))
	switch {
	case percent >= 95:
		return fail(detail+", past which no pool can grow", fix)
	case percent >= 80:
		return warn(detail, fix)
	}
	return pass("%s", detail)
}

func (d *checker) statsPorts(ctx context.Context) []Result {
	pools, err := d.ourPools()
	pools = slices.DeleteFunc(pools, func(p *edgelbclient.Pool) bool { return p.Count != nil && *p.Count == 0 })
	switch {
	case !d.AsksInstances:
		return skip("--reload-grace is 0")
	case err != nil:
		return skip(needsEdgeLB)
	case len(pools) == 0:
		return skip("no pool serves this cluster yet")
	}
	if results := forEach(pools, func(p *edgelbclient.Pool) []Result { return d.reach(ctx, p) }); len(results) > 0 {
		return results
	}
	return pass("every instance of %s gives its config", display.Count(len(pools), "pool"))
}

// groupOf returns the DC/OS group that a pool runs in.
func (d *checker) groupOf(pool *edgelbclient.Pool) string {
	if pool.Namespace == nil {
		return d.Settings.PoolGroup
	}
	return *pool.Namespace
}

func (d *checker) reach(ctx context.Context, live *edgelbclient.Pool) []Result {
	pool := live.Name
	var instances int
	var failures []string
	poolRight := "Edge-LB's own account is a superuser or has dcos:adminrouter:service:" + path.Join(d.groupOf(live), pool)
	metadata, err := d.EdgeLB.Metadata(ctx, pool)
	if err == nil {
		instances, failures, err = rollout.Reach(ctx, metadata)
	}
	switch {
	case errors.Is(err, edgelbclient.ErrNotReady), err == nil && instances == 0:
		return warn(fmt.Sprintf("Edge-LB knows of no instance of pool %q", pool),
			"wait for the pool to start; if it does not, look at its tasks in DC/OS, and check that "+poolRight)
	case err != nil:
		return fail(fmt.Sprintf("find the instances of pool %q: %v", pool, err),
			"check that Edge-LB is 1.4 or later, that edgesync's account has dcos:adminrouter:service:edgelb, and that "+poolRight)
	case len(failures) > 0:
		return fail(fmt.Sprintf("pool %q, %d of %d: %s", pool, len(failures), instances, failures[0]),
			"open the stats ports to this machine, or set --reload-grace 0 and do without noticing configs that HAProxy refuses")
	}
	return nil
}
