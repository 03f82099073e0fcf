// Package pools tells the syncer what to do with each pool next. It puts the pure
// plan together with what needs a clock or a server: certificates, the search for
// a refused change, the pace of repairs and relaunches, the room in ZooKeeper, and
// moves between pools.
package pools

import (
	"context"
	"slices"
	gosync "sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/certs"
	"github.com/edgesync/edgesync/internal/controller/companions"
	"github.com/edgesync/edgesync/internal/controller/gate"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/sync"
)

// Config holds a Controller's parts and timing.
type Config struct {
	Journal *journal.Journal
	Gate    *gate.Gate
	EdgeLB  *edgelbclient.Client
	// Flush waits until the log has every Service whose node port is in use.
	Flush func(context.Context) error
	// Certs is nil without a secret store, and Companions if they are switched off.
	Certs      *certs.Keeper
	Companions *companions.Reconciler
	// Announced reports whether clients can know of a moving owner's new addresses.
	// It is nil if nothing announces them.
	Announced func(projector.Move) bool
	// OnLive is passed on to the syncer.
	OnLive   func(pool string, seq events.Seq, version *edgelbclient.Pool)
	Observer Observer

	Resync           time.Duration
	MinWriteInterval time.Duration
	// RelaunchTime is how long an instance may take to return from a relaunch. It
	// is 0 if the instances are not checked.
	RelaunchTime time.Duration
	// MinRelaunchInterval is the least time between two relaunches of a pool, or 0.
	MinRelaunchInterval time.Duration
	// MoveDrain is how long an old pool goes on serving an owner that has moved.
	MoveDrain time.Duration
	// SizeLimit is how many bytes ZooKeeper allows all pools, or 0.
	SizeLimit int64
	Log       zerolog.Logger
}

// Observer is told how the work on the pools goes.
type Observer interface {
	Attempted(pool string, took time.Duration, err error)
	BackedOff(pool string, pause time.Duration)
	// InStep says that a pool is as the log wanted it at that sequence.
	InStep(pool string, basis events.Seq)
}

// Controller is the [sync.Planner] of a journal, and runs its syncer. It is safe
// for concurrent use.
type Controller struct {
	config Config
	syncer *sync.Syncer
	mover  *mover
	// listing is nil until the pools have been listed.
	listing atomic.Pointer[listing]
	// onTrial has the pools whose last write was a trial. Only wake uses it.
	onTrial map[string]bool
	// waitingForRoom has the names of the pools in which a change waits for room.
	waitingForRoom gosync.Map
	// timesFreed counts the times that room may have been freed.
	timesFreed atomic.Int64
	denials    denials
}

// New returns a Controller that does nothing until Run.
func New(config Config) *Controller {
	c := &Controller{config: config, onTrial: map[string]bool{}}
	c.mover = newMover(&c.config)
	c.syncer = sync.New(sync.Config{
		Store:            config.Journal.Store,
		Client:           config.EdgeLB,
		Planner:          c,
		Permit:           func() sync.Permit { return config.Gate.State().Permit() },
		Resync:           config.Resync,
		MinWriteInterval: config.MinWriteInterval,
		Others:           c.others,
		OnAttempt:        c.attempted,
		OnBackOff:        config.Observer.BackedOff,
		OnLive:           config.OnLive,
		OnListed:         config.Gate.SetListed,
		Log:              config.Log,
	})
	config.Journal.Subscribe(c.wake)
	config.Gate.SubscribePermit(c.syncer.Refresh)
	return c
}

// Run keeps the pools in step until ctx ends, and then returns nil. It outlasts
// every failure but a damaged store.
func (c *Controller) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	var running gosync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() { c.mover.run(ctx) })
	if c.config.Certs != nil {
		running.Go(func() { c.config.Certs.Audit(ctx, c.config.Resync, c.syncer.Wake) })
	}
	return c.syncer.Run(ctx)
}

// Reset forgets all that was known of the pools and their secrets. Call it when
// another replica may have been writing them.
func (c *Controller) Reset() {
	if c.config.Certs != nil {
		c.config.Certs.Forget()
	}
	c.syncer.Reset()
}

func (c *Controller) attempted(pool string, took time.Duration, err error) {
	c.denials.attempted(err)
	c.config.Observer.Attempted(pool, took, err)
}

// wake has the pools planned that a batch bears on. What follows a trial also
// depends on the instances' verdict.
func (c *Controller) wake(batch []events.Event, changes projector.Changes) {
	c.syncer.Wake(changes.Pools...)
	for i := range batch {
		switch e := &batch[i]; {
		case e.Intent != nil && e.Intent.Probe:
			c.onTrial[e.Pool] = true
		case e.Intent != nil:
			delete(c.onTrial, e.Pool)
		case e.Rollout != nil && c.onTrial[e.Pool]:
			c.syncer.Wake(e.Pool)
		case e.Live != nil && len(e.Live.Holdings.Dropped) > 0:
			c.roomFreed()
		}
	}
}

// Pools implements [sync.Planner].
func (c *Controller) Pools(listed []*edgelbclient.Pool) []string {
	names := journal.Ask(c.config.Journal, (*projector.State).Pools)
	if listed == nil {
		return names
	}
	c.noteListing(listed)
	known := len(names)
	settings := journal.Ask(c.config.Journal, (*projector.State).Settings)
	if settings.Cluster == "" {
		return names // a daemon that only records has no entries anywhere
	}
	for _, live := range listed {
		if _, isKnown := slices.BinarySearch(names[:known], live.Name); !isKnown && plan.Concerns(settings, live) {
			names = append(names, live.Name)
		}
	}
	return names
}

// Recorded implements [sync.Planner].
func (c *Controller) Recorded(name string) sync.Recorded {
	return journal.Ask(c.config.Journal, func(s *projector.State) sync.Recorded {
		return sync.Recorded{Needed: s.Knows(name), Failing: s.Sync(name).Failing, Addresses: s.Addresses(name)}
	})
}

func (c *Controller) others(apiVersion string) sync.Others {
	return journal.Ask(c.config.Journal, func(s *projector.State) sync.Others {
		names := slices.DeleteFunc(s.OtherPools(), func(name string) bool { return s.OtherAPIVersion(name) != apiVersion })
		return sync.Others{Pools: names, Unread: s.Unread(apiVersion)}
	})
}

// Holdings implements [sync.Planner].
func (c *Controller) Holdings(name string, version *edgelbclient.Pool) events.Holdings {
	return journal.Ask(c.config.Journal, func(s *projector.State) events.Holdings {
		holdings, secrets := plan.Holdings(model.NamesFor(s.Settings()), version, s.UIDs)
		return s.HoldingsChange(name, holdings, secrets)
	})
}

// ForPool implements [sync.Planner].
func (c *Controller) ForPool(name string) sync.PoolPlanner {
	pace := relaunches{interval: c.config.MinRelaunchInterval, checked: c.config.RelaunchTime > 0}
	return &pool{Controller: c, name: name, relaunches: pace}
}
