// Package control is what commands ask of a running daemon, over the store's
// Unix socket, beyond reading its log.
package control

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/backstage"
	"github.com/edgesync/edgesync/store"
)

// Daemon is implemented by the daemon, and by [Client] on its behalf.
type Daemon interface {
	// Examine says whether a pin could be carried out.
	Examine(ctx context.Context, needs Needs) (Examined, error)
	// Decide returns once a decision is in the log. It may move its time on, so
	// that it comes after the one that it replaces.
	Decide(ctx context.Context, d events.Decision) (events.Decision, error)
	// CatchUp returns once the log has the current version of an object or, for
	// the zero Ref, of all.
	CatchUp(ctx context.Context, object events.Ref) (CaughtUp, error)
	// Health returns at once.
	Health(ctx context.Context) (Health, error)
}

// Needs are what a pin relies on outside its pool.
type Needs struct {
	NodePorts []int
	Secrets   []string
}

// Examined is how a pin's Needs stand.
type Examined struct {
	// Holders are the Services that have its node ports now.
	Holders []events.Object
	// Gone are those of its secrets that are no longer in DC/OS.
	Gone []string
}

// CaughtUp is the daemon's word that its log is current.
type CaughtUp struct {
	// Exists says whether the cluster has the object, ours or not.
	Exists bool
	// Checks says whether the daemon asks instances what they run.
	Checks bool
}

// request has one field set besides Patience.
type request struct {
	// Patience is how long the daemon may take.
	Patience time.Duration
	Examine  *Needs           `json:",omitempty"`
	Decide   *events.Decision `json:",omitempty"`
	CatchUp  *events.Ref      `json:",omitempty"`
	Health   bool             `json:",omitempty"`
}

// Handler returns the function for the store's OnCall.
func Handler(d Daemon) func(context.Context, []byte) ([]byte, error) {
	return func(ctx context.Context, text []byte) ([]byte, error) {
		var r request
		if err := json.Unmarshal(text, &r); err != nil {
			return nil, err
		}
		ctx, cancel := context.WithTimeout(ctx, r.Patience)
		defer cancel()
		switch {
		case r.Examine != nil:
			return encode(d.Examine(ctx, *r.Examine))
		case r.Decide != nil:
			return encode(d.Decide(ctx, *r.Decide))
		case r.CatchUp != nil:
			return encode(d.CatchUp(ctx, *r.CatchUp))
		case r.Health:
			return encode(d.Health(ctx))
		}
		return nil, errors.New("it does not know this request; use the daemon's own binary")
	}
}

func encode[T any](answer T, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return json.Marshal(answer)
}

// Client is the [Daemon] that holds a store. Its methods give
// [backstage.ErrNoDaemon] if none does.
type Client struct{ Log *store.Reader }

// Examine implements [Daemon].
func (c Client) Examine(ctx context.Context, needs Needs) (Examined, error) {
	return call[Examined](ctx, c.Log, request{Examine: &needs})
}

// Decide implements [Daemon].
func (c Client) Decide(ctx context.Context, d events.Decision) (events.Decision, error) {
	return call[events.Decision](ctx, c.Log, request{Decide: &d})
}

// CatchUp implements [Daemon].
func (c Client) CatchUp(ctx context.Context, object events.Ref) (CaughtUp, error) {
	return call[CaughtUp](ctx, c.Log, request{CatchUp: &object})
}

const (
	defaultPatience = 30 * time.Second
	// lastWord is the time that the daemon has to say why it has run out of time.
	lastWord = 2 * time.Second
)

func call[T any](ctx context.Context, log *store.Reader, r request) (answer T, err error) {
	r.Patience = defaultPatience
	if deadline, set := ctx.Deadline(); set {
		r.Patience = time.Until(deadline)
	}
	waiting, cancel := context.WithTimeoutCause(context.WithoutCancel(ctx), r.Patience+lastWord, errors.New("the daemon does not answer"))
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.Canceled) {
			cancel()
		}
	})()

	text, err := json.Marshal(r)
	if err == nil {
		text, err = backstage.Reader(log).Call(waiting, text)
	}
	if err == nil {
		err = json.Unmarshal(text, &answer)
	}
	return answer, err
}
