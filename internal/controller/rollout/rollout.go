// Package rollout finds out whether a pool's instances run its live revision,
// and which of its backends have no healthy server.
//
// Edge-LB takes documents that HAProxy then refuses, and no route of its API
// tells. So the config that Edge-LB has rendered is compared with the one that
// each instance shows on its stats port. A wrong "tainted" takes a healthy change
// away, so every doubt gives a verdict on which nothing acts.
package rollout

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/gate"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/system/wait"
)

// Config holds a Checker's parts and timing.
type Config struct {
	Journal *journal.Journal
	EdgeLB  *edgelbclient.Client
	Gate    *gate.Gate
	// Grace, which is positive, is how long an instance may take to reload.
	Grace time.Duration
	// Resync is the time between two checks of a pool that has its verdict.
	Resync time.Duration
	// Instances, if set, is asked in place of the network.
	Instances http.RoundTripper
	Log       zerolog.Logger
}

// Checker records what the instances do with each revision. Its methods are safe
// for concurrent use.
type Checker struct {
	config Config
	asker  *asker
	reads  slots

	mu sync.Mutex
	// pools has a way to wake each pool's goroutine.
	pools map[string]chan struct{}
	// spawn is nil unless Run is running.
	spawn func(name string, wake chan struct{})
	// offers has each pool's last version, until a check takes it.
	offers  map[string]offer
	targets map[string]target
}

// New returns a Checker that does nothing until Run.
func New(config Config) *Checker {
	asker := newAsker()
	if config.Instances != nil {
		asker.transport = config.Instances
	}
	c := &Checker{config: config, asker: asker, reads: make(slots, concurrentReads), pools: map[string]chan struct{}{}, offers: map[string]offer{}}
	c.targets = map[string]target{}
	config.Gate.Subscribe(c.wakeAll)
	config.Journal.Subscribe(func(batch []events.Event, _ projector.Changes) {
		for i := range batch {
			if batch[i].Live != nil && batch[i].Type != events.PoolRecorded {
				c.wake(batch[i].Pool)
			}
		}
	})
	return c
}

// Offer hands over the live version that an event has recorded, which is nil for
// an absent pool. That spares the checker its reading from the log.
func (c *Checker) Offer(pool string, seq events.Seq, version *edgelbclient.Pool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.offers[pool] = offer{seq, version}
	if version == nil {
		delete(c.offers, pool)
	}
}

func (c *Checker) takeOffer(pool string) offer {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer delete(c.offers, pool)
	return c.offers[pool]
}

// wake says that a pool has a new version. It never blocks.
func (c *Checker) wake(pool string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pools[pool] == nil && c.spawn != nil {
		c.pools[pool] = make(chan struct{}, 1)
		c.spawn(pool, c.pools[pool])
	}
	wait.Signal(c.pools[pool])
}

// wakeAll has every pool checked.
func (c *Checker) wakeAll() {
	for _, name := range journal.Ask(c.config.Journal, (*projector.State).Pools) {
		c.wake(name)
	}
}

// Run checks pools until ctx ends. Call it once.
func (c *Checker) Run(ctx context.Context) error {
	var running sync.WaitGroup
	c.mu.Lock()
	c.spawn = func(name string, wake chan struct{}) {
		p := &pool{Checker: c, name: name, log: c.config.Log.With().Str("pool", name).Logger(), judge: judge{grace: c.config.Grace}}
		watching, retire := context.WithCancel(ctx)
		running.Go(func() { c.watchHealth(watching, name) })
		running.Go(func() {
			defer retire()
			p.run(ctx, wake)
		})
	}
	c.mu.Unlock()
	c.wakeAll()
	<-ctx.Done()

	c.mu.Lock()
	c.spawn = nil
	c.mu.Unlock()
	running.Wait()
	return nil
}

// pool is the checking of one pool.
type pool struct {
	*Checker
	name     string
	log      zerolog.Logger
	versions versions
	judge    judge
	// listed are the instances that Edge-LB last knew of.
	listed []netip.AddrPort
}

// pace is how soon a pool is checked again.
type pace int

const (
	// soon is for a verdict that is still to come.
	soon pace = iota
	// later is for trouble, which may pass without a new version.
	later
	atResync
	never
)

const (
	firstPause   = 200 * time.Millisecond
	longestPause = 3 * time.Second
)

