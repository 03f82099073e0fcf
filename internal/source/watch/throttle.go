package watch

import (
	"context"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/source/kube"
	"github.com/edgesync/edgesync/internal/system/wait"
)

// Secrets are the dearest kind to read, and so the first that a busy server
// throttles. That does not end the view. The log keeps the Secrets that it has,
// and a plan takes no certificate away for a Secret that the log lacks.

// These bound the pause after a refusal, unless the server asks for a longer one.
const (
	firstThrottlePause = time.Second
	lastThrottlePause  = 30 * time.Second
)

func isSecretsThrottle(kind events.Kind, err error) bool {
	return kind == events.KindSecret && kube.IsThrottled(err)
}

// outwait repeats a request for Secrets for as long as it is throttled, each time
// after the wait that the server has asked for. err is the first refusal.
func (s *session) outwait(ctx context.Context, err error, request func() error) error {
	s.config.Log.Warn().Err(err).Msg("Secrets are throttled; their changes wait, and all others flow")
	s.secretsLate.Store(true)
	defer s.secretsLate.Store(false)
	for pause := firstThrottlePause; kube.IsThrottled(err); pause = min(2*pause, lastThrottlePause) {
		if err := wait.Sleep(ctx, max(pause, kube.RetryAfter(err))); err != nil {
			return err
		}
		err = request()
	}
	if err == nil {
		s.config.Log.Info().Msg("Secrets can be read again")
	}
	return err
}

// relistAfterThrottle lets a session run without Secrets, and replaces it once
// they can be listed.
func (s *session) relistAfterThrottle(ctx context.Context, refusal error) {
	s.secretsUnlisted = true
	s.workers.Go(func() {
		err := s.outwait(ctx, refusal, func() error {
			_, err := s.client.List(ctx, s.apis.Resource(events.KindSecret))
			return err
		})
		if err == nil {
			err = errRelist
		}
		s.fail(err)
	})
}

// secretsThrottled reports whether the session is waiting to read Secrets again.
func (s *session) secretsThrottled() bool { return s.secretsUnlisted || s.secretsLate.Load() }
