package poolbench

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/edgesync/edgesync/internal/sandbox/bench"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
)

const (
	anyPath = "^.*$"
	// floorChanges is enough for a median, which is all that is taken from them.
	floorChanges = 21
	// statusAllowance is for each 1,000 statuses.
	statusAllowance = 5 * time.Second
)

// shape is a cluster's size, and how much is changed in it.
type shape struct {
	pools, each    int
	changes, burst int
	// memory is the target for the peak, in bytes.
	memory int64
	// proxies runs a HAProxy for each of the daemon's pools.
	proxies bool
}

// measurement is the state of the benchmark of one shape.
type measurement struct {
	shape
	bench.Options
	api *api
	// apps are there from the start. Of spare, only the Services are.
	apps, spare []app
	// site has the last daemon, and peak is the most memory that any has taken.
	site *site
	peak int64
	// alone is the CPU time of a change where its pool is the only one.
	alone time.Duration
	// changeFloor is the median time of a change by the bare client.
	changeFloor time.Duration
	rows        []bench.Row
}

func (s shape) run(ctx context.Context, o bench.Options) (_ []bench.Row, err error) {
	m := &measurement{shape: s, Options: o, apps: appsOn(s.pools, 0, s.pools*s.each), spare: appsOn(s.pools, s.pools*s.each, s.changes)}
	if m.api, err = startAPI(ctx); err != nil {
		return nil, err
	}
	defer m.api.Stop()
	defer func() {
		if m.site != nil {
			m.site.Close()
		}
	}()
	for _, step := range []func(context.Context) error{m.populate, m.coldStarts, m.singleChanges, m.bursts} {
		if err := step(ctx); err != nil {
			return m.rows, err
		}
	}
	u, err := m.site.awaitIdle(ctx)
	m.peak = max(m.peak, u.peak)
	m.add(
		bench.Row{Work: "peak resident memory", Measured: bench.MiB(m.peak), Target: bench.MiB(s.memory), Met: m.peak <= s.memory},
		bench.Row{Work: "of that, pages of the binary and the store", Measured: bench.MiB(u.files)},
	)
	return m.rows, err
}

func (m *measurement) add(rows ...bench.Row) {
	for _, r := range rows {
		if m.pools == 1 {
			r.Work = fmt.Sprintf("%s on one pool: %s", bench.Count(m.each), r.Work)
		} else {
			r.Work = fmt.Sprintf("%s on %d pools: %s", bench.Count(len(m.apps)), m.pools, r.Work)
		}
		m.rows = append(m.rows, r)
	}
}

// populate creates the objects. With many pools, the first goes ahead, to learn
// what a change to it costs by itself.
func (m *measurement) populate(ctx context.Context) error {
	m.Say("creating %s Ingresses and Services", bench.Count(len(m.apps)))
	if err := m.api.createServices(ctx, m.spare); err != nil {
		return err
	}
	if m.pools == 1 {
		return m.api.create(ctx, m.apps)
	}
	pool := m.apps[0].pool
	first := slices.DeleteFunc(slices.Clone(m.apps), func(a app) bool { return a.pool != pool })
	extra := appsOn(1, len(m.apps), min(floorChanges, len(m.spare)))
	if err := m.api.create(ctx, first); err != nil {
		return err
	}
	if _, err := m.coldStart(ctx, first); err != nil {
		return err
	}
	_, cpu, err := m.changeEach(ctx, extra)
	m.alone = cpu
	if err != nil {
		return err
	}
	m.site.Close()
	if err := m.api.deleteIngresses(ctx, extra); err != nil {
		return err
	}
	return m.api.create(ctx, slices.DeleteFunc(slices.Clone(m.apps), func(a app) bool { return a.pool == pool }))
}

// coldStart starts a daemon with an empty store on an empty Edge-LB.
func (m *measurement) coldStart(ctx context.Context, apps []app) (_ timed, err error) {
	if err := m.api.forget(ctx); err != nil {
		return timed{}, err
	}
	site, err := newSite(m.Options, m.api, m.proxies, false)
	if err != nil {
		return timed{}, err
	}
	m.site = site
	return site.clock(ctx, apps, anyPath, site.start)
}

// floorRun times the bare client's cold start, and then these changes.
func (m *measurement) floorRun(ctx context.Context, changes []app) (cold time.Duration, each []time.Duration, err error) {
	site, err := newSite(m.Options, nil, false, false)
	if err != nil {
		return 0, nil, err
	}
	defer site.Close()
	f := floor{m.api.client, site.EdgeLB.URL()}
	run, err := site.clock(ctx, m.apps, anyPath, func() error { return f.coldStart(ctx) })
	if err != nil {
		return 0, nil, err
	}
	for _, a := range changes {
		if err := site.EdgeLB.Settle(ctx); err != nil {
			return 0, nil, err
		}
		change, err := site.clock(ctx, []app{a}, anyPath, func() error { return f.change(ctx, a) })
		if err != nil {
			return 0, nil, err
		}
		each = append(each, change.took)
	}
	return run.took, each, m.api.deleteIngresses(ctx, changes)
}

