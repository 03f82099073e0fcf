package replica

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/gate"
	"github.com/edgesync/edgesync/internal/source/kube"
	"github.com/edgesync/edgesync/internal/system/wait"
)

// candidate stands for election, records its role, and takes over when elected.
type candidate struct {
	*Replica
	elector  *Elector
	handover *handover
	// role is the latest, and roleChanged is signalled when it changes.
	role        atomic.Pointer[Role]
	roleChanged chan struct{}
	// firstTerm is a term that began before the cluster or the pools were read.
	firstTerm context.Context
}

func newCandidate(r *Replica, configMap *kube.ConfigMap) *candidate {
	c := &candidate{Replica: r, roleChanged: make(chan struct{}, 1)}
	config := &r.config
	store := StoreID(filepath.Dir(config.Journal.Path()))
	settings, _ := json.Marshal(config.Settings) // plain data
	digest := sha256.Sum256(settings)
	c.elector = NewElector(ElectorConfig{
		Lease:    config.Cluster.Lease(config.Lease.Namespace, config.Lease.Name),
		Duration: config.LeaseDuration,
		Fence:    config.Fence,
		Identity: config.Identity,
		Store:    store,
		Settings: hex.EncodeToString(digest[:8]),
		Unfit:    config.Gate.StoreFault,
		Reach:    func() gate.Reach { return config.Gate.State().Reach },
		OnChange: c.setRole,
		OnReopen: config.Gate.LeaseRenewed,
		Log:      config.Log,
	})
	c.handover = newHandover(handoverConfig{
		Journal: config.Journal,
		Edit:    configMap.Edit,
		Store:   store,
		Leads:   func() bool { return config.Gate.State().Leads },
		Current: func() bool { return config.Gate.State().Current() },
		Flush:   config.Source.Flush,
		Log:     config.Log,
	})
	config.Journal.Subscribe(c.handover.recorded)
	config.Gate.Elect(config.Fence.Open)
	return c
}

// join starts the election, and waits for its first round: a replica that wins
// that has to list the cluster only once.
func (c *candidate) join(ctx context.Context) (leave func()) {
	electing, stop := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() { c.elector.Run(electing) })
	select {
	case <-ctx.Done():
	case <-c.roleChanged:
		c.firstTerm = c.role.Load().Term
	}
	return func() {
		stop()
		running.Wait()
	}
}

func (c *candidate) setRole(role Role) {
	c.config.Gate.SetStandby(role.whyStandby())
	c.role.Store(&role)
	wait.Signal(c.roleChanged)
}

// whyStandby returns "" for the leader.
func (r Role) whyStandby() string {
	switch {
	case r.Term != nil:
		return ""
	case r.Fault != "":
		return r.Fault
	case r.Holder != "":
		return fmt.Sprintf("%q leads", r.Holder)
	}
	return events.NoLeader
}

// faultRepeat is how often a changing error, such as a dial's, is recorded.
const faultRepeat = time.Minute

// run acts on each role until ctx ends, and then returns nil.
func (c *candidate) run(ctx context.Context) error {
	var last *Role
	var recorded time.Time
	// owed says that the store did not take last, as when that is why the lead was left.
	var owed bool
	for ctx.Err() == nil {
		var due <-chan time.Time
		role := c.role.Load()
		switch {
		case last != nil && *role == *last:
			if owed && c.config.Gate.StoreFault() == nil {
				owed = c.recordStandby(role) != nil
			}
		case role.Term != nil:
			c.lead(ctx, role.Term)
			last, owed = role, false
		case !owed && onlyFaultDiffers(last, role) && time.Since(recorded) < faultRepeat:
			due = time.After(time.Until(recorded.Add(faultRepeat))) // this one may last
		default:
			c.logStandby(role)
			last = role
			recorded = time.Now()
			owed = c.recordStandby(role) != nil
		}
		if owed {
			due = time.After(gate.StoreRetry)
		}
		select {
		case <-ctx.Done():
		case <-due:
		case <-c.roleChanged:
		}
	}
	return nil
}

func onlyFaultDiffers(last, next *Role) bool {
	return last != nil && last.Term == nil && last.Holder == next.Holder && last.Fault != "" && next.Fault != ""
}

func (c *candidate) logStandby(role *Role) {
	line := c.config.Log.Info()
	if role.Fault != "" {
		line = c.config.Log.Error()
	}
	line.Str("reason", role.whyStandby()).Msg("standing by")
}

func (c *candidate) recordStandby(role *Role) error {
	_, err := c.config.Journal.Append(nil, events.Event{Type: events.LeadLeft, Reason: role.whyStandby(), Leader: role.Holder})
	if err != nil {
		c.config.Log.Error().Err(err).Msg("cannot record the replica's role")
	}
	return err
}

// lead takes over, however many tries that needs within the term.
func (c *candidate) lead(ctx, term context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(term, cancel)()
	for {
		err := c.takeOver(ctx, term)
		if err == nil || ctx.Err() != nil {
			return
		}
		c.config.Log.Warn().Err(err).Msg("cannot take over yet")
		_ = wait.Sleep(ctx, time.Second) // the next try notices the end
	}
}

// takeOver brings the log up to date on all that the last leader may have seen
// or done, and then lets this one write.
func (c *candidate) takeOver(ctx, term context.Context) error {
	mayHaveMissed := term != c.firstTerm
	if mayHaveMissed {
		if err := c.config.Source.Watch.Relist(ctx); err != nil {
			return err
		}
	}
	if err := c.decisions.Refresh(ctx); err != nil {
		return err
	}
	if err := c.handover.Adopt(ctx); err != nil {
		return err
	}
	if _, err := c.config.Journal.Append(nil, events.Event{Type: events.LeadTaken, Leader: c.config.Identity}); err != nil {
		return err
	}
	if mayHaveMissed {
		c.config.ResetPools()
	}
	c.config.Gate.Lead(term)
	c.handover.Wake()
	c.config.Log.Info().Str("identity", c.config.Identity).Msg("leading")
	return nil
}
