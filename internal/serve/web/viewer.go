package web

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/inspect/routes"
	"github.com/edgesync/edgesync/store"
)

const (
	// cacheLife is how long the cache keeps a fold that nobody looks at.
	cacheLife = 2 * time.Minute
	// maxAdvance is the most events that are folded onto a moment at hand. Past
	// that, a snapshot is quicker.
	maxAdvance = 5000
)

// viewer builds views, one at a time, so that readers can never take more than
// one core from the syncing.
type viewer struct {
	log *store.Reader
	// lock is full while a view is built. A wait for it can be cancelled.
	lock chan struct{}
	// evict empties the cache once it has been idle.
	evict *time.Timer
	cache
}

// cache is what the next request is likely to need again.
type cache struct {
	moment     *moment.Moment
	diff       *poolDiff
	routeCache routes.Cache
	reachable  *reachable
	comparison *comparison
	filter     history.Filter
	follower   *history.Follower
	index      *history.Index
	overview   *history.Overview
}

func newViewer(log *store.Reader) *viewer {
	vw := &viewer{log: log, lock: make(chan struct{}, 1)}
	vw.evict = time.AfterFunc(math.MaxInt64, func() {
		vw.lock <- struct{}{}
		vw.cache = cache{}
		<-vw.lock
	})
	return vw
}

// work runs a job under the lock, within workLimit.
func (vw *viewer) work(r *http.Request, job func(*request) error) error {
	ctx, cancel := context.WithTimeout(r.Context(), workLimit)
	defer cancel()
	select {
	case vw.lock <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() {
		vw.evict.Reset(cacheLife)
		<-vw.lock
	}()
	values := r.URL.Query()
	if object := r.PathValue("object"); object != "" {
		values.Set("object", object)
	}
	return job(&request{ctx: ctx, path: cmp.Or(r.URL.EscapedPath()[1:], "./"), Values: values})
}

// at returns the moment of the parameter "at", or the present, and the instant
// that was asked for. It adds what there is to say of it to the view.
func (vw *viewer) at(r *request, v *view) (*moment.Moment, time.Time, error) {
	head, err := vw.log.Head()
	point := moment.Point{Seq: head.Seq, Time: time.Now()}
	if text := strings.TrimSpace(r.Get("at")); err == nil && text != "" {
		point, err = moment.Resolve(vw.log, text, time.Now())
	}
	if err != nil {
		return nil, point.Time, err
	}

	near := vw.moment != nil && vw.moment.Seq <= point.Seq && point.Seq-vw.moment.Seq <= maxAdvance
	if !near || vw.moment.Advance(point.Seq) != nil {
		if vw.moment, err = moment.At(vw.log, point.Seq); err != nil {
			return nil, point.Time, err
		}
	}
	v.Notes = pageOf(point.Notes, 1, len(point.Notes)) // the banner says as much as the first
	v.Past = pastOf(r, vw.moment, point.Time)
	warning, err := vw.moment.Blind(point.Time)
	if warning != "" {
		v.Warnings = append(v.Warnings, warning)
	}
	return vw.moment, point.Time, err
}
