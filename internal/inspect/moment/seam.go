package moment

import (
	"cmp"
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
	told map[unique.Handle[subject]][]toldChange
	// latest is the time of the last change that was told.
	latest time.Time
	// done is the end of each log's last stretch.
	done map[*timeline]events.Seq
	// has is the version of each subject that each log has come to by then.
	has map[logSubject]uint64
	// first is the first stretch's log, and origin its fold at its checkpoint.
	first  *timeline
	origin *projector.State
}

type logSubject struct {
	timeline *timeline
	subject  unique.Handle[subject]
}

type toldChange struct {
	*change
	timeline *timeline
	time     time.Time
}

// stitch completes the stretches of divide.
func stitch(stretches []*Stretch, timelines []*timeline) (stitched []*Stretch, _ error) {
	first := stretches[0].timeline
	origin, err := journal.Origin(first.Log)
	if err != nil {
		return nil, err
	}
	st := stitcher{
		told:   map[unique.Handle[subject]][]toldChange{},
		done:   map[*timeline]events.Seq{},
		has:    map[logSubject]uint64{},
		first:  first,
		origin: origin,
	}
	var previous *Stretch
	for _, s := range stretches {
		if previous != nil {
			s.own = s.timeline.before(previous.end) + 1
		}
		if err := st.choose(s); err != nil {
			return nil, err
		}
		st.place(s, previous)
		stitched = append(stitched, s)
		previous = s

		for _, other := range s.endingAlongside(timelines) {
			if err := st.choose(other); err != nil {
				return nil, err
			}
			stitched = append(stitched, other)
		}
	}
	return stitched, nil
}

// endingAlongside returns a stretch of no length for each other log whose watch
// seems to have ended just before this one. Its clock may be behind, and then it
// may have changes that came later. It never answers for a moment.
func (s *Stretch) endingAlongside(timelines []*timeline) (others []*Stretch) {
	for _, t := range timelines {
		for _, w := range t.watches {
			sooner := s.end.Sub(w.end())
			if t != s.timeline && sooner >= 0 && sooner <= maxSkew && !w.promoted {
				others = append(others, &Stretch{Replica: t.Replica, To: w.to, timeline: t, begin: s.end, end: s.end, resumed: s.resumed, own: w.to + 1})
			}
		}
	}
	return others
}

// choose marks the changes that a stretch tells, among those since the log's last.
func (st *stitcher) choose(s *Stretch) error {
	after := max(st.done[s.timeline], s.timeline.first-1)
	st.done[s.timeline] = max(after, s.To)
	s.own = max(s.own, after+1)
	s.From = s.own
	s.changes = s.timeline.changesIn(after, s.To)

	bySubject := map[unique.Handle[subject]][]*change{}
	for i := range s.changes {
		c := &s.changes[i]
		bySubject[c.subject] = append(bySubject[c.subject], c)
		st.has[logSubject{s.timeline, c.subject}] = c.version
	}
	for of, changes := range bySubject {
		told, err := st.toldOf(of)
		if err != nil {
			return err
		}
		repeats := s.countRepeats(changes, told)
		// From its first write on a leader tells all, which keeps the order.
		hasWritten := false
		for i, c := range changes {
			hasWritten = hasWritten || c.written && c.seq >= s.own
			c.told = i >= repeats || hasWritten
			if !c.told {
				continue
			}
			if i < repeats {
				preferLeader(c, told)
			}
			st.told[of] = append(st.told[of], toldChange{c, s.timeline, s.timeline.timeOf(c.seq)})
			s.From = min(s.From, c.seq)
		}
	}
	return nil
}

// preferLeader takes back a standby's observation of a version that the leader
// tells after all.
func preferLeader(leaders *change, told []toldChange) {
	for _, c := range recent(told) {
		if c.version == leaders.version && !c.written {
			c.told = false
		}
	}
}

// recent returns the versions that were in force shortly before the last one
// was told, and that one.
func recent(told []toldChange) []toldChange {
	first := len(told) - 1
	for first > 0 && told[len(told)-1].time.Sub(told[first].time) <= maxSkew {
		first--
	}
	return told[first:]
}

