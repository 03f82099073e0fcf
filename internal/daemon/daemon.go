// Package daemon wires edgesync's parts together, and starts and stops them. It
// decides nothing.
package daemon

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/gate"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/store"
)

// part is something that runs until its context ends. An error stops the daemon.
type part func(context.Context) error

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
	j, err := journal.Open(s)
	if err != nil {
		return err
	}

	running, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	defer stop(errStopped)
	defer context.AfterFunc(ctx, func() { stop(errStopped) })()
	d := &daemon{options: options, harness: harness, log: log, journal: j}
	if err := d.wire(running, stop); err != nil {
		return err
	}

	var parts sync.WaitGroup
	start := func(all ...part) {
		for _, run := range all {
			parts.Go(func() {
				if err := run(running); err != nil {
					stop(err)
				}
			})
		}
	}
	start(d.serveCommands)
	if d.shipper != nil {
		start(d.shipper.Run)
	}
	if d.status != nil {
		start(d.status.Run) // it waits for the gate
	}
	startErr := d.listen(start)
	if startErr == nil {
		// To wait for the cluster or the Lease would stall a master's boot while
		// the API server is down, and a standby's for ever.
		start(systemdService{Status: d.summary, Alive: j.Alive, Log: log}.Run)
		startErr = d.source.Begin(running)
	}
	leave := func() {}
	if startErr == nil {
		leave = d.replica.Join(running)
		switch {
		case options.RecordOnly:
			d.gate.Hold(gate.DryRun, "this daemon only records")
		case options.DryRun:
			d.gate.Hold(gate.DryRun, "this is a dry run")
		}
		start(d.loops...)
	} else {
		stop(startErr)
	}

	<-running.Done()
	cause := context.Cause(running)
	stuck = !awaitParts(&parts, cause)
	if stuck {
		return cause
	}
	leave()
	if !errors.Is(cause, errStopped) {
		return cause
	}
	if startErr == nil {
		_, err = j.Append(nil, events.Event{Type: events.DaemonStopped})
		err = errors.Join(err, j.Save())
		j.LogHead(log)
		d.shipRest(ctx)
	}
	log.Info().Msg("stopped")
	return err
}

// abandonAfter outlasts the grace of a write in flight.
const abandonAfter = 10 * time.Second

// awaitParts reports whether the parts have ended. After a final fault it gives
// up on them: a transaction that was under way when bbolt panicked never ends.
func awaitParts(parts *sync.WaitGroup, cause error) bool {
	if !gate.IsFinal(cause) {
		parts.Wait()
		return true
	}
	ended := make(chan struct{})
	go func() {
		parts.Wait()
		close(ended)
	}()
	select {
	case <-ended:
		return true
	case <-time.After(abandonAfter):
		return false
	}
}
