package web

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/store"
)

const (
	// idleLife is how long the desk keeps a fold that nobody looks at.
	idleLife = 2 * time.Minute
	// maxAdvance is the most events that are folded onto a moment at hand. Past
	// that, a snapshot is quicker.
	maxAdvance = 5000
)

// desk is where views are made, one at a time, so that readers can never take
// more than one core from the syncing.
type desk struct {
	log *store.Reader
	// turn is full while someone works.
	turn  chan struct{}
	sweep *time.Timer
	kept
}

// kept is what the next request is likely to need again.
type kept struct {
	m        *moment.Moment
	step     *step
	filter   history.Filter
	follower *history.Follower
}

func newDesk(log *store.Reader) *desk {
	d := &desk{log: log, turn: make(chan struct{}, 1)}
	d.sweep = time.AfterFunc(math.MaxInt64, func() {
		d.turn <- struct{}{}
		d.kept = kept{}
		<-d.turn
	})
	return d
}

// request is what a view needs of an HTTP request.
type request struct {
	ctx context.Context
	url.Values
}

func (d *desk) work(r *http.Request, job func(*request) error) error {
	ctx, cancel := context.WithTimeout(r.Context(), workLimit)
	defer cancel()
	select {
	case d.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() {
		d.sweep.Reset(idleLife)
		<-d.turn
	}()
	return job(&request{ctx, r.URL.Query()})
}

// number returns a parameter that counts something, or 0 if it is absent.
func (r *request) number(name string) (uint64, error) {
	if r.Get(name) == "" {
		return 0, nil
	}
	n, err := strconv.ParseUint(r.Get(name), 10, 48)
	if err != nil {
		return 0, refusal{http.StatusBadRequest, fmt.Sprintf("%s is %q; it must be a number", name, r.Get(name))}
	}
	return n, nil
}

// link returns a view's relative URL with the request's parameters, less or plus
// the given pairs of name and value.
func (r *request) link(path string, pairs ...string) string {
	values := url.Values{}
	for name := range r.Values {
		if r.Get(name) != "" {
			values.Set(name, r.Get(name))
		}
	}
	for i := 0; i < len(pairs); i += 2 {
		values.Del(pairs[i])
		if pairs[i+1] != "" {
			values.Set(pairs[i], pairs[i+1])
		}
	}
	return strings.TrimSuffix(path+"?"+values.Encode(), "?")
}

// at returns the moment of the parameter "at", or the present, and the instant
// that was asked for. It adds what there is to say of it to the view.
func (d *desk) at(r *request, v *view) (*moment.Moment, time.Time, error) {
	head, err := d.log.Head()
	point := moment.Point{Seq: head.Seq, Time: time.Now()}
	if text := strings.TrimSpace(r.Get("at")); err == nil && text != "" {
		point, err = moment.Resolve(d.log, text, time.Now())
	}
	if err != nil {
		return nil, point.Time, err
	}

	if m := d.m; m == nil || m.Seq > point.Seq || point.Seq-m.Seq > maxAdvance || m.Advance(point.Seq) != nil {
		if d.m, err = moment.At(d.log, point.Seq); err != nil {
			return nil, point.Time, err
		}
	}
	v.Notes = point.Notes
	warning, err := d.m.Blind(point.Time)
	if warning != "" {
		v.Warnings = append(v.Warnings, warning)
	}
	return d.m, point.Time, err
}

// pager is one page of a long list.
type pager struct {
	First, Last, Total int
	Previous, Next     string
}

// skip returns how many items come before the page that is asked for.
func (r *request) skip(size int) (int, error) {
	n, err := r.number("page")
	return int(min(max(n, 1), math.MaxInt32/uint64(size))-1) * size, err
}

func (r *request) pager(path string, skip, size, total int) pager {
	p := pager{First: min(skip+1, total), Last: min(skip+size, total), Total: total}
	if skip > 0 {
		p.Previous = r.link(path, "page", strconv.Itoa(min(skip/size, (total+size-1)/size)))
	}
	if p.Last < total {
		p.Next = r.link(path, "page", strconv.Itoa(skip/size+2))
	}
	return p
}

func pageOf[T any](items []T, skip, size int) []T {
	return items[min(skip, len(items)):min(skip+size, len(items))]
}

func sequence(seq events.Seq) string { return strconv.FormatUint(uint64(seq), 10) }
