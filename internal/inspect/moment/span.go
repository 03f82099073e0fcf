package moment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/store"
)

// Span is the history from one point to another, which may be the same.
type Span struct {
	Start, End Point

	logs *Logs
	// isCut says that it was to start before the first kept record.
	isCut bool
}

// Instant returns the span of one point.
func (l *Logs) Instant(at Point) Span { return Span{Start: at, End: at, logs: l} }

// Since returns the span from a moment, as people type it, to a point. If the log
// does not reach back so far, it starts with the log.
func (l *Logs) Since(text string, end Point, now time.Time) (Span, error) {
	start, err := l.resolve(resolveExactly, text, now)
	isCut := errors.Is(err, errTooEarly)
	if isCut {
		start, err = l.ResolveStart(text, now)
	}
	return Span{Start: start, End: end, logs: l, isCut: isCut}, err
}

// IsInstant reports whether the span ends where it starts.
func (s Span) IsInstant() bool {
	return s.Start.Replica == s.End.Replica && s.Start.Seq == s.End.Seq && s.Start.Time.Equal(s.End.Time)
}

// Visitor is given the moment after an event, which is valid until it returns. The
// event is nil if the moment does not follow from the last one by one event.
type Visitor func(*Moment, *events.Event) error

// Walk visits the start of the span, and then each of its events. It returns the
// moment at the end, and a warning for each time of which the log knows nothing.
func (s Span) Walk(ctx context.Context, visit Visitor) (end *Moment, blind []string, err error) {
	m, err := s.Start.Moment()
	if err != nil {
		return nil, nil, err
	}
	w := &spanWalk{Moment: m, visit: visit, lastRan: m.Time, isStale: m.state.Daemon().Stale != ""}
	if s.isCut {
		w.blind = append(w.blind, "the log has nothing from before "+LocalClock(m.Time))
	}
	// A log starts with a daemon that is not watching yet.
	isFirstRecord := m.Seq == 1 && s.Start.Time.IsZero() && !s.IsInstant()
	if !isFirstRecord {
		if err := w.noteBlind(m, s.Start.Time); err != nil {
			return nil, nil, err
		}
	}
	if err := visit(m, nil); err != nil || s.IsInstant() {
		return m, w.blind, err
	}

	stretches, err := s.logs.Between(&s.Start, &s.End)
	if err != nil {
		return nil, nil, err
	}
	for i := range stretches {
		if err := w.follow(ctx, &stretches[i]); err != nil {
			return nil, nil, err
		}
	}
	for _, stretch := range s.logs.stretches {
		isWithin := !stretch.end.Before(s.Start.instant) && !stretch.resumed.After(s.End.instant)
		if isWithin && stretch.end.Before(stretch.resumed) {
			w.noteGap(stretch.end, stretch.resumed)
		}
	}
	if end, err = s.End.Moment(); err != nil {
		return nil, nil, err
	}
	err = w.noteBlind(end, s.End.Time)
	return end, w.blind, err
}

// spanWalk is the state of [Span.Walk].
type spanWalk struct {
	*Moment
	visit Visitor
	blind []string
	// hasSkipped says that the moment has moved on since the last visit.
	hasSkipped bool

	isStale bool
	// lastRan is the time of the daemon's last event, and staleSince that at which
	// it ceased to watch, if it did so within the span.
	lastRan, staleSince time.Time
}

func (w *spanWalk) noteBlind(m *Moment, asked time.Time) error {
	warning, err := m.Blind(asked)
	w.warn(warning)
	return err
}

func (w *spanWalk) warn(warning string) {
	if warning != "" && !slices.Contains(w.blind, warning) {
		w.blind = append(w.blind, warning)
	}
}

func (w *spanWalk) noteGap(from, until time.Time) {
	w.warn(fmt.Sprintf("nothing was watched from %s until %s", LocalClock(from), LocalClock(until)))
}

func (w *spanWalk) follow(ctx context.Context, s *Stretch) (err error) {
	if s.Log != w.log {
		if w.Moment, err = (Point{Replica: s.Replica, Seq: s.From - 1}).Moment(); err != nil {
			return err
		}
		w.hasSkipped = true
	}
	for record, err := range s.Log.Records(w.Seq+1, s.To) {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		w.Apply(&record)
		if s.timeline == nil {
			w.followView(&record.Event)
		} else if !s.counts(&record) {
			w.hasSkipped = true
			continue
		}
		e := &record.Event
		if w.hasSkipped {
			e = nil
		}
		w.hasSkipped = false
		if err := w.visit(w.Moment, e); err != nil {
			return err
		}
	}
	return nil
}

// counts reports whether one of several logs tells a record, and has caught up with
// the log before it.
func (s *Stretch) counts(record *store.Record) bool {
	answers := !s.answers.IsZero() && !record.Time.Before(s.answers)
	return s.Tells(record.Seq) && (answers || record.Live != nil)
}

// followView notes when the only log's daemon did not watch.
func (w *spanWalk) followView(e *events.Event) {
	wasStale := w.isStale
	w.isStale = w.state.Daemon().Stale != ""
	switch {
	case w.isStale && !wasStale:
		w.staleSince = e.Time
		if e.Type == events.DaemonStarted || e.Type == events.StoreRestored {
			w.staleSince = later(w.lastRan, e.LastAlive)
		}
	case !w.isStale && !w.staleSince.IsZero():
		w.noteGap(w.staleSince, e.Time)
		w.staleSince = time.Time{}
	}
	if !IsUpkeep(e.Type) {
		w.lastRan = e.Time
	}
}
