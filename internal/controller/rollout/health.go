package rollout

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/system/wait"
)

const (
	// surveyPause is the time between two surveys of a pool, unless the grace is
	// shorter. It grows so that they read at most statsRate bytes a second.
	surveyPause = 10 * time.Second
	statsRate   = 256 << 10
	// recheckTime is enough for HAProxy to check each server once. Until then it
	// shows the results from before a reload, which may be of another check.
	recheckTime = 3 * time.Second
)

// target is what the checks of a pool's rollout have learnt for its surveys. Its
// maps and slices are never modified.
type target struct {
	// addrs are the instances that answered.
	addrs []netip.AddrPort
	// watched has the live version's backends that are meant to have a server. It
	// is nil before the first check.
	watched map[string]bool
	// custom has those of them that have a check of their own.
	custom map[string]customCheck
	// canaries are those in the watched backends.
	canaries []canary
}

// customCheck is a backend's health check, the first version that had it, and
// when instances were first seen to run that.
type customCheck struct {
	text    string
	version events.Seq
	loaded  time.Time
}

func (c *Checker) targetOf(pool string) target {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.targets[pool]
}

// updateTarget keeps what a check has learnt for the pool's surveys.
func (p *pool) updateTarget(s sample, v verdict) {
	before, live := p.targetOf(p.name), p.versions.live()
	t := target{addrs: before.addrs, watched: map[string]bool{}, custom: map[string]customCheck{}}
	for _, b := range live.sketch.backends {
		if !b.enabled {
			continue
		}
		t.watched[b.name] = true
		if c, found := canaryIn(b); found {
			t.canaries = append(t.canaries, c)
		}
		if b.check == "" {
			continue
		}
		check := before.custom[b.name]
		if check.text != b.check {
			check = customCheck{text: b.check, version: live.seq}
		}
		if check.loaded.IsZero() && v.Running > 0 && v.Version >= check.version {
			check.loaded = time.Now()
		}
		t.custom[b.name] = check
	}
	if s.failure == "" || s.unlisted {
		t.addrs = nil
		for _, a := range s.instances {
			if a.failure == "" {
				t.addrs = append(t.addrs, a.addr)
			}
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.targets[p.name] = t
}

// watchHealth logs which of a pool's backends have no healthy server, until ctx ends.
func (c *Checker) watchHealth(ctx context.Context, pool string) {
	d := damper{grace: c.config.Grace, trends: map[string]*trend{}}
	shortest := min(surveyPause, max(c.config.Grace*2/3, firstPause))
	for pause := shortest; wait.Sleep(ctx, pause) == nil; {
		t := c.targetOf(pool)
		s := c.asker.survey(ctx, t.addrs, t.watched)
		pause = max(shortest, time.Duration(s.size)*time.Second/statsRate)

		troubled := journal.Ask(c.config.Journal, func(s *projector.State) []events.BackendHealth { return s.Troubled(pool) })
		if t.watched == nil { // no check has been made since the start
			t.watched = map[string]bool{}
			for _, h := range troubled {
				t.watched[h.Backend] = true
			}
		}
		changes := d.changes(time.Now(), t.watched, s, troubled)
		if len(changes) == 0 || ctx.Err() != nil {
			continue
		}
		c.nameOwners(changes)
		if _, err := c.config.Journal.Append(nil, events.Event{Type: events.HealthChanged, Pool: pool, Health: changes}); err != nil {
			c.config.Log.Error().Err(err).Str("pool", pool).Msg("cannot record the health of backends")
		}
	}
}

func (c *Checker) nameOwners(backends []events.BackendHealth) {
	names := model.NamesFor(journal.Ask(c.config.Journal, (*projector.State).Settings))
	for i := range backends {
		h := &backends[i]
		h.Owner, h.Service, _ = names.BackendOwner(h.Backend)
	}
}

// Servers is what a pool's instances say of its backends right now.
type Servers struct {
	// Known is false if no instance has told. NoStats then says that waiting will
	// not help, since they answer with something else.
	Known, NoStats bool
	// Lacking are the backends without a server that has passed its check. The
	// State is unknown for those that are still being checked.
	Lacking []events.BackendHealth
}

// Servers asks a pool's instances, with no damping.
func (c *Checker) Servers(ctx context.Context, pool string) Servers {
	t := c.targetOf(pool)
	asked := time.Now()
	watched := maps.Clone(t.watched)
	for _, canary := range t.canaries {
		if canary.servers != "" {
			watched[canary.servers] = true
		}
	}
	s := c.asker.survey(ctx, t.addrs, watched)
	nothingToTell := t.watched != nil && len(t.watched) == 0
	found := Servers{Known: len(s.backends) > 0 || nothingToTell, NoStats: s.noStats}
	judge := func(name string, h health, check customCheck) {
		rechecked := !check.loaded.IsZero() && asked.Sub(check.loaded) >= recheckTime
		switch {
		case h == down:
			found.Lacking = append(found.Lacking, events.BackendHealth{Backend: name, State: events.Unhealthy})
		case h != up, check.text != "" && !rechecked:
			found.Lacking = append(found.Lacking, events.BackendHealth{Backend: name, State: events.HealthUnknown})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.watched)) {
		judge(name, s.backends[name], t.custom[name])
	}
	for _, canary := range t.canaries {
		// A template may name servers in its own way.
		if h := s.backends[canary.servers]; h != unreported && !t.watched[canary.ownBackend()] {
			judge(canary.ownBackend(), h, t.custom[canary.weighted])
		}
	}
	c.nameOwners(found.Lacking)
	for _, canary := range t.canaries {
		canary.claim(found.Lacking)
	}
	return found
}
