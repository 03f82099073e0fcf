package web

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/inspect/moment"
)

const (
	// maxStripEvents bounds the events that one strip is drawn from.
	maxStripEvents = 10_000
	// stripColumns is the most marks in a lane. Those that fall together are drawn as one.
	stripColumns = 120
)

// zoom is a choice of how much time the strip covers. The longest has no Length.
type zoom struct {
	Name    string
	Length  time.Duration
	Link    string
	Current bool
}

var zooms = []zoom{{Name: "5m", Length: 5 * time.Minute}, {Name: "1h", Length: time.Hour}, {Name: "1d", Length: 24 * time.Hour}, {Name: "max"}}

// strip is a picture of time, for the template of that name.
type strip struct {
	// Path is the view in which a moment is shown. Pool is empty for all pools.
	Path, Pool string
	// At and Filter are as the request has them. Picking a moment keeps the filter.
	At, Filter string
	Start, End time.Time
	// From and To are where the sliders stand. IsSpan says that the view is of
	// the time between them, and not of To alone.
	From, To time.Time
	IsSpan   bool
	// IsCut says that the log goes on beyond an end, which was to be shown.
	IsCut bool
	Lanes []lane
	Zooms []zoom
	Zoom  string
}

type lane struct {
	Kind, Name string
	Marks      []stripMark
}

// stripMark has its place in percent of the strip. Only a span has a Width.
type stripMark struct {
	X, Width    string
	Title, Link string
}

// stripAt returns the strip for a view of one moment, as [viewer.at] gives it.
func (vw *viewer) stripAt(r *request, path, pool string, m *moment.Moment, asked time.Time) (*strip, error) {
	return vw.drawStrip(r, &strip{Path: path, Pool: pool, To: instant(m, asked)}, m.Seq)
}

// drawStrip fills in a strip around its To, which is at seq. It returns nil for an
// empty log.
func (vw *viewer) drawStrip(r *request, s *strip, seq events.Seq) (*strip, error) {
	s.At = r.Get("at")
	s.Filter = r.Get("filter")
	s.Zoom = cmp.Or(r.Get("zoom"), "max")
	chosen := slices.IndexFunc(zooms, func(z zoom) bool { return z.Name == s.Zoom })
	if chosen < 0 {
		return nil, httpError{http.StatusBadRequest, fmt.Sprintf("zoom is %q; it must be 5m, 1h, 1d or max", s.Zoom)}
	}
	if seq == 0 {
		return nil, nil
	}
	for i, z := range zooms {
		z.Current = i == chosen
		z.Link = r.link(r.path, "zoom", z.Name)
		s.Zooms = append(s.Zooms, z)
	}
	overview, err := vw.frame(r, s, seq, zooms[chosen].Length)
	if err != nil {
		return nil, err
	}
	s.From = latest(s.From, s.Start)
	lanes := []lane{
		s.markLane(overview, history.RevisionMark, "Revisions"), s.markLane(overview, history.TaintMark, "Taints"),
		s.markLane(overview, history.PinMark, "Pins"), s.markLane(overview, history.FailoverMark, "Failovers"), s.blindLane(overview),
	}
	for i, l := range lanes {
		if i == 0 || len(l.Marks) > 0 {
			s.Lanes = append(s.Lanes, l)
		}
	}
	return s, nil
}

