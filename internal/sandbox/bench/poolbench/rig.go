package poolbench

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/edgesync/edgesync/internal/sandbox/bench"
)

// A rig is a cluster, on which the bare client and daemons take turns.
type rig struct {
	bench.Options
	api *api
	// proxies runs a HAProxy for each of a daemon's pools.
	proxies bool
	// site has the last daemon.
	site *site
}

func newRig(ctx context.Context, o bench.Options, proxies bool) (*rig, error) {
	k, err := startAPI(ctx)
	if err != nil {
		return nil, err
	}
	return &rig{Options: o, api: k, proxies: proxies}, nil
}

func (r *rig) close() {
	r.stopDaemon()
	r.api.Stop()
}

func (r *rig) stopDaemon() {
	if r.site != nil {
		r.site.Close()
	}
	r.site = nil
}

// coldStart starts a daemon with an empty store on an empty Edge-LB.
func (r *rig) coldStart(ctx context.Context, apps []app) (timed, error) {
	return r.startServing(ctx, r.Options, apps, nil)
}

// startServing is coldStart with other options. Where there are proxies, the node
// ports of the apps and the spare ones answer their health checks.
func (r *rig) startServing(ctx context.Context, o bench.Options, apps, spare []app) (_ timed, err error) {
	r.stopDaemon()
	if err := r.api.forget(ctx); err != nil {
		return timed{}, err
	}
	if r.site, err = newSite(o, r.api, r.proxies, false); err != nil {
		return timed{}, err
	}
	if r.proxies {
		ports := map[int]string{}
		for _, a := range slices.Concat(apps, spare) {
			ports[a.nodePort()] = a.name()
		}
		if err := r.site.Node.Set(ports); err != nil {
			return timed{}, err
		}
	}
	return r.site.clock(ctx, apps, apps[0].pattern(), r.site.start)
}

// floorRun times the bare client's cold start, and then these changes.
func (r *rig) floorRun(ctx context.Context, apps, changes []app) (cold time.Duration, each []time.Duration, err error) {
	r.stopDaemon()
	site, err := newSite(r.Options, nil, false, false)
	if err != nil {
		return 0, nil, err
	}
	defer site.Close()
	f := floor{r.api.client, site.EdgeLB.URL()}
	run, err := site.clock(ctx, apps, apps[0].pattern(), func() error { return f.coldStart(ctx) })
	if err != nil {
		return 0, nil, fmt.Errorf("measure the floor: %w", err)
	}
	for _, a := range changes {
		if err := site.EdgeLB.Settle(ctx); err != nil {
			return 0, nil, err
		}
		change, err := site.clock(ctx, []app{a}, anyPath, func() error { return f.change(ctx, a) })
		if err != nil {
			return 0, nil, fmt.Errorf("measure the floor: %w", err)
		}
		each = append(each, change.took)
	}
	return run.took, each, r.api.deleteIngresses(ctx, changes)
}

// awaitRest waits until every Ingress has its status and the daemon is idle.
func (r *rig) awaitRest(ctx context.Context) (usage, error) {
	if err := r.api.awaitStatuses(ctx); err != nil {
		return usage{}, err
	}
	return r.site.awaitIdle(ctx)
}

// cost is that of a series of changes.
type cost struct {
	// times are until the end of each one's write.
	times []time.Duration
	// cpu is the time of one, with all that follows from it.
	cpu time.Duration
}

// createEach creates the apps' Ingresses one by one.
func (r *rig) createEach(ctx context.Context, apps []app) (cost, error) {
	r.Say("%d changes, one at a time", len(apps))
	return r.changeEach(ctx, apps, anyPath, r.api.createIngress)
}

// changeEach changes each app once --min-write-interval has passed for its pool.
// The change leaves its rule with this pattern.
func (r *rig) changeEach(ctx context.Context, apps []app, pathReg string, change func(context.Context, app) error) (c cost, err error) {
	before, err := r.awaitRest(ctx)
	if err != nil {
		return c, err
	}
	written := map[string]time.Time{}
	for _, a := range apps {
		if err := r.site.EdgeLB.Settle(ctx); err != nil {
			return c, err
		}
		if err := sleep(ctx, max(2*writeLatency, time.Until(written[a.pool].Add(minWriteInterval)))); err != nil {
			return c, err
		}
		one, err := r.site.clock(ctx, []app{a}, pathReg, func() error { return change(ctx, a) })
		if err != nil {
			return c, err
		}
		c.times = append(c.times, one.took)
		written[a.pool] = one.done
	}
	after, err := r.site.awaitIdle(ctx)
	if err != nil {
		return c, err
	}
	c.cpu = (after.cpu - before.cpu) / time.Duration(len(apps))
	r.Say("a change takes %s, and %s of CPU time", bench.Duration(bench.Median(c.times)), bench.Duration(c.cpu))
	return c, nil
}
