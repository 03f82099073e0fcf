package poolbench

import (
	"context"
	"slices"
	"time"

	"github.com/edgesync/edgesync/internal/sandbox/bench"
)

// scaleChanges is how many changes are made at each size.
const scaleChanges = 10

// scale lets one pool grow from 100 Ingresses to 10,000, and then deals them out
// to 100 pools.
func scale(ctx context.Context, o bench.Options) ([]bench.Row, error) {
	const small, medium, large, pools = 100, 1000, 10_000, 100
	r, err := newRig(ctx, o, false)
	if err != nil {
		return nil, err
	}
	defer r.close()
	apps := appsOn(1, 0, large)
	spare := appsOn(1, large, scaleChanges)
	if err := r.api.createServices(ctx, spare); err != nil {
		return nil, err
	}
	startCPU := map[int]time.Duration{}
	changeCPU := map[int]time.Duration{}
	created := 0
	for _, size := range []int{small, medium, large} {
		o.Say("%s Ingresses on one pool", bench.Count(size))
		if err := r.api.create(ctx, apps[created:size]); err != nil {
			return nil, err
		}
		created = size
		run, err := r.startAndChange(ctx, apps[:size], spare)
		if err != nil {
			return nil, err
		}
		startCPU[size] = run.started.cpu
		changeCPU[size] = run.changes.cpu
	}
	rows := []bench.Row{
		bench.Against("10,000 on one pool, against 1,000: CPU time of a cold start, with statuses and Events", startCPU[large], startCPU[medium], 11),
		bench.Against("10,000 on one pool, against 1,000: CPU time of one change", changeCPU[large], changeCPU[medium], 11),
	}

	o.Say("%s Ingresses on %d pools", bench.Count(large), pools)
	apps = appsOn(pools, 0, large)
	if err := inParallel(ctx, clients, apps, r.api.setPool); err != nil {
		return rows, err
	}
	floor, _, err := r.floorRun(ctx, apps, nil)
	if err != nil {
		return rows, err
	}
	run, err := r.startAndChange(ctx, apps, spare)
	if err != nil {
		return rows, err
	}
	return slices.Concat(rows, []bench.Row{
		bench.Against("10,000 on 100 pools: cold start", run.start.took, floor, 2),
		bench.Against("10,000 on 100 pools: CPU time of one change, against its pool alone", run.changes.cpu, changeCPU[small], 1.5),
		{Work: "10,000 on 100 pools: peak memory after the start, less mapped files", Measured: bench.MiB(run.started.unmapped())},
	}), nil
}

// daemonRun is a cold start, what the daemon had used once it was at rest, and
// the changes after that.
type daemonRun struct {
	start   timed
	started usage
	changes cost
}

// startAndChange leaves no daemon running, and no Ingress of spare.
func (r *rig) startAndChange(ctx context.Context, apps, spare []app) (run daemonRun, err error) {
	if run.start, err = r.coldStart(ctx, apps); err != nil {
		return run, err
	}
	if run.started, err = r.awaitRest(ctx); err != nil {
		return run, err
	}
	if run.changes, err = r.createEach(ctx, spare); err != nil {
		return run, err
	}
	r.stopDaemon()
	return run, r.api.deleteIngresses(ctx, spare)
}

// stock starts cold with what a stock Helm chart makes: a ClusterIP Service, which
// needs a twin, and the path "/".
func stock(ctx context.Context, o bench.Options) ([]bench.Row, error) {
	r, err := newRig(ctx, o, false)
	if err != nil {
		return nil, err
	}
	defer r.close()
	apps := appsOn(1, 0, 1000)
	for i := range apps {
		apps[i].isStock = true
	}
	if err := r.api.create(ctx, apps); err != nil {
		return nil, err
	}
	floor, _, err := r.floorRun(ctx, apps, nil)
	if err != nil {
		return nil, err
	}
	if err := inParallel(ctx, clients, apps, r.api.deleteFloorTwin); err != nil {
		return nil, err
	}
	start, err := r.coldStart(ctx, apps)
	if err != nil {
		return nil, err
	}
	return []bench.Row{
		bench.Against("1,000 stock charts: cold start, with their twins", start.took, floor, 2),
		bench.AtMost("1,000 stock charts: writes in a cold start", start.writes, 2, ""),
	}, nil
}