// frame sets the strip's ends, and returns an overview that covers them.
func (vw *viewer) frame(r *request, s *strip, seq events.Seq, length time.Duration) (*history.Overview, error) {
	first, errFirst := vw.log.First()
	head, errHead := vw.log.Head()
	if err := cmp.Or(errFirst, errHead); err != nil {
		return nil, err
	}
	s.Start = first.Time
	s.End = latest(time.Now(), head.Time)
	if length > 0 {
		s.End = slices.MinFunc([]time.Time{s.End, s.To.Add(length / 2)}, time.Time.Compare)
		s.Start = latest(s.Start, s.End.Add(-length))
	}

	to := min(head.Seq, seq+maxStripEvents/2)
	from := max(first.Seq, to-min(to, maxStripEvents)+1)
	oldest, errOldest := vw.log.Record(from)
	newest, errNewest := vw.log.Record(to)
	if err := cmp.Or(errOldest, errNewest); err != nil {
		return nil, err
	}
	if oldest.Time.After(s.Start) {
		s.Start = oldest.Time
		s.IsCut = true
	}
	if to < head.Seq && newest.Time.Before(s.End) {
		s.End = newest.Time
		s.IsCut = true
	}
	s.End = latest(s.End, s.Start.Add(time.Millisecond))

	o := vw.overview
	isUseful := o != nil && o.From <= from && from <= o.To && from-o.From < maxStripEvents
	if !isUseful {
		var err error
		if vw.overview, err = history.NewOverview(vw.log, from); err != nil {
			return nil, err
		}
	}
	return vw.overview, vw.overview.Extend(r.ctx, vw.log, to)
}

func (s *strip) markLane(o *history.Overview, kind history.MarkKind, name string) lane {
	var columns [stripColumns + 1]struct {
		last  *history.Mark
		count int
	}
	for i := range o.Marks {
		m := &o.Marks[i]
		isOfPool := s.Pool == "" || m.Pool == "" || m.Pool == s.Pool
		isWithin := !m.Time.Before(s.Start) && !m.Time.After(s.End)
		if m.Kind == kind && isOfPool && isWithin {
			column := &columns[s.column(m.Time)]
			column.last = m
			column.count++
		}
	}
	l := lane{Kind: string(kind), Name: name}
	for _, column := range columns {
		if column.last == nil {
			continue
		}
		title := clock(column.last.Time) + ": " + column.last.Text
		if column.count > 1 {
			title += fmt.Sprintf(" (the last of %d here)", column.count)
		}
		l.Marks = append(l.Marks, stripMark{X: s.X(column.last.Time), Title: title, Link: s.link(sequence(column.last.Seq))})
	}
	return l
}

func (s *strip) blindLane(o *history.Overview) lane {
	l := lane{Kind: "blind", Name: "Unwatched"}
	lastColumn := -1
	for _, span := range o.Blind {
		until := cmp.Or(span.Until, s.End)
		isWithin := until.After(s.Start) && span.From.Before(s.End)
		if !isWithin || s.column(until) == lastColumn {
			continue
		}
		lastColumn = s.column(until)
		title := "from " + clock(span.From)
		if !span.Until.IsZero() {
			title += " until " + clock(span.Until)
		}
		from := latest(span.From, s.Start)
		middle := from.Add(min(until.Sub(from), s.End.Sub(from)) / 2)
		l.Marks = append(l.Marks, stripMark{X: s.X(from), Width: s.Width(from, until), Title: title + ": " + span.Reason, Link: s.link(fixedTime(middle))})
	}
	return l
}

func (s *strip) link(at string) string { return address(s.Path, "pool", s.Pool, "at", at) }

// share returns how far along the strip a time is, from 0 to 1.
func (s *strip) share(t time.Time) float64 {
	return min(max(float64(t.Sub(s.Start))/float64(s.End.Sub(s.Start)), 0), 1)
}

func (s *strip) column(t time.Time) int { return int(s.share(t) * stripColumns) }

// X returns the place of a time.
func (s *strip) X(t time.Time) string { return fmt.Sprintf("%.2f%%", 100*s.share(t)) }

// Width returns the distance between two times.
func (s *strip) Width(from, until time.Time) string {
	return fmt.Sprintf("%.2f%%", 100*max(s.share(until)-s.share(from), 0.002))
}

// Slider returns a time as a slider's value. That is rounded up, so that it is
// not before the event which has that time.
func (s *strip) Slider(t time.Time) int64 {
	return t.Add(time.Millisecond - time.Nanosecond).UnixMilli()
}

// ZoneOffset returns the seconds by which the daemon's clock is ahead of UTC.
func (s *strip) ZoneOffset() int {
	_, offset := s.To.Local().Zone()
	return offset
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
