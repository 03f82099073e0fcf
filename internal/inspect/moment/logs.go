package moment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/store"
)

// Replica is one daemon's log.
type Replica struct {
	// Name is empty where only one log is read.
	Name string
	Log  *store.Reader
}

// Cite writes a sequence of the log in the form that names it as a moment.
func (r Replica) Cite(seq events.Seq) string {
	if r.Name == "" {
		return fmt.Sprint(seq)
	}
	return fmt.Sprintf("%s:%d", r.Name, seq)
}

// Logs are the logs that a command reads, as one history. Time is divided into
// stretches, each answered by one log: the leader's while it was watching the
// cluster, else that of a standby that was, else the last that had been.
type Logs struct {
	replicas []Replica
	// stretches is empty if there is only one log.
	stretches []*Stretch
}

// Join returns the history of one log or more, whose names differ. If there are
// several, it reads each in full, and does not see what is appended later.
func Join(ctx context.Context, replicas ...Replica) (*Logs, error) {
	if len(replicas) == 1 {
		return &Logs{replicas: []Replica{{Log: replicas[0].Log}}}, nil
	}
	var timelines []*timeline
	for _, replica := range replicas {
		t, err := readTimeline(ctx, replica)
		if err != nil {
			return nil, fmt.Errorf("replica %s: %w", replica.Name, err)
		}
		timelines = append(timelines, t)
	}
	stretches, err := stitch(divide(timelines), timelines)
	return &Logs{replicas: replicas, stretches: stretches}, err
}

// Several reports whether there is more than one log.
func (l *Logs) Several() bool { return len(l.replicas) > 1 }

// Latest returns the log that answers for the present.
func (l *Logs) Latest() Replica {
	if !l.Several() {
		return l.replicas[0]
	}
	return l.lastStretch(func(s *Stretch) bool { return !s.answers.IsZero() }).Replica
}

// Now returns the point at the end of the history.
func (l *Logs) Now(now time.Time) (Point, error) {
	latest := l.Latest()
	head, err := latest.Log.Head()
	return Point{Replica: latest, Seq: head.Seq, Time: now, instant: now}, err
}

// End returns the last point at which a daemon is known to have run. Unlike
// [Logs.Now], it says nothing of the time since.
func (l *Logs) End() (Point, error) {
	latest := l.Latest()
	head, err := latest.Log.Head()
	if err != nil || head.Seq == 0 {
		return Point{}, cmp.Or(err, errors.New("the log is empty"))
	}
	last, err := lastByDaemon(latest.Log, head)
	if err != nil {
		return Point{}, err
	}
	record, err := latest.Log.Record(last.Seq)
	if record.Type == events.DaemonStopped {
		last.Seq--
	}
	return Point{Replica: latest, Seq: last.Seq, Time: last.Time, instant: last.Time}, err
}

// Moment returns the moment at a point that [Logs] has given.
func (p Point) Moment() (*Moment, error) {
	m, err := At(p.Replica.Log, p.Seq)
	if err == nil {
		m.Replica, m.joined = p.Replica.Name, p.joined
	}
	return m, err
}

// Resolve is [Resolve] in the log that answers for the moment. Among several
// logs, a sequence is written REPLICA:SEQ.
func (l *Logs) Resolve(text string, now time.Time) (Point, error) {
	return l.resolve(Resolve, text, now)
}

// ResolveStart is [ResolveStart] in the same way.
func (l *Logs) ResolveStart(text string, now time.Time) (Point, error) {
	return l.resolve(ResolveStart, text, now)
}

type resolveFunc func(*store.Reader, string, time.Time) (Point, error)

