package moment

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/core/redact"
)

// The fold knows only today's rules. What an earlier release desired of a pool is
// read from what it did: a pool that it left alone was as it desired it, and an
// intent has its plan.

// Rules compares today's rules with those of the release that ran at a moment. No
// document in it is redacted.
type Rules struct {
	// Then is that release's plan. If Inferred is set, a write may have been due
	// whose plan the log lacks, and it is today's.
	Then     plan.Plan
	Inferred bool
	// Logged is the last that the log has of that release's wishes, and Today is what
	// today's rules desire.
	Logged, Today *edgelbclient.Pool
	Differ        bool
}

// Note says that the rules differ, if they do.
func (r Rules) Note() string {
	switch {
	case !r.Differ:
		return ""
	case r.Inferred:
		return "an earlier release ran then; what was still to be written is given by today's rules, which may desire something else"
	}
	return "an earlier release ran then; today's rules would have desired something else"
}

// writeDelay is the longest that a daemon which can write is taken to leave a
// change unwritten.
const writeDelay = time.Minute

// Rules is zero unless a release with other rules ran at this moment.
func (m *Moment) Rules(name string) (Rules, error) {
	if !m.state.Settings().EarlierRules() {
		return Rules{}, nil
	}
	today, err := m.todaysPlan(name)
	if err != nil {
		return Rules{}, err
	}
	live, err := m.AsLive(name)
	if err != nil {
		return Rules{}, err
	}
	next, err := m.nextStep(name)
	if err != nil {
		return Rules{}, err
	}

	r := Rules{Then: plan.Plan{Next: live, Problems: today.Problems}, Logged: live, Today: today.Next}
	switch {
	case next.Intent != nil && m.isPlanOf(name, next.Intent):
		if r.Logged, err = m.intended(name, next.Seq); err != nil {
			return Rules{}, err
		}
		r.Then.Action, r.Then.Next = next.Intent.Action, r.Logged
	case today.Action == events.Create, m.mayBeDue(name, &next):
		r.Then, r.Inferred = today, true
	}
	r.Differ = !r.Today.Equal(r.Logged)
	return r, nil
}

// nextStep returns the pool's open intent, or else the version or taint that follows
// soon, with no new settings or decision before it. It is zero if there is none.
func (m *Moment) nextStep(name string) (events.Event, error) {
	if open := m.state.Sync(name).OpenIntent; open != 0 {
		record, err := m.log.Record(open)
		return record.Event, err
	}
	for next, err := range m.log.Timeline(name, m.Seq+1, math.MaxUint64) {
		if err != nil || next.Decision != nil || next.Time.Sub(m.Time) > writeDelay {
			return events.Event{}, err
		}
		if next.Rollout != nil {
			continue
		}
		for between, err := range m.log.Records(m.Seq+1, next.Seq) {
			if err != nil || between.Settings != nil {
				return events.Event{}, err
			}
		}
		return next.Event, nil
	}
	return events.Event{}, nil
}

// isPlanOf reports whether an intent carries out all of this moment's desired
// state, and nothing later.
func (m *Moment) isPlanOf(name string, intent *events.Intent) bool {
	backsOut := slices.ContainsFunc(intent.Causes, func(c events.Cause) bool { return c.BackedOut })
	outdated := slices.ContainsFunc(m.state.Owners(name), func(owner events.Ref) bool { return m.state.Cause(owner) > intent.Basis })
	return intent.Basis <= m.Seq && !intent.Probe && !backsOut && !outdated
}

// mayBeDue reports whether the release may have had something to write.
func (m *Moment) mayBeDue(name string, next *events.Event) bool {
	daemon, sync := m.state.Daemon(), m.state.Sync(name)
	switch {
	case cmp.Or(sync.Failing, daemon.Held) != "", sync.OpenIntent != 0:
		return true
	case next.Taint != nil, next.Intent != nil && next.Intent.Probe:
		return true // a refused change is being searched for
	case next.Intent != nil:
		return slices.ContainsFunc(next.Intent.Causes, func(c events.Cause) bool { return c.Seq <= m.Seq })
	}
	// A standby logs no intents. It sees its leader's writes.
	return next.Live != nil && daemon.Role == projector.Standby
}

// intended returns the document of the intent at a sequence.
func (m *Moment) intended(name string, seq events.Seq) (*edgelbclient.Pool, error) {
	version, err := m.log.Latest(name, seq)
	if err != nil {
		return nil, err
	}
	logged, err := redact.Read(version.Text)
	return plan.AsLive(m.state.Desired(name), logged), err
}