// coldStarts has the floor and the daemon take turns, and leaves the last daemon
// running.
func (m *measurement) coldStarts(ctx context.Context) error {
	runs := m.Runs
	if m.pools > 1 {
		runs = min(runs, 3)
	}
	var floors, starts, statuses, cpu []time.Duration
	writes := 0
	for run := 1; run <= runs; run++ {
		if m.site != nil {
			m.site.Close()
		}
		var changes []app
		if run == runs {
			changes = m.spare[:min(floorChanges, len(m.spare))]
		}
		cold, each, err := m.floorRun(ctx, changes)
		if err != nil {
			return fmt.Errorf("measure the floor: %w", err)
		}
		if len(each) > 0 {
			m.changeFloor = bench.Median(each)
		}
		start, err := m.coldStart(ctx, m.apps)
		if err != nil {
			return fmt.Errorf("start cold: %w", err)
		}
		floors = append(floors, cold)
		starts = append(starts, start.took)
		m.Say("cold start %d of %d: %s, floor %s", run, runs, bench.Duration(start.took), bench.Duration(cold))

		// So many statuses take too long to wait for, and to take back, each time.
		whole := m.pools == 1 || run == runs
		if whole {
			waiting, cancel := context.WithTimeout(ctx, waitLimit)
			err = m.api.awaitStatuses(waiting)
			cancel()
			if err != nil {
				return err
			}
			statuses = append(statuses, time.Since(start.done))
		}
		u, err := m.site.usage()
		if err != nil {
			return err
		}
		m.peak = max(m.peak, u.peak)
		if whole {
			cpu = append(cpu, u.cpu)
		}
		writes = max(writes, len(m.site.EdgeLB.Writes()))
	}
	allowed := statusAllowance * time.Duration(max(1, len(m.apps)/1000))
	m.add(
		bench.Against("cold start", bench.Median(starts), bench.Median(floors), 3),
		bench.Row{Work: "writes in a cold start", Measured: bench.Count(writes), Target: "1 a pool", Met: writes == m.pools},
		bench.Row{
			Work: "all statuses, after the last write", Measured: bench.Duration(bench.Median(statuses)),
			Target: fmt.Sprintf("%g s", allowed.Seconds()), Met: bench.Median(statuses) <= allowed,
		},
		bench.Row{Work: "CPU time up to then", Measured: bench.Duration(bench.Median(cpu))},
	)
	return nil
}

// changeEach creates the apps' Ingresses one by one, each once --min-write-interval
// has passed for its pool. It returns their times, and the CPU time of one with
// all that follows from it.
func (m *measurement) changeEach(ctx context.Context, apps []app) (each []time.Duration, cpu time.Duration, err error) {
	before, err := m.site.awaitIdle(ctx)
	if err != nil {
		return nil, 0, err
	}
	written := map[string]time.Time{}
	for _, a := range apps {
		if err := m.site.EdgeLB.Settle(ctx); err != nil {
			return nil, 0, err
		}
		if err := sleep(ctx, max(2*writeLatency, time.Until(written[a.pool].Add(minWriteInterval)))); err != nil {
			return nil, 0, err
		}
		change, err := m.site.clock(ctx, []app{a}, anyPath, func() error { return m.api.createIngress(ctx, a) })
		if err != nil {
			return nil, 0, err
		}
		each = append(each, change.took)
		written[a.pool] = change.done
	}
	after, err := m.site.awaitIdle(ctx)
	return each, (after.cpu - before.cpu) / time.Duration(len(apps)), err
}

func (m *measurement) singleChanges(ctx context.Context) error {
	m.Say("%d changes, one at a time", len(m.spare))
	each, cpu, err := m.changeEach(ctx, m.spare)
	if err != nil {
		return err
	}
	cost := bench.Row{Work: "CPU time of one change", Measured: bench.Duration(cpu)}
	if m.alone > 0 {
		cost = bench.Against("CPU time of one change, against its pool alone", cpu, m.alone, 1.5)
	}
	m.add(
		bench.Against("one change, median", bench.Median(each), m.changeFloor, 1.5),
		bench.Against("one change, 99th percentile", bench.Percentile(each, 99), m.changeFloor, 3),
		cost,
	)
	return nil
}

func (m *measurement) bursts(ctx context.Context) error {
	m.Say("a burst of %s changes", bench.Count(m.burst))
	apps := m.apps[:m.burst]
	burst, err := m.site.clock(ctx, apps, "^/v2$", func() error {
		return inParallel(ctx, clients, apps, func(ctx context.Context, a app) error { return m.api.setPath(ctx, a, "/v2") })
	})
	if err != nil {
		return err
	}
	m.add(paceRows(m.site.EdgeLB.Requests(), burst, m.burst)...)
	return nil
}

// paceRows judges a burst by the closest two writes to a pool. Their number would
// not do: a burst that is slow, or spread over many pools, has time for any number.
func paceRows(requests []standin.Request, burst timed, changes int) []bench.Row {
	writes := slices.DeleteFunc(slices.Clone(requests), func(r standin.Request) bool { return r.Method == http.MethodGet })
	byPool := map[string]int{}
	last := map[string]time.Time{}
	most := 0
	var gaps []time.Duration
	for i, w := range writes {
		before, again := last[w.Pool]
		last[w.Pool] = w.Time
		if i < len(writes)-burst.writes {
			continue
		}
		byPool[w.Pool]++
		if again {
			gaps = append(gaps, w.Time.Sub(before))
		}
		most = max(most, byPool[w.Pool])
	}
	closest := slices.Min(gaps) // each pool was written before the burst
	return []bench.Row{
		{
			Work:     fmt.Sprintf("writes to a pool in a burst of %s changes", bench.Count(changes)),
			Measured: fmt.Sprintf("%d in %s", most, bench.Duration(burst.took)),
		},
		{
			Work: "least time between two of them", Measured: bench.Duration(closest),
			Target: bench.Duration(minWriteInterval) + " or more", Met: closest >= minWriteInterval,
		},
	}
}
