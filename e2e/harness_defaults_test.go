package e2e

import (
	"context"
	"fmt"
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/companion"
	"github.com/edgesync/edgesync/internal/sandbox/world"
)

// runWithDefaults is run with no flag but those that say where the servers are.
func (e *env) runWithDefaults() {
	e.t.Helper()
	e.daemon = orFatal(e.StartDaemon(e.withRights(nil)...))(e.t)
	e.must(e.daemon.WaitReady)
}

// waitUnnamedPool waits until there is just one pool besides the named ones, and
// returns it.
func (e *env) waitUnnamedPool(named ...string) (pool string) {
	e.t.Helper()
	e.eventually(fmt.Sprintf("one pool besides %q", named), func(context.Context) error {
		others := slices.DeleteFunc(e.EdgeLB.PoolNames(), func(name string) bool { return slices.Contains(named, name) })
		if len(others) != 1 {
			return fmt.Errorf("there are %q", others)
		}
		pool = others[0]
		return nil
	})
	return pool
}

// twinLabel is what answers for port 80 of a ClusterIP Service.
func twinLabel(namespace, name string) string {
	twin := companion.TwinRef(events.Ref{Kind: events.KindService, Namespace: namespace, Name: name}, "")
	return world.Label(namespace, twin.Name, 80)
}

// waitRedirect waits until HAProxy itself sends a request on to that location.
func (e *env) waitRedirect(pool, url, location string) {
	e.t.Helper()
	e.eventually(fmt.Sprintf("%s to be redirected to %s", url, location), func(ctx context.Context) error {
		got, err := e.Request(ctx, pool, url)
		if err != nil {
			return err
		}
		if got.Status/100 != 3 || got.Header.Get("Location") != location {
			return fmt.Errorf("%s answers, with location %q", got, got.Header.Get("Location"))
		}
		return nil
	})
}

// waitNoWarnings waits until no Warning Event is left on an object.
func (e *env) waitNoWarnings(ref events.Ref) {
	e.t.Helper()
	e.eventually("no warning on "+ref.String(), func(ctx context.Context) error {
		all, err := e.kubeEvents(ctx, ref)
		for _, event := range all {
			if event.Type == "Warning" {
				return fmt.Errorf("it has %s: %s", event.Reason, event.Message)
			}
		}
		return err
	})
}
