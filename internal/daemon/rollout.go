package daemon

import (
	"github.com/edgesync/edgesync/internal/controller/rollout"
)

// newChecker returns a checker that does nothing unless it is run.
func (d *daemon) newChecker() *rollout.Checker {
	return rollout.New(rollout.Config{
		Journal: d.journal, EdgeLB: d.options.EdgeLB, Fresh: d.gate.current,
		Grace: d.options.ReloadGrace, Resync: d.options.Resync, Log: d.log,
		Instances: d.harness.Instances,
	})
}

// current reports whether the log is up to date on both the objects and the pools.
func (g *writeGate) current() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.isFresh && g.surveyed
}
