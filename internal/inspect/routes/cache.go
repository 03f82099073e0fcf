package routes

import (
	"context"
	"maps"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/inspect/moment"
)

// Cache lists the routes at one moment after another, all of one log. Going through a
// version's requests is most of the work, so it keeps those of each pool's last
// answer. The zero value is ready, and is not safe for concurrent use.
type Cache struct {
	cases map[caseKey][]routing.Case
	// used has the keys of the answer that is being made.
	used map[caseKey]bool
}

// caseKey names a frontend in a version of a pool.
type caseKey struct {
	pool     string
	version  events.Seq
	frontend int
}

// Reachable is the function of that name for a moment that is at hand. asked is as
// for [moment.Moment.Blind], whose warning it leaves to the caller.
func (c *Cache) Reachable(ctx context.Context, m *moment.Moment, asked time.Time, pool string) (*Report, error) {
	if c.cases == nil {
		c.cases = map[caseKey][]routing.Case{}
	}
	c.used = map[caseKey]bool{}
	l := newLister(true)
	l.cache = c
	w := l.walker(pool)
	w.start = asked
	if err := w.Step(m, nil); err != nil {
		return nil, err
	}
	if err := w.end(ctx, m, asked); err != nil {
		return nil, err
	}
	maps.DeleteFunc(c.cases, func(key caseKey, _ []routing.Case) bool {
		wasAsked := pool == "" || key.pool == pool
		return wasAsked && !c.used[key]
	})
	return l.finish(w.unread), nil
}

// cases returns those of a frontend for some hosts, where "" is all. A lister with a
// cache is always asked for all.
func (l *lister) cases(key caseKey, t *routing.Table, hosts []string) (cases []routing.Case) {
	if l.cache != nil {
		l.cache.used[key] = true
		if known := l.cache.cases[key]; known != nil {
			return known
		}
	}
	for _, host := range hosts {
		if host == "" || t.Frontend.Protocol != edgelbclient.TCP {
			cases = append(cases, l.matcher.Cases(t, routing.Scope{Host: host})...)
		}
	}
	if l.cache != nil {
		l.cache.cases[key] = cases
	}
	return cases
}
