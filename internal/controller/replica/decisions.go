package replica

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/source/kube"
	"github.com/edgesync/edgesync/internal/system/wait"
)

const (
	// watchTerm is also how long a watch that has gone silent can hide a change.
	watchTerm = 45 * time.Second
	// These are the pauses before the ConfigMap is read again.
	pause          = time.Second
	forbiddenPause = 30 * time.Second
	// logPoll is how often Submit looks for its decision in the log.
	logPoll = 20 * time.Millisecond
)

// ConfigMap is where replicas share decisions. A [*kube.ConfigMap] is one.
type ConfigMap interface {
	fmt.Stringer
	Read(ctx context.Context) (map[string]string, error)
	Follow(ctx context.Context, term time.Duration, see func(data map[string]string) error) error
	Edit(ctx context.Context, change func(data map[string]string) error) error
}

// feedConfig holds a decisionFeed's parts.
type feedConfig struct {
	Journal *journal.Journal
	// ConfigMap is nil without a cluster. Decisions then go straight to the log.
	ConfigMap ConfigMap
	// Flush waits for a fresh view, and until the log has every Service whose
	// node port is in use or was last given to ExpectNodePorts.
	Flush           func(context.Context) error
	ExpectNodePorts func([]int)
	// OnRead is told why the ConfigMap has not been read yet, and with nil, once,
	// that there is nothing more to wait for.
	OnRead func(error)
	// OnData, if set, is given the ConfigMap's data and its decisions, once those
	// are in the log.
	OnData func(data map[string]string, decisions []*events.Decision)
	// Leads says whether writing is this replica's job.
	Leads func() bool
	// DryRun keeps the daemon from writing to the cluster of its own accord.
	DryRun bool
	Log    zerolog.Logger
}

// decisionFeed brings decisions into the log. It is safe for concurrent use.
type decisionFeed struct {
	config feedConfig
	wakeUp chan struct{}
	// entering orders the calls of enter.
	entering sync.Mutex

	read atomic.Bool
	// seeing is a lock that orders the calls of see, and can be waited for with a
	// deadline.
	seeing chan struct{}
	// damaged holds the values that have been reported, by key.
	damaged map[string]string
}

// newDecisionFeed returns a decisionFeed that reads no ConfigMap until Run.
func newDecisionFeed(config feedConfig) *decisionFeed {
	return &decisionFeed{config: config, wakeUp: make(chan struct{}, 1), seeing: make(chan struct{}, 1)}
}

func (f *decisionFeed) decided(d *events.Decision) bool {
	return journal.Ask(f.config.Journal, func(s *projector.State) bool { return s.Decided(d) })
}

// AdoptDecisions returns the events for those decisions that are in force, and that a log
// lacks.
func AdoptDecisions(s *projector.State, decisions []*events.Decision, now time.Time) (batch []events.Event) {
	for _, d := range decisions {
		if !expired(d, now) && !s.Decided(d) {
			batch = append(batch, events.Event{Type: events.OperatorDecided, Pool: d.Pool, Decision: d})
		}
	}
	return batch
}

// enter appends the decisions that the log lacks.
func (f *decisionFeed) enter(ctx context.Context, decisions ...*events.Decision) error {
	f.entering.Lock()
	defer f.entering.Unlock()
	batch := journal.Ask(f.config.Journal, func(s *projector.State) []events.Event { return AdoptDecisions(s, decisions, time.Now()) })
	if len(batch) == 0 {
		return nil
	}
	var ports []int
	for _, e := range batch {
		if pin := e.Decision.Pin; pin != nil {
			ports = append(ports, pin.NodePorts...)
		}
	}
	// A pin is planned the moment that it is in the log. Whoever has its node
	// ports now has to be there first, or one write would send to a stranger.
	f.config.ExpectNodePorts(ports)
	defer f.config.ExpectNodePorts(nil)
	if err := f.config.Flush(ctx); err != nil {
		return err
	}
	if _, err := f.config.Journal.Append(nil, batch...); err != nil {
		return err
	}
	for _, e := range batch {
		d := e.Decision
		f.config.Log.Info().Str("verb", string(d.Verb)).Str("pool", d.Pool).Int("objects", len(d.Owners)).
			Str("by", d.By).Str("reason", d.Reason).Msg("operator decided")
	}
	return nil
}

