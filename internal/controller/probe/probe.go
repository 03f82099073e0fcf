// Package probe finds out, as dklb did, which Services expect TLS: it tries a
// handshake with each. Only a definite answer is recorded, so a pod that is down
// changes nothing.
package probe

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"strconv"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/system/wait"
)

const (
	// timeout covers one dial and its handshake.
	timeout  = 3 * time.Second
	parallel = 8
)

// parts are what a Prober works with. Dial and Record are called concurrently.
type parts struct {
	Dial    func(ctx context.Context, network, address string) (net.Conn, error)
	Targets func() []projector.ProbeTarget
	Record  func(events.Event) error
	// Resync is the time between two probes of one target.
	Resync time.Duration
	Log    zerolog.Logger
}

// Prober probes in the background.
type Prober struct {
	config parts
	wake   chan struct{}
}

// New returns a Prober of the journal's backends, which does nothing until Run.
func New(j *journal.Journal, resync time.Duration, log zerolog.Logger) *Prober {
	p := newProber(parts{
		Dial:    new(net.Dialer).DialContext,
		Targets: func() []projector.ProbeTarget { return journal.Ask(j, (*projector.State).ProbeTargets) },
		Record: func(e events.Event) error {
			_, err := j.Append(nil, e)
			return err
		},
		Resync: resync,
		Log:    log,
	})
	j.Subscribe(func(_ []events.Event, changes projector.Changes) {
		if len(changes.Owners) > 0 {
			wait.Signal(p.wake)
		}
	})
	return p
}

func newProber(config parts) *Prober { return &Prober{config, make(chan struct{}, 1)} }

// Run probes each target when it is new and at each resync, until ctx ends.
func (p *Prober) Run(ctx context.Context) error {
	resync := time.NewTicker(p.config.Resync)
	defer resync.Stop()
	var silent map[string]bool
	for all := true; ; {
		silent = p.round(ctx, all, silent)
		select {
		case <-ctx.Done():
			return nil
		case <-p.wake:
			all = false
		case <-resync.C:
			all = true
		}
	}
}

// round probes all targets, or those that have never been. It takes and returns
// the addresses that were tried in vain.
func (p *Prober) round(ctx context.Context, all bool, wasSilent map[string]bool) map[string]bool {
	var group errgroup.Group
	group.SetLimit(parallel)
	targets := p.config.Targets()
	unanswered := make([]bool, len(targets))
	for i, t := range targets {
		unanswered[i] = wasSilent[address(t)]
		isNew := t.Last == nil && !unanswered[i]
		if all || isNew {
			group.Go(func() error {
				unanswered[i] = !p.probe(ctx, t)
				return nil
			})
		}
	}
	_ = group.Wait() // none fails
	silent := map[string]bool{}
	for i, t := range targets {
		silent[address(t)] = unanswered[i]
	}
	return silent
}

func address(t projector.ProbeTarget) string {
	return net.JoinHostPort(t.Service.Name+"."+t.Service.Namespace, strconv.Itoa(t.Port))
}

// probe reports whether the log now has an answer of the target's.
func (p *Prober) probe(ctx context.Context, t projector.ProbeTarget) bool {
	log := p.config.Log.With().Stringer("object", t.Service).Int("port", t.Port).Logger()
	speaks, err := p.speaksTLS(ctx, address(t))
	if err != nil {
		log.Debug().Err(err).Msg("backend probe had no answer")
		return false
	}
	if t.Last != nil && *t.Last == speaks {
		return true
	}
	err = p.config.Record(events.Event{Type: events.BackendProbed, Object: &events.Object{Ref: t.Service}, Probe: &events.Probe{Port: t.Port, TLS: speaks}})
	if err != nil {
		log.Warn().Err(err).Msg("cannot record a backend probe")
		return false
	}
	log.Info().Bool("tls", speaks).Msg("backend probed")
	return true
}

// speaksTLS returns an error unless the server has answered, in TLS or not.
func (p *Prober) speaksTLS(ctx context.Context, address string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := p.config.Dial(ctx, "tcp", address)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	// Nothing is sent over it, and HAProxy does not verify the backend either.
	host, _, _ := net.SplitHostPort(address)
	err = tls.Client(conn, &tls.Config{ServerName: host, InsecureSkipVerify: true, MinVersion: tls.VersionTLS10}).HandshakeContext(ctx)
	if header, ok := errors.AsType[tls.RecordHeaderError](err); ok && header.Conn != nil {
		return false, nil // its first bytes are of another protocol
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return true, nil // it turned us down, but in TLS
	}
	return err == nil, err
}
