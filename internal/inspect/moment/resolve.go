package moment

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/store"
)

// Point is a place in the log that a person asked for.
type Point struct {
	// Replica is whose log it is. Only [Logs] sets it.
	Replica Replica
	// Seq is the last event up to there.
	Seq events.Seq
	// Time is the instant that was asked for. It is zero if a sequence was.
	Time time.Time
	// Notes say what was understood. Commands print them on stderr.
	Notes []string

	joined joinedView
	// instant places it among several logs, and cited says that it was given as
	// REPLICA:SEQ.
	instant time.Time
	cited   bool
}

// ErrBadMoment is returned for text that names no moment of the log.
var ErrBadMoment = errors.New("cannot use the moment")

// errTooEarly is the ErrBadMoment for what lies before the first kept record.
var errTooEarly = fmt.Errorf("%w", ErrBadMoment)

// Resolve turns a sequence number, a revision or a time, as people type them, into
// a place in the log. Times that name no zone are in the zone of now, and so are the
// notes. A moment before the first kept record or in the future is an error
// that gives the log's range; one after the last record is that record's.
//
// [Clock] cuts off the fraction of an event's time. So a time with whole seconds,
// unless it is RFC 3339, takes in the events of that second.
func Resolve(log *store.Reader, text string, now time.Time) (Point, error) {
	return resolveText(log, text, now, namesWholeSecond(text))
}

// resolveExactly is Resolve, where a time is always one instant.
func resolveExactly(log *store.Reader, text string, now time.Time) (Point, error) {
	return resolveText(log, text, now, false)
}

func resolveText(log *store.Reader, text string, now time.Time, isWholeSecond bool) (Point, error) {
	text = strings.Join(strings.Fields(text), " ")
	first, err := log.First()
	if err != nil {
		return Point{}, err
	}
	head, err := log.Head()
	if err != nil {
		return Point{}, err
	}
	if head.Seq == 0 {
		return Point{}, fmt.Errorf("%w %q: the log is empty", errTooEarly, text)
	}
	r := resolver{log: log, text: text, now: now, first: first, head: head}
	switch {
	case strings.EqualFold(text, "now"):
		return r.point(head.Seq, now)
	case isRevision(text):
		return r.revision()
	case isDigits(text):
		return r.sequence()
	}
	instants, err := parseTime(text, now)
	if err != nil {
		return Point{}, fmt.Errorf("%w %q: %w", ErrBadMoment, text, err)
	}
	if isWholeSecond {
		if instants[0], err = r.lastInSecond(instants[0]); err != nil {
			return Point{}, err
		}
	}
	p, err := r.instant(instants[0])
	if len(instants) > 1 {
		note := fmt.Sprintf("the clocks went back and showed that time twice; this is the first, and %s is the second", instants[1].Format(time.RFC3339Nano))
		if err != nil {
			return p, fmt.Errorf("%w; %s", err, note)
		}
		p.Notes = append(p.Notes, note)
	}
	return p, err
}

// ResolveStart is Resolve for the start of a range: Seq is the first event from
// there on, which may not exist yet. A start before the first kept record is
// that record.
func ResolveStart(log *store.Reader, text string, now time.Time) (Point, error) {
	p, err := resolveExactly(log, text, now)
	switch {
	case errors.Is(err, errTooEarly):
		first, err := log.First()
		if err != nil || first.Seq == 0 {
			return Point{Seq: 1}, err
		}
		note := fmt.Sprintf("%q is before the first kept record, so this starts at sequence %d of %s", text, first.Seq, Clock(first.Time.In(now.Location())))
		return Point{Seq: first.Seq, Notes: []string{note}}, nil
	case err != nil || p.Time.IsZero():
		return p, err
	}
	before, _, err := log.SeqAt(p.Time.Add(-time.Nanosecond))
	if before == 0 {
		first, err := log.First()
		p.Seq = first.Seq
		return p, err
	}
	p.Seq = before + 1
	return p, err
}

type resolver struct {
	log         *store.Reader
	text        string
	now         time.Time
	first, head store.Head
}

func (r resolver) clock(t time.Time) string { return Clock(t.In(r.now.Location())) }

// exact also gives the fraction and the offset, which Clock leaves out.
func (r resolver) exact(t time.Time) string {
	return t.In(r.now.Location()).Format("2006-01-02 15:04:05.999999999 MST (-07:00)")
}

func (r resolver) outside(kind error, why string) error {
	return fmt.Errorf("%w %q: %s; the log runs from sequence %d at %s to sequence %d at %s",
		kind, r.text, why, r.first.Seq, r.exact(r.first.Time), r.head.Seq, r.exact(r.head.Time))
}

func (r resolver) sequence() (Point, error) {
	n, _ := strconv.ParseUint(r.text, 10, 64) // too large a number gives the largest
	switch seq := events.Seq(n); {
	case seq < r.first.Seq:
		return Point{}, r.outside(errTooEarly, "that sequence is before the first kept record")
	case seq > r.head.Seq:
		return Point{}, r.outside(ErrBadMoment, "there is no such sequence yet")
	default:
		return r.point(seq, time.Time{})
	}
}

// lastInSecond returns the time of the last event in the second that begins at t,
// or t if there is none.
func (r resolver) lastInSecond(t time.Time) (time.Time, error) {
	seq, _, err := r.log.SeqAt(t.Add(time.Second - time.Nanosecond))
	if err != nil || seq == 0 {
		return t, err
	}
	record, err := r.log.Record(seq)
	return later(t, record.Time), err
}

func (r resolver) instant(t time.Time) (Point, error) {
	seq, earlier, err := r.log.SeqAt(t)
	if err != nil {
		return Point{}, err
	}
	// The clock that wrote the log may have been ahead of this one.
	if t.After(r.now) && t.After(r.head.Time) && len(earlier) == 0 {
		return Point{}, r.outside(ErrBadMoment, r.exact(t)+" is in the future")
	}
	if seq == 0 {
		return Point{}, r.outside(errTooEarly, r.exact(t)+" is before the first kept record")
	}
	p, err := r.point(seq, t)
	for _, other := range earlier {
		p.Notes = append(p.Notes, fmt.Sprintf("the daemon's clock stepped back, and had already passed that time after sequence %d; give that number to look there", other))
	}
	return p, err
}

func (r resolver) point(seq events.Seq, t time.Time) (Point, error) {
	record, err := r.log.Record(seq)
	if err != nil {
		return Point{}, err
	}
	note := fmt.Sprintf("sequence %d is of %s", seq, r.exact(record.Time.Truncate(time.Millisecond)))
	if !t.IsZero() {
		note = fmt.Sprintf("%q is %s; the last event by then is sequence %d of %s", r.text, r.exact(t.Truncate(time.Millisecond)), seq, r.clock(record.Time))
		if seq == r.head.Seq {
			note += ", the last of the log"
		}
	}
	return Point{Seq: seq, Time: t, Notes: []string{note}}, nil
}