// Submit returns once a decision is in the log. It moves the decision's time on
// if a clock that was ahead made the one which it replaces.
func (f *decisionFeed) Submit(ctx context.Context, d *events.Decision) error {
	if err := check(d); err != nil {
		return fmt.Errorf("the decision is of no use: %w", err)
	}
	if expired(d, time.Now()) {
		return errors.New("nothing is recorded: the preview is over an hour old; give the command again")
	}
	if f.config.ConfigMap == nil {
		f.follow(d, nil)
		return f.enter(ctx, d)
	}

	err := f.config.ConfigMap.Edit(ctx, func(data map[string]string) error {
		stored, _ := decode(keyOf(d), data[keyOf(d)]) // a damaged one is just replaced
		f.follow(d, stored)
		return put(data, d, time.Now())
	})
	if err != nil {
		return err
	}
	wait.Signal(f.wakeUp)
	for !f.decided(d) {
		select {
		case <-ctx.Done():
			return fmt.Errorf("the decision is in ConfigMap %s and will be carried out, but has not reached this daemon's log yet; "+
				"see \"edgesync status\"", f.config.ConfigMap)
		case <-time.After(logPoll):
		}
	}
	return nil
}

// follow dates a rollback or a resume after the one that it replaces, in the log and
// in the ConfigMap.
func (f *decisionFeed) follow(d, stored *events.Decision) {
	if !d.Verb.Lasts() {
		return
	}
	last := journal.Ask(f.config.Journal, func(s *projector.State) time.Time { return s.LastDecided(d) })
	if stored != nil && stored.Made.After(last) {
		last = stored.Made
	}
	if !d.Made.After(last) {
		d.Made = last.Add(time.Millisecond)
	}
}

// Run follows the ConfigMap until ctx ends, and then returns nil.
func (f *decisionFeed) Run(ctx context.Context) error {
	var failure string
	for {
		err := f.config.ConfigMap.Follow(ctx, watchTerm, func(data map[string]string) error { return f.see(ctx, data) })
		next := pause
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil:
			failure = ""
		case errors.Is(err, kube.ErrForbidden):
			if f.Refresh(ctx) == nil && err.Error() == failure {
				next = forbiddenPause
			}
		case !f.read.Load():
			f.config.OnRead(err)
		}
		if err != nil && err.Error() != failure {
			failure = err.Error()
			f.config.Log.Warn().Err(err).Msg("cannot follow operators' decisions; the pins that the log has stay")
		}
		select {
		case <-ctx.Done():
			return nil
		case <-f.wakeUp:
		case <-time.After(next):
		}
	}
}

func (f *decisionFeed) haveRead() {
	if !f.read.Swap(true) {
		f.config.OnRead(nil)
	}
}

// Refresh returns once the log has every decision that was made before the call,
// as far as edgesync may read them.
func (f *decisionFeed) Refresh(ctx context.Context) error {
	data, err := f.config.ConfigMap.Read(ctx)
	// An API server that is starting refuses everything, so a refusal counts only
	// once the cluster can be listed.
	if errors.Is(err, kube.ErrForbidden) {
		if err = f.config.Flush(ctx); err == nil {
			data, err = f.config.ConfigMap.Read(ctx)
		}
	}
	if errors.Is(err, kube.ErrForbidden) {
		f.haveRead() // routing needs no right to it
		return nil
	} else if err != nil {
		return err
	}
	return f.see(ctx, data)
}

func (f *decisionFeed) see(ctx context.Context, data map[string]string) error {
	select {
	case f.seeing <- struct{}{}:
		defer func() { <-f.seeing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	decisions, faults := DecodeDecisions(data)
	reported := f.damaged
	f.damaged = map[string]string{}
	for key, err := range faults {
		f.damaged[key] = data[key]
		if reported[key] != data[key] || data[key] == "" {
			f.config.Log.Error().Err(err).Stringer("configmap", f.config.ConfigMap).Str("key", key).
				Msg("a decision is damaged, and is skipped; make it again, or remove its key")
		}
	}
	if err := f.enter(ctx, decisions...); err != nil {
		return err
	}
	if f.config.OnData != nil {
		f.config.OnData(data, decisions)
	}
	f.haveRead()
	f.restore(ctx, data)
	return nil
}
