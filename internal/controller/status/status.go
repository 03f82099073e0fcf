// Package status writes back to Kubernetes what edgesync has to say about an
// object: its addresses and conditions, in its status; its problems and
// progress, as Events; and the finalizer that makes its deletion wait.
package status

import (
	"context"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/companions"
	"github.com/edgesync/edgesync/internal/controller/gate"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/source/kube"
	"github.com/edgesync/edgesync/internal/source/watch"
	"github.com/edgesync/edgesync/internal/system/wait"
)

// Config holds a Controller's parts.
type Config struct {
	Journal *journal.Journal
	Gate    *gate.Gate
	Cluster *kube.Client
	Watch   *watch.Cluster
	// Companions is nil if they are switched off.
	Companions *companions.Reconciler
	Scope      events.Scope
	// Finalizers says whether to add the finalizer. It is removed either way.
	Finalizers bool
	// Identity names this process in Events.
	Identity string
	Resync   time.Duration
	Log      zerolog.Logger
}

// Controller works out what each object should show, and has it written.
type Controller struct {
	config   Config
	reporter *Reporter
}

// New returns a Controller that collects work until Run does it. Run also frees
// its queues, so it must be called, once.
func New(config Config) *Controller {
	c := &Controller{config: config}
	c.reporter = newReporter(config.Cluster, config.Watch, reporterConfig{
		Status:     c.status,
		Finalizers: config.Finalizers,
		Component:  "edgesync",
		Host:       config.Identity,
		Class:      config.Scope.IngressClass,
		Log:        config.Log,
	})
	config.Journal.Subscribe(func(_ []events.Event, changes projector.Changes) {
		if len(changes.Owners) > 0 {
			c.reporter.Enqueue(changes.Owners...)
		}
	})
	config.Gate.Subscribe(c.reportAll)
	if config.Companions != nil {
		config.Companions.OnProblems(c.reporter.Enqueue)
	}
	return c
}

// Run reports until ctx ends, and then returns nil.
func (c *Controller) Run(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() {
		for wait.Sleep(ctx, c.config.Resync) == nil {
			c.resync()
		}
	})
	return c.reporter.Run(ctx)
}

// status returns what an object should show, or false if it may not be written.
func (c *Controller) status(ref events.Ref) (status model.Status, ok bool) {
	open := c.config.Gate.State()
	if !open.MayWrite() || !model.InScope(c.config.Scope, ref.Namespace) {
		return status, false
	}
	captured := c.capturedAddresses(ref)
	c.config.Journal.Read(func(s *projector.State) {
		status, _ = s.StatusAt(ref, time.Now())
		status.Owned = s.Owns(ref)
		if len(captured) > 0 {
			status.Problems = append(status.Problems, s.CapturedPorts(ref, captured)...)
		}
	})
	// Finalizers and conditions are left to the daemon for the default class, and
	// it is PoolsListed that lets them be touched.
	status.PoolsListed = open.Listed && c.config.Scope.IngressClass == ""
	if c.config.Companions != nil {
		status.Problems = append(status.Problems, c.config.Companions.Problems(ref)...)
	}
	if !open.Listed {
		// Problems are worth telling while Edge-LB is down. But the object may be
		// in a pool that the log has not read yet.
		status.Write = model.LeaveAddresses
	}
	return status, true
}

// capturedAddresses returns those in a Service's status if the cluster has no
// ipMode, so that kube-proxy takes them for the Service's own.
func (c *Controller) capturedAddresses(ref events.Ref) []model.Address {
	if seen, _ := c.config.Watch.Status(ref); seen.NoIPMode {
		return seen.Addresses
	}
	return nil
}

// reportAll has every object looked at again, and the Events that another
// process may have left.
func (c *Controller) reportAll() {
	c.reporter.Enqueue(journal.Ask(c.config.Journal, (*projector.State).AllOwners)...)
	c.reporter.EnqueueMarked()
	if c.config.Gate.State().MayAct() {
		c.reporter.Sweep()
	}
}

// resync has those objects looked at again that can change while their own pool
// does not: certificates age, and another pool can open a port that a Service
// captures.
func (c *Controller) resync() {
	for ref := range journal.Ask(c.config.Journal, (*projector.State).Certificates) {
		c.reporter.Enqueue(ref)
	}
	for _, ref := range journal.Ask(c.config.Journal, (*projector.State).AllOwners) {
		if len(c.capturedAddresses(ref)) > 0 {
			c.reporter.Enqueue(ref)
		}
	}
}

// Announced reports whether clients can know of a moving owner's new addresses.
func (c *Controller) Announced(move projector.Move) bool {
	obj := journal.Ask(c.config.Journal, func(s *projector.State) *events.Object { return s.Object(move.Owner) })
	if obj != nil && obj.Service != nil && !obj.Service.Ours() {
		// Its status cannot hold them, so its address book does.
		return c.config.Companions != nil && c.config.Companions.Published(move.Owner)
	}
	return c.reporter.Carries(move.Owner, move.Addresses)
}
