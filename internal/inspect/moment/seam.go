package moment

import (
	"slices"
	"time"
	"unique"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
)

// stitcher decides which changes each stretch tells. Replicas log a change at
// different times and by different clocks, so a cut by time alone would tell
// some twice and lose others. Instead, for each subject, a stretch goes on from
// its own record of the version that was told last.
type stitcher struct {
	last map[unique.Handle[subject]]toldChange
	// latest is the time of the last change that was told.
	latest time.Time
	// done is the end of each log's last stretch.
	done map[*timeline]events.Seq
	// first is the first stretch's log, and origin its fold at its checkpoint.
	first  *timeline
	origin *projector.State
}

type toldChange struct {
	*change
	timeline *timeline
	time     time.Time
}

// stitch completes the stretches of divide.
func stitch(stretches []*Stretch) ([]*Stretch, error) {
	first := stretches[0].timeline
	origin, err := journal.Origin(first.Log)
	if err != nil {
		return nil, err
	}
	st := stitcher{last: map[unique.Handle[subject]]toldChange{}, done: map[*timeline]events.Seq{}, first: first, origin: origin}
	var previous *Stretch
	for _, s := range stretches {
		after := max(st.done[s.timeline], s.timeline.first-1)
		st.done[s.timeline] = max(after, s.To)
		s.own = after + 1
		if previous != nil {
			s.own = max(after, s.timeline.before(previous.end)) + 1
		}
		s.From = s.own
		s.changes = s.timeline.changesIn(after, s.To)
		if err := st.choose(s); err != nil {
			return nil, err
		}
		st.place(s, previous)
		previous = s
	}
	return withoutIdleTail(stretches), nil
}

// choose marks the changes that a stretch tells.
func (st *stitcher) choose(s *Stretch) error {
	bySubject := map[unique.Handle[subject]][]*change{}
	for i := range s.changes {
		c := &s.changes[i]
		bySubject[c.subject] = append(bySubject[c.subject], c)
	}
	for of, changes := range bySubject {
		last, err := st.lastTold(of)
		if err != nil {
			return err
		}
		repeats := s.countRepeats(changes, last)
		for i, c := range changes {
			c.told = i >= repeats || (c.written && c.seq >= s.own)
			if !c.told {
				continue
			}
			if i == repeats-1 && c.version == last.version && !last.written {
				last.told = false // a standby saw this very write, which says more
			}
			st.last[of] = toldChange{c, s.timeline, s.timeline.timeOf(c.seq)}
			s.From = min(s.From, c.seq)
		}
	}
	return nil
}

// lastTold returns the version of a subject that the history has come to. That
// may be the one from before its start. The change is nil if there is none.
func (st *stitcher) lastTold(of unique.Handle[subject]) (toldChange, error) {
	last, told := st.last[of]
	if told || st.first.first == 1 {
		return last, nil
	}
	last = toldChange{timeline: st.first, time: st.first.times[0]}
	if object := st.origin.Object(of.Value().object); object != nil {
		last.change = &change{version: objectVersion(object)}
	}
	if pool := of.Value().pool; pool != "" {
		v, err := st.first.Log.Live(pool, st.first.first-1)
		if err != nil || v.Event.Live == nil {
			return last, err
		}
		last.change = &change{version: digest(v.Event.Live.Revision)}
	}
	return last, nil
}

// countRepeats returns how many of one subject's changes lead up to the version
// that was told last. Content can come back, so the nearest record of it counts.
// If the log never had that version, time decides.
func (s *Stretch) countRepeats(changes []*change, last toldChange) int {
	if last.change == nil || last.timeline == s.timeline {
		return 0
	}
	var older, match int
	var nearest time.Duration
	for i, c := range changes {
		at := s.timeline.timeOf(c.seq)
		if !at.After(last.time) {
			older++
		}
		// The very next change may repeat it however late it was seen.
		seenInTime := i == older || at.Sub(s.begin) <= maxSkew
		tooEarly := last.time.Sub(at) > maxSkew
		if c.version != last.version || tooEarly || !seenInTime {
			continue
		}
		if distance := at.Sub(last.time).Abs(); match == 0 || distance <= nearest {
			match, nearest = i+1, distance
		}
	}
	if match == 0 {
		return older
	}
	return match
}

// place moves the instant from which a stretch answers for moments to when its
// log has caught up with the history, or else to when it first knows more.
func (st *stitcher) place(s, previous *Stretch) {
	var news time.Time
	known := st.latest
	for _, c := range s.changes {
		at := s.timeline.timeOf(c.seq)
		if !c.told {
			s.begin = later(s.begin, at)
			continue
		}
		if news.IsZero() && at.After(known) {
			news = at
		}
		st.latest = later(st.latest, at)
	}
	if previous == nil {
		return
	}
	if !news.IsZero() {
		s.begin = earlier(s.begin, news)
	}
	s.begin = later(s.begin, later(s.opening.begin(), previous.begin))
}

// withoutIdleTail lets a leader answer for the present if a standby has merely
// logged the same changes a little later.
func withoutIdleTail(stretches []*Stretch) []*Stretch {
	n := len(stretches)
	if n < 2 {
		return stretches
	}
	previous, tail := stretches[n-2], stretches[n-1]
	stillLeads := previous.closing.elected != 0 && previous.closing.open && previous.end.Equal(previous.resumed)
	hasNews := tail.closing.elected != 0 || slices.ContainsFunc(tail.changes, func(c change) bool { return c.told })
	if !stillLeads || hasNews {
		return stretches
	}
	previous.resumed, previous.To = time.Time{}, previous.timeline.last
	return stretches[:n-1]
}