func (l *Logs) resolve(resolve resolveFunc, text string, now time.Time) (Point, error) {
	text = strings.Join(strings.Fields(text), " ")
	if !l.Several() || strings.EqualFold(text, "now") {
		p, err := resolve(l.Latest().Log, text, now)
		p.Replica, p.instant = l.Latest(), now
		return p, err
	}
	if isRevision(text) {
		p, err := Resolve(l.Latest().Log, text, now)
		if err != nil {
			return p, err
		}
		return l.resolveSequence(l.Latest().Cite(p.Seq), now, errNoTime)
	}
	instants, err := parseTime(text, now)
	if err != nil {
		return l.resolveSequence(text, now, err)
	}

	t := instants[0]
	answering := l.lastStretch(func(s *Stretch) bool { return !s.answers.IsZero() && !s.answers.After(t) })
	chosen := l.lastStretch(func(s *Stretch) bool { return !s.begin.After(t) })
	p, err := resolve(answering.Log, text, now)
	p.Replica, p.instant = answering.Replica, later(t, p.Time)
	p.joined.stretches = l.stretches[slices.Index(l.stretches, answering):]
	if w := answering.timeline.watchAt(t); w != nil {
		p.joined.leadsNext = w.promoted
	}
	switch {
	case answering.begin.After(chosen.begin): // it knew more before its turn came
	case t.Before(chosen.resumed) && !t.Before(chosen.end):
		p.joined.blind = new(fmt.Sprintf("no replica is known to have watched the cluster from %s until %s, so its objects and pools may have differed from what the log had at this moment",
			LocalClock(chosen.end), LocalClock(chosen.resumed)))
	case chosen != answering && t.Before(chosen.end) && !t.Before(answering.closing.end()):
		// The log that is watching has seen no other version of a pool.
		p.Seq, p.joined.blind = answering.closing.to, new("")
		if !chosen.news.IsZero() && !chosen.news.After(t) {
			p.joined.blind = new(fmt.Sprintf("replica %s had logged later changes, but not yet the pools as %s had them, so objects may have differed from what the log had at this moment",
				chosen.Name, answering.Name))
		}
	}
	return p, err
}

var sequenceForm = regexp.MustCompile(`^(?:(\S+):)?(\d+)$`)

// resolveSequence reads REPLICA:SEQ. notTime is why the text is no time.
func (l *Logs) resolveSequence(text string, now time.Time, notTime error) (Point, error) {
	parts := sequenceForm.FindStringSubmatch(text)
	if parts == nil {
		return Point{}, fmt.Errorf("%w %q: %w", ErrBadMoment, text, notTime)
	}
	name, number := parts[1], parts[2]
	var forms []string
	for _, replica := range l.replicas {
		forms = append(forms, replica.Name+":"+number)
		if replica.Name != name {
			continue
		}
		p, err := Resolve(replica.Log, number, now)
		if err != nil {
			return p, fmt.Errorf("replica %s: %w", name, err)
		}
		record, err := replica.Log.Record(p.Seq)
		p.Replica, p.instant, p.cited = replica, record.Time, true
		return p, err
	}
	return Point{}, fmt.Errorf("%w %q: each replica numbers its own log; give a time, or one of %s", ErrBadMoment, text, strings.Join(forms, ", "))
}

// lastStretch returns the last that fits, or else the first of all.
func (l *Logs) lastStretch(fits func(*Stretch) bool) *Stretch {
	for _, s := range slices.Backward(l.stretches) {
		if fits(s) {
			return s
		}
	}
	return l.stretches[0]
}

// After reports whether a range from p to another point runs backwards.
func (p Point) After(until Point) bool {
	switch {
	case p.Replica.Name != "" && (!p.cited || !until.cited || p.Replica != until.Replica):
		return p.instant.After(until.instant)
	case !p.Time.IsZero() && !until.Time.IsZero():
		// If no event lies between two times, their sequences are in reverse order.
		return p.Time.After(until.Time)
	}
	return p.Seq > until.Seq
}

// Between returns the stretches, in order, cut to a range with both ends
// included. since is from [Logs.ResolveStart]. A nil point sets no bound; with
// one log, To may then be far ahead of its end.
func (l *Logs) Between(since, until *Point) ([]Stretch, error) {
	if !l.Several() {
		first, err := l.Latest().Log.First()
		s := Stretch{Replica: l.Latest(), From: max(1, first.Seq), To: math.MaxUint64}
		if since != nil {
			s.From = since.Seq
		}
		if until != nil {
			s.To = until.Seq
		}
		return []Stretch{s}, err
	}

	var within []Stretch
	first, last := l.indexOf(since), l.indexOf(until)
	for i, whole := range l.stretches {
		s := *whole
		switch {
		case since == nil:
		case first < 0:
			s.From = max(s.From, s.timeline.before(since.instant)+1)
		case i < first:
			continue
		case i == first:
			s.From = since.Seq
		}
		switch {
		case until == nil:
		case last < 0:
			s.To = min(s.To, s.timeline.before(justAfter(until.instant)))
		case i > last:
			continue
		case i == last:
			s.To = until.Seq
		}
		if s.From <= s.To {
			within = append(within, s)
		}
	}
	return within, nil
}

// indexOf returns the stretch that tells a cited record, or -1. The order of
// the stretches is surer than the replicas' clocks.
func (l *Logs) indexOf(p *Point) int {
	if p == nil || !p.cited {
		return -1
	}
	return slices.IndexFunc(l.stretches, func(s *Stretch) bool { return s.Replica == p.Replica && s.Tells(p.Seq) })
}
