package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/sandbox/world"
)

// command runs edgesync with these arguments and the data folder, and returns
// whatever comes of it.
func (e *env) command(args ...string) (out world.Output) {
	e.t.Helper()
	e.must(func(ctx context.Context) (err error) {
		out, err = e.CommandAs(ctx, e.program, slices.Concat(args, []string{"--data-dir", e.DataDir()})...)
		if strings.Contains(out.Stderr, raceReport) {
			return fmt.Errorf("edgesync %q raced:\n%s", args, out.Stderr)
		}
		return err
	})
	return out
}

// output returns the stdout of a command that has to succeed.
func (e *env) output(args ...string) string {
	e.t.Helper()
	out := e.command(args...)
	if out.Code != 0 {
		e.t.Fatalf("edgesync %q ended with code %d:\n%s", args, out.Code, out.Stderr)
	}
	return out.Stdout
}

// statusReport is the part of "status -o json" that the tests rely on.
type statusReport struct {
	Pools []poolStatus `json:"pools"`
}

type poolStatus struct {
	Name  string `json:"name"`
	State string `json:"state"`
}

func (e *env) status(args ...string) (report statusReport) {
	e.t.Helper()
	text := e.output(append([]string{"status", "-o", "json"}, args...)...)
	if err := json.Unmarshal([]byte(text), &report); err != nil {
		e.t.Fatalf("status: %v in %s", err, text)
	}
	return report
}

// waitIdle waits until every pool is in step with the log, and HAProxy with the
// pools. A change that the daemon has not seen yet does not count, so wait for
// its effect, or with waitLogged, first.
func (e *env) waitIdle() {
	e.t.Helper()
	e.eventually("the daemon to be idle", func(ctx context.Context) error {
		for _, p := range e.status().Pools {
			if p.State != "in-step" {
				return fmt.Errorf("pool %q is %s", p.Name, p.State)
			}
		}
		return e.EdgeLB.Settle(ctx)
	})
}

// waitVerdicts waits until each pool's instances have a verdict on its revision.
// Until then, "why" does not know what they serve.
func (e *env) waitVerdicts() {
	e.t.Helper()
	e.eventually("a verdict on each pool", func(context.Context) error {
		var report struct {
			Pools []struct{ projector.Sync }
		}
		if err := json.Unmarshal([]byte(e.output("status", "-o", "json")), &report); err != nil {
			return err
		}
		for _, p := range report.Pools {
			if p.OpenIntent != 0 || p.Rollout.State == events.Published {
				return fmt.Errorf("one is at %+v", p)
			}
		}
		return nil
	})
}

// explain returns what "why" says of a URL, once the verdicts are in.
func (e *env) explain(url string) string {
	e.t.Helper()
	e.waitVerdicts()
	return e.output("why", url)
}

// waitState waits until a pool is "in-step", "pending" or "failing".
func (e *env) waitState(pool, want string) {
	e.t.Helper()
	e.eventually(fmt.Sprintf("pool %q to be %s", pool, want), func(context.Context) error {
		pools := e.status().Pools
		if !slices.ContainsFunc(pools, func(p poolStatus) bool { return p.Name == pool && p.State == want }) {
			return fmt.Errorf("the pools are %v", pools)
		}
		return nil
	})
}

// log returns the events that "log" prints with these arguments.
func (e *env) log(args ...string) []events.Event {
	e.t.Helper()
	log, err := parseLog(e.output(append([]string{"log", "-o", "json"}, args...)...))
	if err != nil {
		e.t.Fatal(err)
	}
	return log
}

func parseLog(text string) ([]events.Event, error) {
	var log []events.Event
	for line := range strings.Lines(text) {
		var event events.Event
		if err := json.Unmarshal([]byte(line), &event); err != nil {
			return nil, fmt.Errorf("log: %w in %s", err, line)
		}
		log = append(log, event)
	}
	return log, nil
}

// head returns the sequence of the last event.
func (e *env) head() events.Seq {
	e.t.Helper()
	if log := e.log(); len(log) > 0 {
		return log[len(log)-1].Seq
	}
	return 0
}

// waitLogged waits for an event of a type after a sequence. Unless ref is zero,
// it has to be about that object.
func (e *env) waitLogged(after events.Seq, typ events.Type, ref events.Ref) (found events.Event) {
	e.t.Helper()
	e.eventually(fmt.Sprintf("%s of %s after sequence %d", typ, ref, after), func(context.Context) error {
		for _, found = range e.log() {
			if found.Seq > after && found.Type == typ && (ref == events.Ref{} || found.Object != nil && found.Object.Ref == ref) {
				return nil
			}
		}
		return errors.New("the log has none")
	})
	return found
}
