package moment

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/store"
)

// Certainty says how well it is known what a pool's instances served.
type Certainty string

// The certainties.
const (
	// Seen is a version that every instance was seen to run.
	Seen Certainty = "seen"
	// Assumed is the version that Edge-LB had, where the instances are not asked
	// or have never answered.
	Assumed Certainty = "assumed"
	// Unsure is the likeliest of several versions.
	Unsure Certainty = "unsure"
)

// Served is the version of a pool that its instances served at a moment.
type Served struct {
	Version
	Certainty Certainty
	// Behind says that Edge-LB had a later version, which [Moment.Version] returns.
	Behind bool
	// Oldest and Newest bound the versions that an instance may have run, if the
	// Certainty is Unsure. Oldest is 0 if the log does not tell.
	Oldest, Newest events.Seq
	// Reason is a clause that says why it is Behind or Unsure, and otherwise empty.
	Reason string
}

// Served returns what a pool's instances served at this moment. Edge-LB stores
// versions that they load late, or refuse. A later verdict counts too.
func (m *Moment) Served(name string) (Served, error) {
	stored, err := m.Version(name)
	if err != nil {
		return Served{}, err
	}
	if m.state.OtherAPIVersion(name) != "" {
		return m.servedByOther(name, stored), nil
	}
	sync := m.state.Sync(name)
	r := sync.Rollout
	neverSeen := sync.Good == 0 && r.State != events.Partial
	switch {
	case !sync.Exists, r.State == events.InSync:
		return Served{Version: stored, Certainty: Seen}, nil
	case neverSeen, m.state.Settings().Unchecked:
		return Served{Version: stored, Certainty: Assumed}, nil
	}

	s := Served{Version: stored, Certainty: Unsure, Oldest: sync.Good, Newest: r.Version, Reason: shortfall(r)}
	verdict := r
	if r.State == events.Published {
		if verdict, err = m.nextVerdict(name, r.Version); err != nil {
			return Served{}, err
		}
	}
	likeliest := sync.Good
	switch {
	case verdict.State == events.Tainted && verdict.Away == 0 && verdict.StuckAt != 0:
		s.Newest = min(r.Version, verdict.StuckAt)
		likeliest = s.Newest
		if verdict.Version == r.Version {
			s.Reason = shortfall(verdict)
		}
	case verdict.State == events.InSync, r.State == events.Unreachable, r.Running > 0, sync.Good == 0:
		likeliest = r.Version
	}
	if likeliest != r.Version {
		earlier, err := ReadVersion(m.log, name, likeliest)
		if errors.Is(err, store.ErrCompacted) {
			s.Oldest = 0
			return s, nil
		}
		if err != nil {
			return Served{}, err
		}
		s.Version = earlier
		s.Behind = true
	}
	if s.Behind && s.Oldest == s.Newest {
		s.Certainty = Seen
	}
	return s, nil
}

// shortfall says why not every instance is known to run a revision.
func shortfall(r events.Rollout) string {
	switch {
	case r.State == events.Tainted && r.Away == 0:
		return "the instances refuse revision " + r.Revision
	case r.State == events.Unreachable:
		return fmt.Sprintf("the instances cannot be asked whether they run revision %s: %s", r.Revision, r.Reason)
	case r.State == events.Published && r.Away == 0:
		return "the instances have not been seen to run revision " + r.Revision
	}
	return fmt.Sprintf("%d of %d instances run revision %s: %s", r.Running, r.Instances, r.Revision, cmp.Or(r.Reason, "the others lag"))
}

// verdictSearch is how many records of a pool are searched for its next verdict.
const verdictSearch = 64

// nextVerdict returns the pool's first verdict after this moment on that version
// or a later one, or else the zero verdict.
func (m *Moment) nextVerdict(name string, version events.Seq) (events.Rollout, error) {
	head, err := m.log.Head()
	if err != nil || head.Seq == m.Seq {
		return events.Rollout{}, err
	}
	left := verdictSearch
	for record, err := range m.log.Timeline(name, m.Seq+1, head.Seq) {
		if err != nil {
			return events.Rollout{}, err
		}
		if record.Rollout != nil && record.Rollout.Version >= version {
			return *record.Rollout, nil
		}
		deleted := record.Live != nil && record.Live.Document == nil
		left--
		if deleted || left == 0 {
			break
		}
	}
	return events.Rollout{}, nil
}
