package daemon

import (
	"context"
	"maps"
	"slices"
	gosync "sync"

	"github.com/edgesync/edgesync/internal/controller/replica"
	"github.com/edgesync/edgesync/sync"
)

// hold is a reason not to write although the view is fresh.
type hold int

const (
	holdDryRun hold = iota
	holdDklb
	holdDecisions
)

// gate decides whether anything may be written, to Edge-LB, to the secret store
// or to Kubernetes. It is safe for concurrent use.
type writeGate struct {
	// changed is called, with no lock held, when more may be done than before.
	changed func(surveyOnly bool)

	mu       gosync.Mutex
	isFresh  bool
	surveyed bool
	holds    map[hold]string
	// fence is nil if there is no election. term is the last in which this replica
	// has taken over.
	fence *replica.Fence
	term  context.Context
}

func newGate(changed func(surveyOnly bool)) *writeGate {
	return &writeGate{changed: changed, holds: map[hold]string{}}
}

func (g *writeGate) update(change func()) {
	g.mu.Lock()
	before := g.permitLocked()
	change()
	after := g.permitLocked()
	g.mu.Unlock()
	if after > before {
		g.changed(false)
	}
}

func (g *writeGate) setFresh(fresh bool) { g.update(func() { g.isFresh = fresh }) }

// setHold lifts the hold if reason is empty.
func (g *writeGate) setHold(h hold, reason string) {
	g.update(func() {
		g.holds[h] = reason
		if reason == "" {
			delete(g.holds, h)
		}
	})
}

func (g *writeGate) setSurveyed() {
	g.update(func() { g.surveyed = true })
	g.changed(true)
}

func (g *writeGate) forgetSurvey() { g.update(func() { g.surveyed = false }) }

// elect makes writing depend on an election.
func (g *writeGate) elect(fence *replica.Fence) { g.update(func() { g.fence = fence }) }

// lead lets this replica write until a term ends.
func (g *writeGate) lead(term context.Context) { g.update(func() { g.term = term }) }

func (g *writeGate) leadsLocked() bool { return g.fence == nil || g.term != nil && g.term.Err() == nil }

// leads reports whether writing is this replica's job, even if it may not now.
func (g *writeGate) leads() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.leadsLocked()
}

func (g *writeGate) permitLocked() sync.Permit {
	switch {
	case !g.isFresh:
		return sync.Nothing
	case len(g.holds) > 0, !g.leadsLocked(), g.fence != nil && !g.fence.Open():
		return sync.Observe
	}
	return sync.Write
}

func (g *writeGate) permit() sync.Permit {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.permitLocked()
}

func (g *writeGate) fresh() bool { return g.permit() != sync.Nothing }

// mayAct reports whether what the log says of live pools may be acted on.
func (g *writeGate) mayAct() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.surveyed && g.permitLocked() == sync.Write
}

func (g *writeGate) hasSurveyed() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.surveyed
}

// informed reports whether the live pools and operators' decisions have been
// read since the start.
func (g *writeGate) informed() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.surveyed && g.holds[holdDecisions] == ""
}

// held returns the first reason not to write, or "".
func (g *writeGate) held() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.holds) == 0 {
		return ""
	}
	return g.holds[slices.Min(slices.Collect(maps.Keys(g.holds)))]
}

// dklbRuns reports whether dklb holds its lock, or that lock may not be read.
func (g *writeGate) dklbRuns() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.holds[holdDklb] != "" && g.holds[holdDklb] != dklbUnknown
}
