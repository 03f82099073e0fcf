package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/gate"
	"github.com/edgesync/edgesync/internal/controller/ingest"
	"github.com/edgesync/edgesync/internal/controller/pools"
	"github.com/edgesync/edgesync/internal/controller/replica"
	"github.com/edgesync/edgesync/internal/controller/rollout"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/system/wait"
)

// Config holds a Service's parts.
type Config struct {
	Journal *journal.Journal
	Gate    *gate.Gate
	Source  ingest.Source
	Replica *replica.Replica
	Pools   *pools.Controller
	// Secrets is nil without a DC/OS service account.
	Secrets     *edgelbclient.Secrets
	SecretGrace time.Duration
	Resync      time.Duration
	// Checker is nil if instances are not asked.
	Checker *rollout.Checker
	DryRun  bool
}

// Service is the [Daemon] in the daemon's own process.
type Service struct {
	config Config
	ages   ages
	// attributing admits one Attribute at a time.
	attributing sync.Mutex
}

// NewService returns a Service that follows the journal.
func NewService(config Config) *Service {
	s := &Service{config: config}
	config.Journal.Subscribe(s.noteAges)
	return s
}

// Decide implements [Daemon].
func (s *Service) Decide(ctx context.Context, d events.Decision) (events.Decision, error) {
	if s.config.DryRun {
		return d, errors.New("it runs with --record-only or --dry-run and takes no decisions; give this command to a daemon that writes")
	}
	return s.config.Replica.Decide(ctx, d)
}

// Examine implements [Daemon].
func (s *Service) Examine(ctx context.Context, needs Needs) (found Examined, err error) {
	if found.Holders, err = s.config.Source.ServicesWithNodePorts(ctx, needs.NodePorts, needs.Services...); err != nil {
		return found, err
	}
	found.Excess = s.config.Pools.Excess(ctx, needs.Growth)
	undeleted := journal.Ask(s.config.Journal, (*projector.State).UnusedSecrets)
	hint := ""
	if !s.config.Gate.State().Leads {
		// The leader deletes them unseen, and may have seen their last use end a
		// resync sooner.
		spared := s.config.SecretGrace - s.config.Resync
		undeleted = slices.DeleteFunc(undeleted, func(secret projector.Secret) bool { return !s.ages.under(secret.Since, spared) })
		hint = "; the leader's log may tell, so give this command there"
	}
	for _, path := range needs.Secrets {
		err := errors.New("it has no DC/OS service account")
		if s.config.Secrets != nil {
			_, err = s.config.Secrets.Get(ctx, path)
		}
		inLog := slices.ContainsFunc(undeleted, func(secret projector.Secret) bool { return secret.Path == path && !secret.PoolGone })
		switch {
		case errors.Is(err, edgelbclient.ErrNotFound):
			found.Gone = append(found.Gone, path)
		case errors.Is(err, edgelbclient.ErrDenied) && inLog:
			// An account that may not read secrets has only the log to go by.
		case err != nil:
			return found, fmt.Errorf("it cannot tell whether DC/OS still has the certificate %s: %w%s", path, err, hint)
		}
	}
	return found, nil
}

// CatchUp implements [Daemon].
func (s *Service) CatchUp(ctx context.Context, object events.Ref) (CaughtUp, error) {
	// Flush waits out a stale view, in which a read would only fail.
	if err := s.config.Source.Flush(ctx); err != nil {
		return CaughtUp{}, err
	}
	exists, err := s.config.Source.CatchUp(ctx, object)
	if err == nil {
		err = s.awaitPools(ctx)
	}
	checks := s.config.Checker != nil
	return CaughtUp{Exists: exists, Checks: checks, AsksServers: checks}, err
}

// Servers implements [Daemon].
func (s *Service) Servers(ctx context.Context, pool string) (rollout.Servers, error) {
	if s.config.Checker == nil {
		return rollout.Servers{NoStats: true}, nil
	}
	return s.config.Checker.Servers(ctx, pool), nil
}

// awaitPools waits until what the log says of pools and pins is from this run.
func (s *Service) awaitPools(ctx context.Context) error {
	for {
		if state := s.config.Gate.State(); state.Listed && state.Holds[gate.Decisions] == "" {
			return nil
		}
		if wait.Sleep(ctx, 250*time.Millisecond) != nil {
			return errors.New("it has not been able to read Edge-LB's pools, or operators' decisions, since it started")
		}
	}
}

// Health implements [Daemon].
func (s *Service) Health(context.Context) (Health, error) {
	health := Health{Pools: s.config.Pools.Size(), DiskLow: s.config.Journal.DiskWarning()}
	if err := s.config.Gate.StoreFault(); err != nil {
		health.StoreFailing = err.Error()
	}
	return health, nil
}
