// Package notify tells people what the log says that they should know, through an
// incoming webhook of Slack or Mattermost. Each thing is told at least once.
package notify

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/system/wait"
	"github.com/edgesync/edgesync/store"
)

const (
	// poll is the time between two looks at the log.
	poll = time.Second
	// A message goes once nothing has been added to it for quiet, or once its first
	// line has waited for longestBurst.
	quiet        = 5 * time.Second
	longestBurst = 30 * time.Second
	// standbyDelay is how long a standby leaves it to the leader to tell something.
	standbyDelay = time.Minute
	// These bound the pause after a failure, unless the receiver asks for more.
	firstRetry = 2 * time.Second
	lastRetry  = 5 * time.Minute
)

// Config holds a Notifier's parts.
type Config struct {
	Store *store.Reader
	// URLFile has the webhook's URL, and may change.
	URLFile string
	// Sender names this daemon in its messages.
	Sender string
	// Describe returns the gist of an event.
	Describe func(*events.Event) string
	// Explain says who made an observed version of a pool.
	Explain func(context.Context, *events.Event) (Change, error)
	// ConfigMap is the one that replicas share. It is nil if there is no election.
	ConfigMap ConfigMap
	// DryRun says that writes are held on purpose.
	DryRun bool
	// RecordOnly says that the daemon manages no pool. It then tells of changes to any.
	RecordOnly bool
	Log        zerolog.Logger
}

// Notifier follows a log, and posts messages. Only Lag may be called during Run.
type Notifier struct {
	config  Config
	webhook *webhook
	state   state
	// unsaved says that the state differs from its file.
	unsaved bool

	retry *backoff.ExponentialBackOff
	// These are the earliest times of the next post and of the next edit of the ConfigMap.
	postAt, shareAt time.Time
	// failures has the error that was last logged under each message.
	failures map[string]string
	oldest   atomic.Pointer[time.Time]
}

// New returns a Notifier that goes on where the last one stopped. The first one
// of a store starts at the log's end.
func New(config Config) (*Notifier, error) {
	hook, err := newWebhook(config.URLFile, config.Log)
	if err != nil {
		return nil, err
	}
	n := &Notifier{config: config, webhook: hook, failures: map[string]string{}}
	n.retry = backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(firstRetry), backoff.WithMaxInterval(lastRetry), backoff.WithMaxElapsedTime(0))
	if err := n.load(); err != nil {
		return nil, err
	}
	n.save()
	return n, nil
}

// Run tells people until ctx ends, and then returns nil.
func (n *Notifier) Run(ctx context.Context) error {
	for wait.Sleep(ctx, poll) == nil {
		n.step(ctx, time.Now())
	}
	return nil
}

// Lag returns how long the oldest thing that is yet to be told has waited.
func (n *Notifier) Lag() time.Duration {
	if oldest := n.oldest.Load(); oldest != nil {
		return max(0, time.Since(*oldest))
	}
	return 0
}

func (n *Notifier) step(ctx context.Context, now time.Time) {
	n.warn("cannot read the log for notifications", n.read(ctx, now))
	n.save()
	if n.due(now) {
		n.warn("cannot read what other replicas have told", n.dropTold(ctx))
	}
	if n.due(now) {
		n.warn("cannot notify; the message is kept, and tried again", n.post(ctx, now))
	}
	n.save()
	n.share(ctx, now)
	n.save()
}

// age is the distance to a time, which a clock that steps back leaves in the future.
func age(t, now time.Time) time.Duration { return now.Sub(t).Abs() }

// due reports whether it is time to post what is pending.
func (n *Notifier) due(now time.Time) bool {
	pending := n.state.Pending
	if len(pending) == 0 || now.Before(n.postAt) {
		return false
	}
	waited := age(pending[0].Time, now)
	if n.isStandby() {
		return waited >= standbyDelay
	}
	return waited >= longestBurst || age(pending[len(pending)-1].Time, now) >= quiet
}

func (n *Notifier) isStandby() bool { return n.config.ConfigMap != nil && !n.state.Leads }

func (n *Notifier) post(ctx context.Context, now time.Time) error {
	began := time.Now()
	retryAfter, err := n.webhook.post(ctx, message(n.config.Sender, n.state.Pending, n.state.Dropped))
	if err != nil {
		n.postAt = now.Add(time.Since(began) + max(retryAfter, n.retry.NextBackOff()))
		return err
	}
	n.retry.Reset()
	n.noteTold(now)
	n.state.Pending = nil
	n.state.Dropped = 0
	n.unsaved = true
	return nil
}

// warn logs an error, unless it only repeats the last one.
func (n *Notifier) warn(message string, err error) {
	switch {
	case err == nil:
		delete(n.failures, message)
	case errors.Is(err, context.Canceled):
	case err.Error() != n.failures[message]:
		n.failures[message] = err.Error()
		n.config.Log.Warn().Err(err).Msg(message)
	}
}
