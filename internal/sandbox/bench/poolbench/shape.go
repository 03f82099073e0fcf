package poolbench

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/edgesync/edgesync/internal/sandbox/bench"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
)

const (
	anyPath = "^.*$"
	// stockPattern is the rule of the path "/".
	stockPattern = "^/"
	// editedPath is what an edit gives an Ingress, and editedPattern its rule.
	editedPath, editedPattern = "/v2", "^/v2$"
	// changesToShip last longer than the archive's pause between two shipments.
	changesToShip = 10
)

// shape is the size of one pool, and how much is changed in it.
type shape struct {
	each, changes, burst int
	proxies              bool
}

// measurement is the state of the benchmark of one shape.
type measurement struct {
	*rig
	shape shape
	// apps are there from the start. Of spare, only the Services are.
	apps, spare []app
	// changeFloor is the median time of a change by the bare client.
	changeFloor time.Duration
	// plain is the cost of changes to this edgesync with its default flags.
	plain cost
	rows  []bench.Row
}

func (s shape) run(ctx context.Context, o bench.Options) ([]bench.Row, error) {
	r, err := newRig(ctx, o, s.proxies)
	if err != nil {
		return nil, err
	}
	defer r.close()
	m := &measurement{rig: r, shape: s, apps: appsOn(1, 0, s.each), spare: appsOn(1, s.each, s.changes)}
	steps := []func(context.Context) error{m.populate, m.coldStarts, m.singleChanges, m.bursts, m.memory, m.archiving, m.baseline}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return m.rows, err
		}
	}
	return m.rows, nil
}

func (m *measurement) add(rows ...bench.Row) {
	for _, r := range rows {
		r.Work = fmt.Sprintf("%s on one pool: %s", bench.Count(m.shape.each), r.Work)
		m.rows = append(m.rows, r)
	}
}

func (m *measurement) populate(ctx context.Context) error {
	m.Say("creating %s Ingresses and Services", bench.Count(len(m.apps)))
	if err := m.api.createServices(ctx, m.spare); err != nil {
		return err
	}
	return m.api.create(ctx, m.apps)
}

// coldStarts has the floor and the daemon take turns, and leaves the last daemon
// running.
func (m *measurement) coldStarts(ctx context.Context) error {
	var floors, starts, statuses []time.Duration
	writes := 0
	for run := 1; run <= m.Runs; run++ {
		var changes []app
		if run == m.Runs {
			changes = m.spare
		}
		cold, each, err := m.floorRun(ctx, m.apps, changes)
		if err != nil {
			return err
		}
		if len(each) > 0 {
			m.changeFloor = bench.Median(each)
		}
		start, err := m.startServing(ctx, m.Options, m.apps, m.spare)
		if err != nil {
			return fmt.Errorf("start cold: %w", err)
		}
		m.Say("cold start %d of %d: %s, floor %s", run, m.Runs, bench.Duration(start.took), bench.Duration(cold))
		if err := m.api.awaitStatuses(ctx); err != nil {
			return err
		}
		floors = append(floors, cold)
		starts = append(starts, start.took)
		statuses = append(statuses, time.Since(start.done))
		writes = max(writes, len(m.site.EdgeLB.Writes()))
	}
	m.add(
		bench.Against("cold start", bench.Median(starts), bench.Median(floors), 2),
		bench.AtMost("writes in a cold start", writes, 1, ""),
		bench.Row{Work: "all statuses, after that write", Measured: bench.Duration(bench.Median(statuses))},
	)
	return nil
}

func (m *measurement) singleChanges(ctx context.Context) (err error) {
	if m.plain, err = m.createEach(ctx, m.spare); err != nil {
		return err
	}
	m.add(
		bench.Against("one change, median", bench.Median(m.plain.times), m.changeFloor, 1.25),
		bench.Row{Work: "one change, slowest", Measured: bench.Duration(slices.Max(m.plain.times))},
		bench.Row{Work: "CPU time of one change", Measured: bench.Duration(m.plain.cpu)},
	)
	return nil
}

func (m *measurement) bursts(ctx context.Context) error {
	m.Say("a burst of %s changes", bench.Count(m.shape.burst))
	apps := m.apps[:m.shape.burst]
	burst, err := m.site.clock(ctx, apps, editedPattern, func() error { return inParallel(ctx, clients, apps, m.api.editPath) })
	if err != nil {
		return err
	}
	m.add(paceRows(m.site.EdgeLB.Requests(), burst, len(apps))...)
	return nil
}

func (m *measurement) memory(ctx context.Context) error {
	u, err := m.site.awaitIdle(ctx)
	if err != nil {
		return err
	}
	m.add(
		bench.AtMost("peak memory, less mapped files", int(u.unmapped()>>20), 33, " MiB"),
		bench.Row{Work: "mapped pages of the binary and the store", Measured: bench.MiB(u.files)},
	)
	return nil
}

// repeat makes the single changes again, to a new daemon with other options.
func (m *measurement) repeat(ctx context.Context, o bench.Options) (cost, error) {
	m.stopDaemon()
	if err := m.api.deleteIngresses(ctx, m.spare); err != nil {
		return cost{}, err
	}
	if err := inParallel(ctx, clients, m.apps[:m.shape.burst], m.api.clearPath); err != nil {
		return cost{}, err
	}
	if _, err := m.startServing(ctx, o, m.apps, m.spare); err != nil {
		return cost{}, err
	}
	return m.createEach(ctx, m.spare)
}

func (m *measurement) archiving(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "edgesync-archive-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	defer m.stopDaemon()
	o := m.Options
	o.Flags = slices.Concat([]string{"--archive", dir}, o.Flags)
	archived, err := m.repeat(ctx, o)
	if err != nil {
		return fmt.Errorf("with an archive: %w", err)
	}
	if shipped, _ := os.ReadDir(dir); len(shipped) == 0 && len(m.spare) >= changesToShip {
		return errors.New("nothing was shipped to the archive during the changes")
	}
	m.add(bench.Against("one change with `--archive`, against none", bench.Median(archived.times), bench.Median(m.plain.times), 1.1))
	return nil
}

func (m *measurement) baseline(ctx context.Context) error {
	if m.Baseline == "" {
		return nil
	}
	earlier, err := m.repeat(ctx, bench.Options{Binary: m.Baseline})
	if err != nil {
		return fmt.Errorf("with the baseline: %w", err)
	}
	m.add(bench.Against("CPU time of one change, against the last release", m.plain.cpu, earlier.cpu, 0.5))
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