func (p *pool) run(ctx context.Context, wake chan struct{}) {
	longest := min(longestPause, max(p.config.Grace/4, firstPause))
	pause := firstPause
	due := time.Now().Add(firstPause)
	for {
		select {
		case <-ctx.Done():
			return
		case <-wake:
			// Only ever sooner, or a stream of writes would put the check off.
			pause = firstPause
			if time.Until(due) > pause {
				due = time.Now().Add(pause)
			}
			continue
		case <-time.After(time.Until(due)):
		}

		switch p.check(ctx) {
		case soon:
			pause = min(pause*3/2, longest)
		case later:
			pause = min(pause*2, max(p.config.Resync, longest))
		case atResync:
			pause = p.config.Resync
		case never:
			if p.retire(wake) {
				return
			}
		}
		due = time.Now().Add(pause)
	}
}

func (p *pool) retire(wake chan struct{}) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(wake) > 0 {
		return false
	}
	delete(p.pools, p.name)
	return true
}

func (p *pool) sync() projector.Sync {
	return journal.Ask(p.config.Journal, func(s *projector.State) projector.Sync { return s.Sync(p.name) })
}

func (p *pool) check(ctx context.Context) pace {
	if !p.sync().Exists {
		p.versions = nil
		p.listed = nil
		p.mu.Lock()
		delete(p.targets, p.name)
		p.mu.Unlock()
		p.judge = judge{grace: p.config.Grace}
		return never
	}
	if !p.config.Gate.State().Current() {
		p.judge.forgetDurations()
		p.judge.relaunch.since = time.Time{}
		return atResync
	}
	s := p.sample(ctx)

	// The log is read second, so that it has the versions which the sample shows.
	sync := p.sync()
	if ctx.Err() != nil || !sync.Exists || !p.config.Gate.State().Current() {
		return soon
	}
	var err error
	if p.versions, err = p.versions.follow(p.config.Journal.Reader, p.name, sync, p.takeOffer(p.name)); err != nil {
		p.log.Warn().Err(err).Msg("cannot check the rollout")
		return later
	}
	v := p.judge.judge(time.Now(), sync, p.versions, s)
	p.updateTarget(s, v)
	relaunching := p.judge.relaunch.from != nil
	mayBeDown := s.unlisted && relaunching
	switch recorded := p.record(v.Rollout, sync); {
	case s.failure != "" && !mayBeDown:
		return later
	case !v.final || !recorded:
		return soon
	case v.State == events.InSync && !relaunching:
		return atResync
	}
	return later
}

func (p *pool) sample(ctx context.Context) (s sample) {
	var metadata *edgelbclient.Metadata
	p.reads.with(ctx, func() {
		ctx, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		var text string
		var err error
		if metadata, err = p.config.EdgeLB.Metadata(ctx, p.name); err != nil {
			s.failure = "Edge-LB does not say where the pool's instances are"
			if !errors.Is(err, edgelbclient.ErrNotReady) {
				p.log.Debug().Err(err).Msg("no addresses of the pool's instances")
				return
			}
			if p.listed == nil && p.sync().Good == 0 {
				return // the pool is still starting
			}
		}
		if text, err = p.config.EdgeLB.LBConfig(ctx, p.name); err != nil || !isConfig(text) {
			// The error is left out, as it can quote the answer.
			s.failure = cmp.Or(s.failure, "Edge-LB does not show the pool's HAProxy config")
			return
		}
		s.unlisted = s.failure != ""
		s.rendered = newConfig(text)
	})
	if s.failure == "" && metadata != nil {
		p.listed = statsAddresses(metadata)
	}
	if s.failure == "" || s.unlisted {
		s.instances = p.asker.askAll(ctx, p.listed)
	}
	return s
}

// record reports whether the log has the verdict.
func (p *pool) record(r events.Rollout, sync projector.Sync) bool {
	if r.State == "" {
		return false
	}
	if r != sync.Rollout {
		if r.State == events.Tainted {
			// A write would overtake it, and nothing would be backed out.
			if now := p.sync(); now.OpenIntent != 0 || now.Rollout.Version != r.Version {
				return false
			}
		}
		if _, err := p.config.Journal.Append(nil, events.Event{Type: events.RolloutChecked, Pool: p.name, Rollout: &r}); err != nil {
			p.log.Error().Err(err).Msg("cannot record a rollout")
			return false
		}
		level := zerolog.WarnLevel
		if r.State == events.InSync {
			level = zerolog.InfoLevel
		}
		p.log.WithLevel(level).Str("revision", r.Revision).Str("state", string(r.State)).Str("reason", r.Reason).Msg("rollout checked")
	}
	if r.State == events.Tainted {
		p.judge.refused = r.Version
	}
	return true
}