// toldOf returns the versions of a subject that the history has told so far, or
// else the one from before its start, if there is one.
func (st *stitcher) toldOf(of unique.Handle[subject]) ([]toldChange, error) {
	if len(st.told[of]) > 0 || st.first.first == 1 {
		return st.told[of], nil
	}
	compacted := func(version uint64) []toldChange {
		return []toldChange{{&change{version: version}, st.first, st.first.times[0]}}
	}
	if object := st.origin.Object(of.Value().object); object != nil {
		return compacted(objectVersion(object)), nil
	}
	if pool := of.Value().pool; pool != "" {
		v, err := st.first.Log.Live(pool, st.first.first-1)
		if err != nil || v.Event.Live == nil {
			return nil, err
		}
		return compacted(digest(v.Event.Live.Revision)), nil
	}
	return nil, nil
}

// countRepeats returns how many of one subject's changes lead up to the version
// that was told last. Content can come back, so the nearest record of it counts.
// If the log never had that version, the repeats are those that came before it.
func (s *Stretch) countRepeats(changes []*change, told []toldChange) int {
	if len(told) == 0 || told[len(told)-1].timeline == s.timeline {
		return 0
	}
	last := told[len(told)-1]
	var older, match int
	var nearest time.Duration
	for i, c := range changes {
		at := s.timeline.timeOf(c.seq)
		lag := at.Sub(last.time)
		// The very next change may repeat it however late it was seen.
		seenInTime := i == older || at.Sub(s.begin) <= maxSkew
		switch {
		case lag < -maxSkew:
			older = i + 1
		case c.version == last.version && seenInTime:
			if match == 0 || lag.Abs() <= nearest {
				match, nearest = i+1, lag.Abs()
			}
		case i == older && lag <= maxSkew:
			if slices.ContainsFunc(recent(told), func(t toldChange) bool { return t.version == c.version }) {
				older = i + 1
			}
		}
	}
	return cmp.Or(match, older)
}

// place decides from when a stretch's log answers for moments: once it has caught
// up with the history, or knows more. Until then the log before it knows better.
// Pools count for more than objects, since they say where requests went.
func (st *stitcher) place(s, previous *Stretch) {
	var caughtUp, poolsCaughtUp, poolNews time.Time
	known := st.latest
	for _, c := range s.changes {
		at := s.timeline.timeOf(c.seq)
		ofPool := c.subject.Value().pool != ""
		switch {
		case !c.told && ofPool:
			caughtUp, poolsCaughtUp = at, at
		case !c.told:
			caughtUp = at
		case at.After(known) || c.seq >= s.own:
			s.news = cmp.Or(s.news, at)
			if ofPool {
				poolNews = cmp.Or(poolNews, at)
			}
			st.latest = later(st.latest, at)
		}
	}
	if previous == nil {
		return
	}

	answers := later(firstOf(later(s.begin, caughtUp), s.news), poolsCaughtUp)
	if s.closing.elected == 0 && (st.lacksAPool(s.timeline) || s.onlyRepeats(previous)) {
		answers = time.Time{}
	}
	answers = firstOf(answers, poolNews)
	if !answers.IsZero() {
		s.answers = later(answers, s.opening.begin())
	}
}

// firstOf returns the earlier of two times, where zero means never.
func firstOf(a, b time.Time) time.Time { return earlier(cmp.Or(a, b), cmp.Or(b, a)) }

// lacksAPool reports whether a log has yet to read what the history has told of a pool.
func (st *stitcher) lacksAPool(t *timeline) bool {
	absent := digest("")
	for of, told := range st.told {
		version, knows := st.has[logSubject{t, of}]
		if !knows {
			version = absent
		}
		if of.Value().pool != "" && version != told[len(told)-1].version {
			return true
		}
	}
	return false
}

// onlyRepeats reports whether the last stretch merely logs what the leader, whose
// log ends a little sooner, has logged too.
func (s *Stretch) onlyRepeats(previous *Stretch) bool {
	stillLeads := previous.closing.elected != 0 && previous.closing.open && previous.end.Equal(s.begin)
	return stillLeads && s.resumed.IsZero() && s.news.IsZero()
}
