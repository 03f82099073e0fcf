// Package daemon wires edgesync's parts together, and starts and stops them.
package daemon

import (
	"context"
	"errors"
	gosync "sync"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/backstage/synchooks"
	"github.com/edgesync/edgesync/internal/controller/admin"
	"github.com/edgesync/edgesync/internal/controller/certs"
	"github.com/edgesync/edgesync/internal/controller/companions"
	"github.com/edgesync/edgesync/internal/controller/pools"
	"github.com/edgesync/edgesync/internal/controller/probe"
	"github.com/edgesync/edgesync/internal/controller/replica"
	"github.com/edgesync/edgesync/internal/controller/rollout"
	"github.com/edgesync/edgesync/internal/controller/status"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/serve/metrics"
	"github.com/edgesync/edgesync/internal/source/kube"
	"github.com/edgesync/edgesync/store"
	"github.com/edgesync/edgesync/sync"
)

type daemon struct {
	options Options
	harness Harness
	log     zerolog.Logger
	// fail stops the daemon with an error.
	fail context.CancelCauseFunc
	// bindError is why the cluster has not been identified yet.
	bindError atomic.Pointer[error]
	// poolsRoom is nil until the pools have been listed.
	poolsRoom      atomic.Pointer[admin.PoolsSize]
	unrecordedView unrecordedView
	ages           ages
	// holding is locked while a hold is recorded.
	holding gosync.Mutex

	journal *journal.Journal
	gate    *writeGate
	metrics *metrics.Metrics
	source  source
	planner *pools.Planner
	syncer  *sync.Syncer
	mover   *mover
	board   *replica.Decisions
	prober  *probe.Prober
	checker *rollout.Checker
	// keeper is nil without a secret store.
	keeper *certs.Keeper
	// companions is nil if they are switched off.
	companions *companions.Reconciler
	// replica is nil if there is no election.
	replica *member
	// These are nil for a folder of manifests.
	cluster  *kube.Client
	reporter *status.Reporter
}

// errStopped is the cause of a stop that was asked for.
var errStopped = errors.New("stopped")

// Run runs a daemon until ctx ends, and then returns nil. It returns an error
// only for what trying again cannot mend.
func Run(ctx context.Context, options Options, log zerolog.Logger) error {
	return RunIn(ctx, Harness{}, options, log)
}

// RunIn is [Run] in a harness.
func RunIn(ctx context.Context, harness Harness, options Options, log zerolog.Logger) (err error) {
	s, err := store.Open(options.DataDir)
	if err != nil {
		return err
	}
	stuck := false
	defer func() {
		if !stuck {
			err = errors.Join(err, s.Close())
		}
	}()

	running, fail := context.WithCancelCause(context.WithoutCancel(ctx))
	defer fail(errStopped)
	defer context.AfterFunc(ctx, func() { fail(errStopped) })()

	d := &daemon{options: options, harness: harness, log: log, fail: fail}
	if d.journal, err = journal.Open(s); err != nil {
		return err
	}
	if err := d.wire(running); err != nil {
		return err
	}

	var parts gosync.WaitGroup
	start := func(run func(context.Context) error) {
		parts.Go(func() {
			if err := run(running); err != nil {
				fail(err)
			}
		})
	}
	start(d.serve)
	started, leave := false, func() {}
	failure := d.listen(start)
	if failure == nil {
		start(d.service().Run)
		failure = d.begin(running)
	}
	if failure != nil {
		fail(failure)
		if d.reporter != nil {
			start(d.reporter.Run) // which only frees its queues
		}
	} else {
		started = true
		if d.replica != nil {
			leave = d.replica.join(running)
		}
		d.work(start)
	}
	<-running.Done()
	stuck = !awaitParts(&parts, context.Cause(running))
	if stuck {
		return context.Cause(running)
	}
	leave()

	if err := context.Cause(running); !errors.Is(err, errStopped) {
		return err
	}
	if started {
		_, err = d.journal.Append(nil, events.Event{Type: events.DaemonStopped})
		err = errors.Join(err, d.journal.Save())
		d.journal.LogHead(log)
	}
	log.Info().Msg("stopped")
	return err
}

// wire makes the parts. It sends no request and appends nothing.
func (d *daemon) wire(ctx context.Context) error {
	o := &d.options
	d.gate = newGate(d.permitChanged)
	d.metrics = d.newMetrics()
	if err := d.wireSource(ctx); err != nil {
		return err
	}
	d.wireReplica()
	d.wireDecisions()
	if err := d.wireCompanions(); err != nil {
		return err
	}
	if o.Secrets != nil {
		d.keeper = certs.New(certs.Config{
			Journal: d.journal, Secrets: o.Secrets, EdgeLB: o.EdgeLB, KeyPair: d.source.KeyPair,
			MayWrite: d.gate.mayAct, Grace: o.SecretGrace, Checked: o.ReloadGrace > 0, Log: d.log,
		})
	}
	d.planner = pools.New(pools.Config{
		Journal: d.journal, Permit: d.gate.permit, Leads: d.gate.leads, Flush: d.source.Flush, Keeper: d.keeper, Companions: d.companions, Log: d.log,
	})
	d.checker = d.newChecker()
	hooks := synchooks.Hooks{OnBackOff: d.metrics.BackedOff, OnLive: d.checker.Offer, OnList: d.weighPools, OnSurvey: d.gate.setSurveyed}
	d.syncer = sync.New(sync.Config{
		Store: d.journal.Store, Client: o.EdgeLB, Planner: measured{d.planner, hooks, d.metrics},
		Resync: o.Resync, MinWriteInterval: o.MinWriteInterval,
		OnAttempt: d.metrics.Attempted, Log: d.log,
	})
	d.mover, d.prober = newMover(d), d.newProber()
	d.journal.OnChange(d.changed)
	return nil
}

