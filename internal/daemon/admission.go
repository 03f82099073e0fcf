package daemon

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/kinds"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/serve/admission"
	"github.com/edgesync/edgesync/internal/source/watch"
	"github.com/edgesync/edgesync/sync"
)

// registerPoll is how often the right to register is looked at.
const registerPoll = 500 * time.Millisecond

// startAdmission serves and registers the webhook, as far as the options ask.
func (d *daemon) startAdmission(start func(func(context.Context) error)) error {
	o := &d.options.Admission
	if o.Listen != "" {
		listener, err := net.Listen("tcp", o.Listen)
		if errors.Is(err, syscall.EADDRINUSE) && o.ListenIsDefault {
			d.log.Warn().Err(err).Msg("the admission webhook stays off; give --admission-listen a free address")
			return nil
		}
		if err != nil {
			return fmt.Errorf("%w; give --admission-listen another address", err)
		}
		hook := &admission.Webhook{Ours: d.ours, PoolFor: d.poolFor, DklbRuns: d.gate.dklbRuns, DryRun: d.options.DryRun, Log: d.log}
		if d.options.Settings.Policy != nil {
			hook.Breaches = d.breaches
		}
		start(d.server("admission", tls.NewListener(listener, o.TLS), hook.Handler()))
	}
	if o.Registration != nil && d.cluster != nil {
		start(d.register)
	}
	return nil
}

func (d *daemon) ours(obj events.Object) bool {
	if cluster, ok := d.source.(*watch.Cluster); ok {
		return cluster.Ours(obj)
	}
	return obj.Class == nil && len(kinds.Select([]events.Object{obj}, d.options.Settings.Scope, events.Ref{}, nil)) > 0
}

func (d *daemon) poolFor(obj events.Object) (name string, certain bool) {
	d.gate.mu.Lock()
	certain = d.gate.surveyed
	d.gate.mu.Unlock()
	return journal.Ask(d.journal, func(s *projector.State) string {
		if !s.Settings().Equal(d.startSettings(s.Settings())) { // the start is not logged yet
			s = projector.New()
			s.Apply(&events.Event{Type: events.SettingsChanged, Settings: &d.options.Settings})
		}
		return s.PoolFor(obj)
	}), certain
}

// breaches refuses nothing until the log is current. A quota, or whose a
// generated pool is, would be judged wrongly before that.
func (d *daemon) breaches(obj events.Object) (faults, warnings []string) {
	d.gate.mu.Lock()
	surveyed := d.gate.surveyed
	d.gate.mu.Unlock()
	current := surveyed && d.gate.fresh()
	d.journal.Read(func(s *projector.State) { faults, warnings = s.Breaches(obj) })
	if !current {
		return nil, append(faults, warnings...)
	}
	return faults, warnings
}

// register writes the registration once writes are allowed, and again after each
// hold: a dklb that ran meanwhile has put its own there.
func (d *daemon) register(ctx context.Context) error {
	retry := backoff.NewExponentialBackOff(backoff.WithMaxInterval(time.Minute), backoff.WithMaxElapsedTime(0))
	for registered := false; ; {
		pause := registerPoll
		registered = registered && d.gate.held() == ""
		if !registered && d.gate.permit() == sync.Write {
			call, cancel := context.WithTimeout(ctx, 10*time.Second)
			err := d.options.Admission.Registration.Apply(call, d.cluster.Core())
			cancel()
			registered = err == nil
			if registered {
				retry.Reset()
				d.log.Info().Msg("admission webhook registered")
			} else if ctx.Err() == nil {
				pause = retry.NextBackOff()
				d.log.Warn().Err(err).Dur("retry", pause).Msg("cannot register the admission webhook")
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}
