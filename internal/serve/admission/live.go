package admission

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/rs/zerolog"
	"k8s.io/client-go/rest"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/gate"
	"github.com/edgesync/edgesync/internal/controller/ingest"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/system/wait"
)

// Config connects a Webhook to a running daemon.
type Config struct {
	Journal *journal.Journal
	Gate    *gate.Gate
	Source  *ingest.Ingester
	// Settings are those that the daemon was started with.
	Settings events.Settings
	DryRun   bool
	Log      zerolog.Logger
}

// New returns a Webhook that answers from the daemon's fold.
func New(config Config) *Webhook {
	w := &Webhook{
		Ours:     config.Source.Ours,
		PoolFor:  config.poolFor,
		DklbRuns: func() bool { return config.Gate.State().DklbRuns() },
		DryRun:   config.DryRun,
		Log:      config.Log,
	}
	if config.Settings.Policy != nil {
		w.Breaches = config.breaches
	}
	return w
}

func (c Config) poolFor(obj events.Object) (name string, certain bool) {
	certain = c.Gate.State().Listed
	c.Journal.Read(func(s *projector.State) {
		if startIsLogged := s.Settings().Equal(ingest.StartSettings(c.Settings, s.Settings())); !startIsLogged {
			s = projector.New()
			s.Apply(&events.Event{Type: events.SettingsChanged, Settings: &c.Settings})
		}
		name = s.PoolFor(obj)
	})
	return name, certain
}

// breaches refuses nothing until the log is current. A quota, or whose a
// generated pool is, would be judged wrongly before that.
func (c Config) breaches(obj events.Object) (faults, warnings []string) {
	current := c.Gate.State().Current()
	c.Journal.Read(func(s *projector.State) { faults, warnings = s.Breaches(obj) })
	if !current {
		return nil, append(faults, warnings...)
	}
	return faults, warnings
}

// registerPoll is how often the gate is asked whether to register.
const registerPoll = 500 * time.Millisecond

// Keep applies the registration once writes are allowed, and again after each
// hold: a dklb that ran meanwhile has put its own there. It returns nil when ctx ends.
func (r Registration) Keep(ctx context.Context, g *gate.Gate, client rest.Interface, log zerolog.Logger) error {
	retry := backoff.NewExponentialBackOff(backoff.WithMaxInterval(time.Minute), backoff.WithMaxElapsedTime(0))
	registered := false
	for {
		pause := registerPoll
		state := g.State()
		if state.Held() != "" {
			registered = false
		}
		if !registered && state.MayWrite() {
			call, cancel := context.WithTimeout(ctx, 10*time.Second)
			err := r.Apply(call, client)
			cancel()
			registered = err == nil
			if registered {
				retry.Reset()
				log.Info().Msg("admission webhook registered")
			} else if ctx.Err() == nil {
				pause = retry.NextBackOff()
				log.Warn().Err(err).Dur("retry", pause).Msg("cannot register the admission webhook")
			}
		}
		if wait.Sleep(ctx, pause) != nil {
			return nil
		}
	}
}
