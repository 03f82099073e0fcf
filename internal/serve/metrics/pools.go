package metrics

import (
	"cmp"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
)

// pool is what has happened to a pool since the daemon started.
type pool struct {
	counters
	backlog backlog
	// members counts the owners that belong in it.
	members map[events.Kind]int
	// intent is that of the write which is not settled yet, or nil.
	intent *events.Intent
	// drifted says that someone else has changed it since it was last in step.
	drifted bool
}

type counters struct {
	succeeded, failed            float64
	applied, refused, notApplied float64
	observed, repairs            float64
	lastAttempt                  time.Time
	backOff                      time.Duration
}

func (t *counters) attempts() float64 { return t.succeeded + t.failed }

func (m *Metrics) pool(name string) *pool {
	if m.pools[name] == nil {
		m.pools[name] = &pool{members: map[events.Kind]int{}}
	}
	return m.pools[name]
}

func (m *Metrics) forgetIfGone(s *projector.State, name string) {
	if !s.Knows(name) {
		delete(m.pools, name)
	}
}

// withPool calls f unless the pool has gone.
func (m *Metrics) withPool(name string, f func(*pool)) {
	m.read(func(s *projector.State) {
		if s.Knows(name) {
			f(m.pool(name))
		}
	})
}

// Attempted counts an attempt on a pool, which is a sync of each of its owners.
func (m *Metrics) Attempted(name string, took time.Duration, err error) {
	m.withPool(name, func(p *pool) {
		p.lastAttempt = time.Now()
		if err != nil {
			p.failed++
		} else {
			p.succeeded++
		}
		for kind, n := range p.members {
			if n > 0 {
				m.duration.WithLabelValues(controller(kind)).Observe(took.Seconds())
			}
		}
	})
}

// BackedOff sets the pause before a pool's next attempt, 0 for none.
func (m *Metrics) BackedOff(name string, pause time.Duration) {
	m.withPool(name, func(p *pool) { p.backOff = pause })
}

// InStep says that the desired state at basis needs no write to a pool.
func (m *Metrics) InStep(name string, basis events.Seq) {
	m.withPool(name, func(p *pool) {
		p.backlog.advance(basis)
		p.drifted = false
	})
}

func (p *pool) record(e *events.Event, latency *prometheus.HistogramVec) {
	reached := func(stage events.RolloutState, waits []time.Time) {
		for _, since := range waits {
			latency.WithLabelValues(string(stage)).Observe(time.Since(since).Seconds())
		}
	}
	switch e.Type {
	case events.PoolObserved:
		p.observed++
		p.drifted = true
	case events.WriteIntended:
		p.intent = &events.Intent{Basis: e.Intent.Basis, Causes: e.Intent.Causes, Probe: e.Intent.Probe} // without its document
	case events.WriteSettled:
		intent := p.intent // nil if an earlier run left it open
		p.intent = nil
		switch e.Outcome.Result {
		case events.Refused:
			p.refused++
		case events.NotApplied:
			p.notApplied++
		case events.Applied:
			p.applied++
			if intent != nil {
				p.repairs += number(p.drifted && !p.backlog.explains(intent))
				p.drifted = false
				reached(events.Published, p.backlog.publish(intent, e.Seq))
			}
		}
	case events.RolloutChecked:
		if e.Rollout.State == events.InSync {
			reached(events.InSync, p.backlog.confirm(e.Rollout.Version))
		}
	}
}

// poolView is a pool at one scrape.
type poolView struct {
	name string
	counters
	sync      projector.Sync
	lag       time.Duration
	pinned    bool
	tainted   int
	leftovers map[projector.Fate]float64
	problems  map[string]int
}

// priority is high for a pool that an alert is likely to be about.
func (v *poolView) priority() float64 {
	rolledOut := v.sync.Rollout.State == events.InSync
	behind := v.sync.Failing != "" || v.lag > time.Minute
	needsAttention := v.pinned || v.tainted+len(v.leftovers)+len(v.problems) > 0
	return 4*number(behind) + 2*number(needsAttention) + number(!rolledOut)
}

func (c collector) collectPools(out sink, tainted map[string]int) {
	var views []*poolView
	for _, name := range journal.Ask(c.config.Journal, (*projector.State).Pools) {
		c.read(func(s *projector.State) {
			if !s.Knows(name) {
				return
			}
			p := c.pool(name)
			v := &poolView{
				name: name, counters: p.counters, sync: s.Sync(name), lag: p.backlog.lag(time.Now()), pinned: len(s.Pins(name)) > 0,
				tainted: tainted[name], leftovers: map[projector.Fate]float64{}, problems: s.PoolReasons(name),
			}
			for _, l := range s.Leftovers(name) {
				v.leftovers[l.Fate]++
			}
			views = append(views, v)
		})
	}
	slices.SortStableFunc(views, func(a, b *poolView) int { return cmp.Compare(b.priority(), a.priority()) })
	for _, v := range first(out, "pools", views) {
		v.collect(out)
	}
}

func (v *poolView) collect(out sink) {
	out.put(poolSyncs, v.succeeded, v.name, "success")
	out.put(poolSyncs, v.failed, v.name, "error")
	out.put(poolWrites, v.applied, v.name, string(events.Applied))
	out.put(poolWrites, v.refused, v.name, string(events.Refused))
	out.put(poolWrites, v.notApplied, v.name, string(events.NotApplied))
	out.put(poolFailing, number(v.sync.Failing != ""), v.name)
	out.put(poolLag, v.lag.Seconds(), v.name)
	out.put(poolBackOff, v.backOff.Seconds(), v.name)
	out.put(poolObserved, v.observed, v.name)
	out.put(poolRepairs, v.repairs, v.name)
	out.put(poolPinned, number(v.pinned), v.name)
	out.put(poolTainted, float64(v.tainted), v.name)
	out.put(poolHeld, v.leftovers[projector.Held], v.name)
	out.put(poolOrphans, v.leftovers[projector.Orphaned], v.name)
	out.put(poolRetained, v.leftovers[projector.Retained], v.name)
	for reason, n := range v.problems {
		out.put(poolProblems, float64(n), v.name, reason)
	}
	if v.sync.Exists {
		for _, state := range []events.RolloutState{events.Published, events.InSync, events.Partial, events.Unreachable, events.Tainted} {
			out.put(revisionState, number(v.sync.Rollout.State == state), v.name, string(state))
		}
		out.put(publishedAt, float64(v.sync.PublishedAt.Unix()), v.name)
	}
}
