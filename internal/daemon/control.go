package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/admin"
	"github.com/edgesync/edgesync/internal/controller/replica"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
)

const decisionsUnread = "operators' decisions have not been read yet, and a pool may be pinned"

func (d *daemon) wireDecisions() {
	config := replica.DecisionsConfig{
		Journal: d.journal, Flush: d.source.Flush, OnRead: d.decisionsRead, Log: d.log,
		MayWrite: func() bool { return !d.options.DryRun && d.gate.leads() },
	}
	if d.replica != nil {
		config.OnData = d.replica.desk.See
	}
	if d.cluster != nil {
		config.ConfigMap = d.cluster.ConfigMap(d.options.DecisionsNamespace, d.options.DecisionsName)
		d.gate.setHold(holdDecisions, decisionsUnread)
	}
	d.board = replica.NewDecisions(config)
}

// decisionsRead keeps the hold out of the log unless a read fails.
func (d *daemon) decisionsRead(err error) {
	reason := ""
	if err != nil {
		reason = fmt.Sprintf("%s: %v", decisionsUnread, err)
	}
	d.gate.setHold(holdDecisions, reason)
	if logged := d.loggedHold(); logged != d.gate.held() && (logged != "" || err != nil) {
		d.recordHold()
	}
}

func (d *daemon) loggedHold() string { return journal.Ask(d.journal, (*projector.State).Daemon).Held }

// Decide implements [admin.Daemon].
func (d *daemon) Decide(ctx context.Context, decided events.Decision) (events.Decision, error) {
	if d.options.DryRun {
		return decided, errors.New("it runs with --dry-run and takes no decisions; give this command to a daemon that writes")
	}
	// The log is given a copy, since what is in it must not change.
	submitted := new(decided)
	err := d.board.Submit(ctx, submitted)
	return *submitted, err
}

// Examine implements [admin.Daemon].
func (d *daemon) Examine(ctx context.Context, needs admin.Needs) (found admin.Examined, err error) {
	if found.Holders, err = d.source.ServicesWithNodePorts(ctx, needs.NodePorts); err != nil {
		return found, err
	}
	undeleted := journal.Ask(d.journal, (*projector.State).UnusedSecrets)
	hint := ""
	if !d.gate.leads() {
		// The leader deletes them unseen, and may have seen their last use end a
		// resync sooner.
		spared := d.options.SecretGrace - d.options.Resync
		undeleted = slices.DeleteFunc(undeleted, func(s projector.Secret) bool { return !d.ages.under(s.Since, spared) })
		hint = "; the leader's log may tell, so give this command there"
	}
	for _, path := range needs.Secrets {
		err := errors.New("it has no DC/OS service account")
		if d.options.Secrets != nil {
			_, err = d.options.Secrets.Get(ctx, path)
		}
		switch {
		case errors.Is(err, edgelbclient.ErrNotFound):
			found.Gone = append(found.Gone, path)
		// An account that may not read secrets has only the log to go by.
		case errors.Is(err, edgelbclient.ErrDenied) && slices.ContainsFunc(undeleted, func(s projector.Secret) bool { return s.Path == path && !s.PoolGone }):
		case err != nil:
			return found, fmt.Errorf("it cannot tell whether DC/OS still has the certificate %s: %w%s", path, err, hint)
		}
	}
	return found, nil
}

// CatchUp implements [admin.Daemon].
func (d *daemon) CatchUp(ctx context.Context, object events.Ref) (admin.CaughtUp, error) {
	// A first visit waits out a stale view, in which a read would only fail.
	if err := d.source.Flush(ctx); err != nil {
		return admin.CaughtUp{}, err
	}
	exists, err := d.source.CatchUp(ctx, object)
	if err == nil {
		err = d.awaitSurvey(ctx)
	}
	return admin.CaughtUp{Exists: exists, Checks: d.options.ReloadGrace > 0}, err
}

// awaitSurvey waits until what the log says of pools and pins is from this run.
func (d *daemon) awaitSurvey(ctx context.Context) error {
	for !d.gate.informed() {
		select {
		case <-ctx.Done():
			return errors.New("it has not been able to read Edge-LB's pools, or operators' decisions, since it started")
		case <-time.After(movePoll):
		}
	}
	return nil
}
