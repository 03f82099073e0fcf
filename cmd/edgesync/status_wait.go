package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/admin"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/inspect/status"
	"github.com/edgesync/edgesync/internal/text/display"
	"github.com/edgesync/edgesync/store"
)

const (
	// waitPoll is how often status --wait looks for new events.
	waitPoll = 100 * time.Millisecond
	// serversPoll is how often it has the instances asked for a healthy server.
	serversPoll = time.Second
)

// waitResult is the JSON form of how a wait has ended.
type waitResult struct {
	Live     bool             `json:"live"`
	Verdicts []status.Verdict `json:"verdicts"`
}

// waiter is one run of status --wait.
type waiter struct {
	log *store.Reader
	// It waits for object, else for pool, else for every pool.
	object  events.Ref
	pool    string
	timeout time.Duration
	began   time.Time
}

func (w *waiter) run(cmd *cobra.Command, output outputFormat) error {
	w.began = time.Now()
	if _, served := cmd.Context().Deadline(); served {
		w.began = w.began.Add(-w.timeout) // a client asks again and again for that long
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), w.timeout)
	defer cancel()
	verdicts, err := w.wait(ctx)
	if err != nil {
		return err
	}
	failure := w.failure(verdicts)
	if output == jsonOutput {
		return errors.Join(failure, display.JSON(cmd.OutOrStdout(), waitResult{failure == nil, verdicts}))
	}
	if failure != nil {
		return failure
	}
	for _, v := range verdicts {
		for _, p := range v.Problems {
			display.Linef(cmd.ErrOrStderr(), "note: %s", describeProblem(v.Pool, p))
		}
		display.Linef(cmd.OutOrStdout(), "%s is %s: %s", v.Subject(), v.Stage, v.Reason)
	}
	if len(verdicts) == 0 {
		display.Linef(cmd.OutOrStdout(), "There is no pool, and none is to be made.")
	}
	return nil
}

func atStage(verdicts []status.Verdict, stage status.Stage) []status.Verdict {
	return slices.DeleteFunc(slices.Clone(verdicts), func(v status.Verdict) bool { return v.Stage != stage })
}

func (w *waiter) failure(verdicts []status.Verdict) error {
	var lines []string
	for _, v := range atStage(verdicts, status.Stuck) {
		lines = append(lines, display.Text(fmt.Sprintf("%s is stuck: %s", v.Subject(), v.Reason)))
	}
	if len(lines) == 0 {
		for _, v := range atStage(verdicts, status.Waiting) {
			lines = append(lines, display.Text(fmt.Sprintf("%s is not live after %s: %s", v.Subject(), w.timeout, v.Reason)))
		}
	}
	if len(lines) == 0 {
		return nil
	}
	return errors.New(strings.Join(lines, "\n"))
}

// wait returns the verdicts once one is stuck, none waits, or the time is up.
func (w *waiter) wait(ctx context.Context) ([]status.Verdict, error) {
	caught, err := admin.Client{Log: w.log}.CatchUp(ctx, w.object)
	if err != nil {
		return nil, fmt.Errorf("cannot tell whether the log has the last change: %w", err)
	}
	m, err := moment.Now(w.log)
	if err != nil {
		return nil, err
	}
	if w.pool != "" {
		if err := m.CheckPool(w.pool); err != nil {
			return nil, err
		}
	}
	var last []status.Verdict
	for {
		verdicts, err := w.judge(m, caught)
		askServers := err == nil && caught.AsksServers && isLive(verdicts)
		if askServers {
			verdicts, err = w.withServers(ctx, m, verdicts)
			timedOut := errors.Is(ctx.Err(), context.DeadlineExceeded)
			if timedOut && last != nil && !isLive(verdicts) {
				return last, nil // it says more than an answer that was cut short
			}
		}
		if err != nil || len(atStage(verdicts, status.Stuck)) > 0 || isLive(verdicts) {
			return verdicts, err
		}
		last = verdicts
		poll := waitPoll
		if askServers {
			poll = serversPoll
		}
		for judged := m.Seq; m.Seq == judged; {
			select {
			case <-ctx.Done():
				if errors.Is(ctx.Err(), context.Canceled) {
					return nil, errors.New("interrupted")
				}
				return verdicts, nil
			case <-time.After(poll):
			}
			head, err := w.log.Head()
			if err == nil {
				err = m.Advance(head.Seq)
			}
			if err != nil {
				return nil, err
			}
			if askServers {
				break // servers recover before the log says so
			}
		}
	}
}

func isLive(verdicts []status.Verdict) bool {
	return len(atStage(verdicts, status.Stuck))+len(atStage(verdicts, status.Waiting)) == 0
}

// withServers keeps waiting for what is in sync, but has no healthy server. The
// log would tell that too late, so the instances are asked.
func (w *waiter) withServers(ctx context.Context, m *moment.Moment, verdicts []status.Verdict) ([]status.Verdict, error) {
	revised := []status.Verdict{}
	for _, v := range verdicts {
		if v.Stage != status.InSync {
			revised = append(revised, v)
			continue
		}
		servers, err := admin.Client{Log: w.log}.Servers(ctx, v.Pool)
		switch {
		case err != nil && ctx.Err() == nil:
			return nil, fmt.Errorf("cannot tell whether pool %q has healthy servers: %w", v.Pool, err)
		case servers.Known:
			revised = append(revised, status.WithServers(m, v, servers.Lacking, w.began)...)
			continue
		case servers.NoStats:
			v.Reason += ", but none shows its stats, so the servers' health is not known"
		default:
			v.Stage = status.Waiting
			v.Reason += ", but none has said whether the servers are healthy"
		}
		revised = append(revised, v)
	}
	return revised, nil
}

func (w *waiter) judge(m *moment.Moment, caught admin.CaughtUp) ([]status.Verdict, error) {
	if w.object.Name != "" {
		v, err := status.Progress(m, w.object, caught.Exists, caught.Checks)
		return []status.Verdict{v}, err
	}
	verdicts := []status.Verdict{}
	if w.pool == "" {
		verdicts = append(verdicts, status.LoneCanaries(m)...)
	}
	for _, pool := range m.State().Pools() {
		if w.pool != "" && pool != w.pool {
			continue
		}
		own, err := status.PoolProgress(m, pool, caught.Checks)
		if err != nil {
			return nil, err
		}
		verdicts = append(verdicts, own...)
	}
	if m.OnlyRecords(w.pool) {
		return []status.Verdict{{Pool: w.pool, Stage: status.Published, Reason: "it is someone else's, and only recorded"}}, nil
	}
	if w.pool != "" && len(verdicts) == 0 {
		verdicts = append(verdicts, status.Verdict{Pool: w.pool, Stage: status.Removed, Reason: "it does not exist"})
	}
	return verdicts, nil
}
