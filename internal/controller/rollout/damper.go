package rollout

import (
	"maps"
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
)

// The factors are multiples of the grace.
const (
	// startFactor is how long a backend that was never seen up may be down. Any
	// other gets one grace.
	startFactor = 2
	// unreportedFactor is how long the log keeps a state that no instance confirms.
	unreportedFactor = 4
	// A backend is flapping from its flapFalls-th fall until it has kept one state
	// for steadyFactor, which also starts the count afresh.
	flapFalls    = 3
	steadyFactor = 20
)

// damper turns one pool's surveys into the changes that are worth logging. It has
// no clock and no I/O.
type damper struct {
	grace  time.Duration
	trends map[string]*trend
}

// trend is what has been seen of one backend.
type trend struct {
	// health is up or down. It was first seen at since, and last at seen. after is
	// when the opposite was last seen.
	health             health
	after, since, seen time.Time
	unreportedSince    time.Time
	// falls counts the changes from up to down. The first of them happened between
	// firstAfter and firstFall.
	falls                 int
	firstAfter, firstFall time.Time
}

// changes returns what the log lacks, given the backends that it has as troubled.
func (d *damper) changes(now time.Time, watched map[string]bool, s survey, troubled []events.BackendHealth) (changes []events.BackendHealth) {
	logged := map[string]events.HealthState{}
	for _, h := range troubled {
		logged[h.Backend] = h.State
		if !watched[h.Backend] {
			changes = append(changes, events.BackendHealth{Backend: h.Backend, State: events.HealthUnknown, Since: now.UTC()})
		}
	}
	maps.DeleteFunc(d.trends, func(name string, _ *trend) bool { return !watched[name] })
	for _, name := range slices.Sorted(maps.Keys(watched)) {
		t := d.trends[name]
		if t == nil {
			t = new(trend)
			if logged[name] == events.Flapping {
				t.falls = flapFalls
			}
			d.trends[name] = t
		}
		h := t.see(now, s.backends[name], d.grace)
		isNews := h.State != "" && h.State != logged[name]
		isOrWasTroubled := h.Troubled() || logged[name] != ""
		if isNews && isOrWasTroubled {
			h.Backend = name
			changes = append(changes, h)
		}
	}
	return changes
}

// see returns the state that the log should have, or none if it is too soon to say.
func (t *trend) see(now time.Time, h health, grace time.Duration) events.BackendHealth {
	state := func(state events.HealthState, after, since time.Time) events.BackendHealth {
		return events.BackendHealth{State: state, After: after.UTC(), Since: since.UTC()}
	}
	if h == unreported {
		if t.unreportedSince.IsZero() {
			t.unreportedSince = now
		}
		if now.Sub(t.unreportedSince) < unreportedFactor*grace {
			return events.BackendHealth{}
		}
		lastSeen := t.seen
		*t = trend{unreportedSince: t.unreportedSince}
		return state(events.HealthUnknown, lastSeen, t.unreportedSince)
	}
	t.unreportedSince = time.Time{}
	if h == unproven {
		return events.BackendHealth{}
	}

	if h != t.health {
		if t.health == up {
			if t.falls == 0 {
				t.firstAfter, t.firstFall = t.seen, now
			}
			t.falls++
		}
		t.health, t.after, t.since = h, t.seen, now
	}
	t.seen = now
	lasted := now.Sub(t.since)
	if lasted >= steadyFactor*grace {
		t.falls = 0
	}
	downLimit := grace
	if t.after.IsZero() {
		downLimit *= startFactor
	}
	switch {
	case t.falls >= flapFalls:
		return state(events.Flapping, t.firstAfter, t.firstFall)
	case h == up, lasted >= downLimit:
		return state(h.state(), t.after, t.since)
	}
	return events.BackendHealth{}
}