// begin binds the store to its cluster and records the start.
func (d *daemon) begin(ctx context.Context) error {
	if err := d.bind(ctx); err != nil {
		return err
	}
	batch := []events.Event{{Type: events.DaemonStarted, Version: d.options.Version}}
	logged := journal.Ask(d.journal, (*projector.State).Settings)
	if settings := d.startSettings(logged); !settings.Equal(logged) {
		batch = append(batch, events.Event{Type: events.SettingsChanged, Settings: &settings})
	}
	seq, err := d.journal.Append(nil, batch...)
	if err != nil {
		return err
	}
	d.log.Info().Str("version", d.options.Version).Str("cluster", d.options.Settings.Cluster).Uint64("seq", uint64(seq)).Msg("started")
	return nil
}

func (d *daemon) work(start func(func(context.Context) error)) {
	if d.options.DryRun {
		d.gate.setHold(holdDryRun, "this is a dry run")
		d.recordHold()
	}
	if d.cluster != nil {
		d.gate.setHold(holdDklb, dklbUnknown)
		start(d.watchDklb)
		start(d.board.Run)
		start(d.reporter.Run)
		start(d.reviewStatuses)
	}
	if d.replica != nil {
		start(d.replica.run)
		start(d.replica.desk.Run)
	}
	if d.companions != nil {
		start(d.keepCompanions)
	}
	if d.keeper != nil {
		start(d.keeper.Run)
		start(func(ctx context.Context) error { return d.keeper.Follow(ctx, d.gate.leads) })
	}
	if d.options.Settings.ProbeBackends {
		start(d.prober.Run)
	}
	start(d.watchStore)
	start(d.source.Run)
	if d.options.ReloadGrace > 0 {
		start(d.checker.Run)
	}
	start(d.syncer.Run)
	start(d.mover.run)
	start(func(ctx context.Context) error { return d.journal.Run(ctx, d.log) })
	if period := d.options.Retention; period > 0 {
		start(func(ctx context.Context) error { return d.journal.Retain(ctx, period, d.log) })
	}
}

// recordHold says why nothing is written, or that writing goes on.
func (d *daemon) recordHold() {
	d.holding.Lock()
	defer d.holding.Unlock()
	e := events.Event{Type: events.WritesHeld, Reason: d.gate.held()}
	switch e.Reason {
	case "":
		e.Type = events.WritesResumed
		d.log.Info().Msg("writes resume")
	case d.loggedHold():
		return // what has changed is a hold behind that one
	default:
		d.log.Warn().Str("reason", e.Reason).Msg("writes are held")
	}
	if _, err := d.journal.Append(nil, e); err != nil {
		d.log.Error().Err(err).Msg("cannot record a hold")
	}
}

// changed passes on what an appended batch has changed.
func (d *daemon) changed(batch []events.Event, c projector.Changes) {
	if d.harness.Appended != nil {
		d.harness.Appended(batch)
	}
	d.noteAges(batch)
	d.syncer.Wake(c.Pools...)
	d.metrics.Recorded(batch, c)
	if d.companions != nil {
		d.companions.Wake()
	}
	if len(c.Owners) > 0 {
		d.mover.wake()
		d.prober.Wake()
		if d.reporter != nil {
			d.reporter.Enqueue(c.Owners...)
		}
	}
	for i := range batch {
		if live := batch[i].Live; live != nil && len(live.Holdings.Set)+len(live.Holdings.Dropped) > 0 {
			d.source.Recheck()
		}
		if batch[i].Rollout != nil && d.planner.AwaitsVerdict(batch[i].Pool) {
			d.syncer.Wake(batch[i].Pool)
		}
		if batch[i].Live != nil {
			d.checker.Wake(batch[i].Pool)
		}
		if d.replica != nil {
			d.replica.desk.Recorded(&batch[i])
		}
	}
	if d.keeper != nil {
		d.keeper.Wake()
	}
}

// permitChanged has every part look again at what it may do.
func (d *daemon) permitChanged(surveyOnly bool) {
	if !surveyOnly {
		d.syncer.Refresh()
	}
	if d.companions != nil {
		d.companions.Wake()
	}
	d.checker.WakeAll()
	d.mover.wake()
	if d.keeper != nil {
		d.keeper.Wake()
	}
	if d.reporter != nil {
		d.reportAll()
	}
}
