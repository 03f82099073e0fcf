// Package replica owns what a daemon shares with its peers: the Lease, with which
// they elect the one that writes, and the ConfigMap, which carries operators'
// decisions and what a new leader has to know.
package replica

import (
	"context"
	"fmt"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/gate"
	"github.com/edgesync/edgesync/internal/controller/ingest"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/source/kube"
)

// Config holds a Replica's parts.
type Config struct {
	Journal *journal.Journal
	Gate    *gate.Gate
	Source  *ingest.Ingester
	// Cluster is nil for a folder of manifests. There are then no peers.
	Cluster *kube.Client
	// ResetPools is called when another replica may have been writing the pools.
	ResetPools func()

	// ConfigMap is the one that replicas share.
	ConfigMap Name
	// Lease is zero if there is no election.
	Lease         Name
	LeaseDuration time.Duration
	// Fence guards the clients that write to Edge-LB and DC/OS.
	Fence *Fence
	// Identity names this process on the Lease.
	Identity string
	// Settings are what all replicas have to agree on.
	Settings events.Settings
	// DryRun keeps this replica out of the election, so that it does not keep the
	// Lease from a daemon that writes.
	DryRun bool
	Log    zerolog.Logger
}

// Name is that of a Kubernetes object.
type Name struct{ Namespace, Name string }

// Replica is a daemon's part among its peers. It is safe for concurrent use.
type Replica struct {
	config    Config
	decisions *decisionFeed
	// candidate is nil if there is no election.
	candidate *candidate
}

const decisionsUnread = "operators' decisions have not been read yet, and a pool may be pinned"

// New returns a Replica that sends no request until Join. It closes the gate until
// the decisions are read and, if there is an election, this replica has taken over.
func New(config Config) *Replica {
	r := &Replica{config: config}
	feed := feedConfig{
		Journal:         config.Journal,
		Flush:           config.Source.Flush,
		ExpectNodePorts: config.Source.ExpectNodePorts,
		OnRead:          r.decisionsRead,
		Leads:           func() bool { return config.Gate.State().Leads },
		DryRun:          config.DryRun,
		Log:             config.Log,
	}
	if config.Cluster != nil {
		configMap := config.Cluster.ConfigMap(config.ConfigMap.Namespace, config.ConfigMap.Name)
		feed.ConfigMap = configMap
		config.Gate.HoldUnrecorded(gate.Decisions, decisionsUnread)
		if config.Lease.Name != "" && !config.DryRun {
			r.candidate = newCandidate(r, configMap)
			feed.OnData = r.candidate.handover.See
		}
	}
	r.decisions = newDecisionFeed(feed)
	return r
}

func (r *Replica) decisionsRead(err error) {
	reason := ""
	if err != nil {
		reason = fmt.Sprintf("%s: %v", decisionsUnread, err)
	}
	r.config.Gate.Hold(gate.Decisions, reason)
}

// Join enters the election, if there is one. Call leave once nothing writes.
func (r *Replica) Join(ctx context.Context) (leave func()) {
	if r.candidate == nil {
		return func() {}
	}
	return r.candidate.join(ctx)
}

// Run follows the ConfigMap and the election until ctx ends, and then returns nil.
// Call it after Join.
func (r *Replica) Run(ctx context.Context) error {
	var running errgroup.Group
	if r.config.Cluster != nil {
		running.Go(func() error { return r.decisions.Run(ctx) })
	}
	if r.candidate != nil {
		running.Go(func() error { return r.candidate.run(ctx) })
		running.Go(func() error { return r.candidate.handover.Run(ctx) })
	}
	return running.Wait()
}

// Decide returns once a decision is in the log. It moves the decision's time on
// if a clock that was ahead made the one which it replaces.
func (r *Replica) Decide(ctx context.Context, d events.Decision) (events.Decision, error) {
	err := r.decisions.Submit(ctx, &d)
	return d, err
}
