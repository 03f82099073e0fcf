// Package gate answers one question for every loop that acts: may we write now,
// and if not, why? It also records in the log each change of that answer.
package gate

import (
	"cmp"
	"context"
	"sync"

	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
)

// Gate is safe for concurrent use.
type Gate struct {
	journal *journal.Journal
	log     zerolog.Logger
	// Both lists are complete before any loop runs.
	onPermit, onListed []func()

	mu    sync.Mutex
	state State
	// leaseIsSure is nil if there is no election.
	leaseIsSure func() bool
	// term is the last in which this replica has taken over.
	term context.Context

	// recording orders the appends of holds and of the view.
	recording sync.Mutex
	// owedView is the last change of the view, if the store did not take it.
	owedView *events.Event
}

// New returns a closed Gate.
func New(j *journal.Journal, log zerolog.Logger) *Gate { return &Gate{journal: j, log: log} }

// State returns the answer as it is now.
func (g *Gate) State() State {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.stateLocked()
}

func (g *Gate) stateLocked() State {
	s := g.state
	elected := g.leaseIsSure != nil
	s.Leads = !elected || (g.term != nil && g.term.Err() == nil)
	switch {
	case !s.Leads:
		s.Standby = cmp.Or(s.Standby, "it is taking over")
	case elected && !g.leaseIsSure():
		s.Standby = "its Lease is overdue for renewal"
	default:
		s.Standby = ""
	}
	return s
}

// Subscribe has f called whenever more may be done than before. f must not block.
// Subscribe before any loop runs.
func (g *Gate) Subscribe(f func()) {
	g.SubscribePermit(f)
	g.onListed = append(g.onListed, f)
}

// SubscribePermit is Subscribe, but leaves out the listing of the pools.
func (g *Gate) SubscribePermit(f func()) { g.onPermit = append(g.onPermit, f) }

func notify(subscribers []func()) {
	for _, f := range subscribers {
		f()
	}
}

// update makes a change, and returns the state from before it.
func (g *Gate) update(change func()) (before State) {
	g.mu.Lock()
	before = g.stateLocked()
	change()
	after := g.stateLocked()
	g.mu.Unlock()
	if after.Permit() > before.Permit() {
		notify(g.onPermit)
	}
	return before
}

// SetListed says whether the log has read all of Edge-LB's pools.
func (g *Gate) SetListed(listed bool) {
	g.update(func() { g.state.Listed = listed })
	if listed {
		notify(g.onListed)
	}
}

// SetView says whether the log mirrors the cluster, and if not, why. The gate
// closes before that is recorded, and opens after.
func (g *Gate) SetView(fresh bool, reason string) {
	if !fresh {
		g.update(func() { g.state.Fresh = false })
		g.recordView(&events.Event{Type: events.ViewLost, Reason: reason})
		return
	}
	g.recordView(&events.Event{Type: events.ViewSynced})
	g.update(func() { g.state.Fresh = true })
	g.log.Info().Msg("view is fresh")
}

// recordView appends a change of the view or, given nil, the one that is owed.
func (g *Gate) recordView(e *events.Event) {
	g.recording.Lock()
	defer g.recording.Unlock()
	g.owedView = cmp.Or(e, g.owedView)
	if g.owedView == nil {
		return
	}
	if _, err := g.journal.Append(nil, *g.owedView); err != nil {
		g.log.Error().Err(err).Msg("cannot record the state of the view")
		return
	}
	g.owedView = nil
}

// HoldUnrecorded is Hold for one that the log need not or cannot show, such as the
// wait for a first read.
func (g *Gate) HoldUnrecorded(h Hold, reason string) {
	g.update(func() { g.state.Holds[h] = reason })
}

// Hold stops all writes for a reason, or lifts that hold if the reason is empty.
// The log shows the first of the holds that apply.
func (g *Gate) Hold(h Hold, reason string) {
	before := g.update(func() { g.state.Holds[h] = reason })
	if before.Holds[h] == reason {
		return
	}
	g.recording.Lock()
	defer g.recording.Unlock()
	logged := journal.Ask(g.journal, (*projector.State).Daemon).Held
	e := events.Event{Type: events.WritesHeld, Reason: g.State().Held()}
	switch {
	case e.Reason == logged:
		return // what has changed is a hold behind the first
	case logged == "" && reason == "":
		return // an unrecorded one has ended
	case e.Reason == "":
		e.Type = events.WritesResumed
		g.log.Info().Msg("writes resume")
	default:
		g.log.Warn().Str("reason", e.Reason).Msg("writes are held")
	}
	if _, err := g.journal.Append(nil, e); err != nil {
		g.log.Error().Err(err).Msg("cannot record a hold")
	}
}

// Elect makes writing depend on an election. leaseIsSure reports whether the
// Lease is certain to outlast a write.
func (g *Gate) Elect(leaseIsSure func() bool) {
	g.update(func() {
		g.leaseIsSure = leaseIsSure
		g.state.Standby = "it has not read the Lease yet"
	})
}

// SetStandby says why this replica is not the elected one, or "" if it is.
func (g *Gate) SetStandby(reason string) { g.update(func() { g.state.Standby = reason }) }

// Lead lets this replica write until a term ends.
func (g *Gate) Lead(term context.Context) { g.update(func() { g.term = term }) }

// LeaseRenewed says that an overdue Lease has been renewed within its term.
func (g *Gate) LeaseRenewed() { notify(g.onPermit) }
