package daemon

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	gosync "sync"
	"sync/atomic"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/replica"
	"github.com/edgesync/edgesync/internal/source/watch"
	"github.com/edgesync/edgesync/internal/system/wait"
)

// replica is a daemon's part among others: it stands for election, and takes
// over when it is elected.
type member struct {
	*daemon
	elector *replica.Elector
	desk    *replica.Handover
	// standing is the latest, and moved is signalled when it changes.
	standing atomic.Pointer[replica.Role]
	moved    chan struct{}
	// coldTerm is a term that began before the cluster or the pools were read.
	coldTerm context.Context
}

// wireReplica leaves d.replica nil if there is no election. A dry run writes
// nothing, so it must not keep the Lease from a daemon that does.
func (d *daemon) wireReplica() {
	o := &d.options
	if d.cluster == nil || o.Lease.Name == "" || o.DryRun {
		return
	}
	r := &member{daemon: d, moved: make(chan struct{}, 1)}
	store := replica.StoreID(o.DataDir)
	settings, _ := json.Marshal(o.Settings) // plain data
	digest := sha256.Sum256(settings)
	r.elector = replica.NewElector(replica.ElectorConfig{
		Lease: d.cluster.Lease(o.Lease.Namespace, o.Lease.Name), Duration: o.Lease.Duration, Fence: o.Fence,
		Identity: o.Identity, Store: store, Settings: hex.EncodeToString(digest[:8]),
		Unfit: d.unfit, OnChange: r.stand, OnReopen: func() { d.permitChanged(false) }, Log: d.log,
	})
	r.desk = replica.NewHandover(replica.HandoverConfig{
		Journal: d.journal, Edit: d.cluster.ConfigMap(o.DecisionsNamespace, o.DecisionsName).Edit, Store: store,
		Leads: d.gate.leads, Current: d.gate.current, Flush: d.source.Flush, Log: d.log,
	})
	d.replica = r
	d.gate.elect(o.Fence)
}

// unfit returns why this replica could not write if it led.
func (d *daemon) unfit() error { return d.storeFailing() }

// join starts the election, and waits for its first round: a replica that wins
// that has to list the cluster only once. Call leave once nothing writes.
func (r *member) join(ctx context.Context) (leave func()) {
	electing, stop := context.WithCancel(context.WithoutCancel(ctx))
	var running gosync.WaitGroup
	running.Go(func() { r.elector.Run(electing) })
	select {
	case <-ctx.Done():
	case <-r.moved:
		r.coldTerm = r.standing.Load().Term
	}
	return func() { stop(); running.Wait() }
}

func (r *member) stand(s replica.Role) {
	r.standing.Store(&s)
	wait.Signal(r.moved)
}

// notWriting says why the daemon does not write although its view is fresh, or
// returns "".
func (d *daemon) notWriting() string {
	if held := d.gate.held(); held != "" || d.replica == nil {
		return held
	}
	return d.replica.standby()
}

// standby says why this replica does not write, or returns "".
func (r *member) standby() string {
	switch s := r.standing.Load(); {
	case s == nil:
		return "it has not read the Lease yet"
	case s.Term != nil && !r.gate.leads():
		return "it is taking over"
	case s.Term != nil && !r.options.Fence.Open():
		return "its Lease is overdue for renewal"
	default:
		return standbyReason(s)
	}
}

func standbyReason(s *replica.Role) string {
	switch {
	case s.Term != nil:
		return ""
	case s.Fault != "":
		return s.Fault
	case s.Holder != "":
		return fmt.Sprintf("%q leads", s.Holder)
	}
	return "no replica leads"
}

// faultRepeat is how often a changing error, such as a dial's, is recorded.
const faultRepeat = time.Minute

// run acts on each standing until ctx ends, and then returns nil.
func (r *member) run(ctx context.Context) error {
	var last *replica.Role
	var recorded time.Time
	// owed says that the store did not take last, as when that is why the lead was left.
	var owed bool
	for ctx.Err() == nil {
		var due <-chan time.Time
		s := r.standing.Load()
		switch {
		case last != nil && *s == *last && owed:
			owed = r.storeFailing() != nil || r.recordStandby(s) != nil
		case last != nil && *s == *last:
		case s.Term != nil:
			r.lead(ctx, s.Term)
			last, owed = s, false
		case owed || last == nil || last.Term != nil || last.Holder != s.Holder || last.Fault == "" || s.Fault == "" || time.Since(recorded) >= faultRepeat:
			r.logStandby(s)
			last = s
			recorded = time.Now()
			owed = r.recordStandby(s) != nil
		default: // this may be the one that lasts
			due = time.After(time.Until(recorded.Add(faultRepeat)))
		}
		if owed {
			due = time.After(probeEvery)
		}
		select {
		case <-ctx.Done():
		case <-due:
		case <-r.moved:
		}
	}
	return nil
}

func (r *member) logStandby(s *replica.Role) {
	line := r.log.Info()
	if s.Fault != "" {
		line = r.log.Error()
	}
	line.Str("reason", standbyReason(s)).Msg("standing by")
}

func (r *member) recordStandby(s *replica.Role) error {
	_, err := r.journal.Append(nil, events.Event{Type: events.LeadLeft, Reason: standbyReason(s)})
	if err != nil {
		r.log.Error().Err(err).Msg("cannot record the replica's role")
	}
	return err
}

// lead takes over, however many tries that needs within the term.
func (r *member) lead(ctx, term context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(term, cancel)()
	for {
		err := r.takeOver(ctx, term)
		if err == nil || ctx.Err() != nil {
			return
		}
		r.log.Warn().Err(err).Msg("cannot take over yet")
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

// takeOver brings the log up to date on all that the last leader may have seen
// or done, and then lets this one write.
func (r *member) takeOver(ctx, term context.Context) error {
	if term != r.coldTerm {
		if err := r.source.(*watch.Cluster).Relist(ctx); err != nil {
			return err
		}
	}
	if err := r.board.Refresh(ctx); err != nil {
		return err
	}
	if err := r.desk.Adopt(ctx); err != nil {
		return err
	}
	if _, err := r.journal.Append(nil, events.Event{Type: events.LeadTaken}); err != nil {
		return err
	}
	r.planner.Forget()
	if term != r.coldTerm {
		r.gate.forgetSurvey()
		r.syncer.Resurvey()
	}
	r.gate.lead(term)
	r.desk.Wake()
	r.log.Info().Str("identity", r.options.Identity).Msg("leading")
	return nil
}
