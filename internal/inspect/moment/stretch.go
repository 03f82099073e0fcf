package moment

import (
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
)

// maxSkew is how far the clocks of two replicas may differ.
const maxSkew = 5 * time.Second

// Stretch is a part of the history that one log tells.
type Stretch struct {
	Replica
	// From and To bound its records. [Stretch.Tells] says which of them count.
	From, To events.Seq

	timeline *timeline
	// opening and closing are the first and the last watch that it is made of.
	opening, closing *watch
	// begin and end bound the time for which it was chosen. resumed is the next
	// stretch's begin, later than end if nobody watched in between, or zero.
	begin, end, resumed time.Time
	// answers is when its log starts to answer for moments, or zero if the log
	// before it goes on doing so. news is when it first knew more than that one.
	answers, news time.Time
	// own is the first record after the seam. Before that, it tells only changes
	// that the earlier stretches missed.
	own     events.Seq
	changes []change
	// asked says that a moment lies in it. Its log may then have yet to catch up
	// with an earlier stretch, so a change that it repeats is still to come.
	asked bool
}

// Tells reports whether a record of the log is part of the history. A change
// that several replicas have logged is told by only one stretch.
func (s *Stretch) Tells(seq events.Seq) bool {
	if seq < s.From || seq > s.To {
		return false
	}
	if i, isChange := slices.BinarySearchFunc(s.changes, seq, bySeq); isChange {
		return s.changes[i].told || s.asked && s.timeline.timeOf(seq).Before(s.end)
	}
	return seq >= s.own
}

// divide returns at least one stretch, each with its times and its last record.
func divide(timelines []*timeline) []*Stretch {
	var instants []time.Time
	for _, t := range timelines {
		for i := range t.watches {
			instants = append(instants, t.watches[i].begin(), t.watches[i].end())
		}
	}
	slices.SortFunc(instants, time.Time.Compare)
	instants = slices.CompactFunc(instants, time.Time.Equal)

	var stretches []*Stretch
	var current *Stretch
	var lastElection time.Time
	for i, instant := range instants {
		w := bestWatch(timelines, instant, lastElection)
		if w == nil {
			continue
		}
		lastElection = later(lastElection, w.electedAt())
		goesOn := current != nil && current.timeline == w.timeline && current.end.Equal(instant)
		if !goesOn {
			if current != nil {
				current.close(instant, w)
			}
			current = &Stretch{Replica: w.timeline.Replica, timeline: w.timeline, opening: w, begin: instant}
			stretches = append(stretches, current)
		}
		current.closing, current.end = w, instants[i+1]
	}
	if current == nil { // no replica ever got to see the cluster
		current = &Stretch{Replica: timelines[0].Replica, timeline: timelines[0]}
		stretches = append(stretches, current)
	}
	current.To = current.timeline.last
	return stretches
}

// close ends the stretch where another log's watch takes over.
func (s *Stretch) close(resumed time.Time, next *watch) {
	s.resumed = resumed
	s.To = s.timeline.before(resumed)
	// A successor whose clock is behind seems to take over early. The rest of a
	// watch is then kept, and so is what a successor that has only just listed the
	// cluster cannot have seen.
	limit := resumed.Add(maxSkew)
	endsSoon := !s.closing.end().After(limit)
	justListed := next.listed && next.begin().Equal(resumed)
	if endsSoon || justListed {
		s.To = max(s.To, min(s.closing.to, s.timeline.before(limit)))
	}
}

// bestWatch returns the watch that answers for an instant, or nil. A leader from
// before the last election is no longer believed, though it has yet to notice.
func bestWatch(timelines []*timeline, instant, lastElection time.Time) (best *watch) {
	for _, t := range timelines {
		w := t.watchAt(instant)
		if w == nil {
			continue
		}
		deposed := w.elected != 0 && w.electedAt().Before(lastElection)
		if !deposed && (best == nil || w.outranks(best)) {
			best = w
		}
	}
	return best
}

// outranks prefers a leader, and of two the later elected. Among standbys it
// prefers the one that leads next, whose log goes on with its own writes, and
// then the one that watches longest.
func (w *watch) outranks(other *watch) bool {
	if order := w.electedAt().Compare(other.electedAt()); order != 0 {
		return order > 0
	}
	if w.promoted != other.promoted {
		return w.promoted
	}
	order := w.end().Compare(other.end())
	if order == 0 {
		return other.restored && !w.restored
	}
	if w.promoted {
		return order < 0
	}
	return order > 0
}

func (w *watch) electedAt() time.Time {
	if w.elected == 0 {
		return time.Time{}
	}
	return w.timeline.timeOf(w.elected)
}
