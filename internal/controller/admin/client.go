package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path/filepath"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/rollout"
	"github.com/edgesync/edgesync/internal/system/socket"
	"github.com/edgesync/edgesync/store"
)

// ErrNoDaemon is returned by a [Client] when no process holds the store.
var ErrNoDaemon = errors.New("no daemon is running")

// errSilent means that the socket is closed, or was closed in mid-answer.
var errSilent = errors.New("the daemon does not answer")

const (
	defaultTimeout = 30 * time.Second
	// replyMargin is the time that the daemon has to say why it has timed out.
	replyMargin = 2 * time.Second
	// restartTime is how long a daemon may hold the store without answering, as
	// it does while it starts or stops.
	restartTime = 10 * time.Second
)

// Client is the [Daemon] that holds a store. If that dies in mid-answer, its
// successor may get the request again.
type Client struct{ Log *store.Reader }

// Examine implements [Daemon].
func (c Client) Examine(ctx context.Context, needs Needs) (Examined, error) {
	return call[Examined](ctx, c.Log, examineRoute, needs)
}

// Decide implements [Daemon].
func (c Client) Decide(ctx context.Context, d events.Decision) (events.Decision, error) {
	return call[events.Decision](ctx, c.Log, decideRoute, d)
}

// CatchUp implements [Daemon].
func (c Client) CatchUp(ctx context.Context, object events.Ref) (CaughtUp, error) {
	return call[CaughtUp](ctx, c.Log, catchUpRoute, object)
}

// Attribute implements [Daemon].
func (c Client) Attribute(ctx context.Context, batch []events.Event) (int, error) {
	return call[int](ctx, c.Log, attributeRoute, batch)
}

// Servers implements [Daemon].
func (c Client) Servers(ctx context.Context, pool string) (rollout.Servers, error) {
	return call[rollout.Servers](ctx, c.Log, serversRoute, pool)
}

// Health implements [Daemon].
func (c Client) Health(ctx context.Context) (Health, error) {
	return call[Health](ctx, c.Log, healthRoute, struct{}{})
}

func call[Answer, Request any](ctx context.Context, log *store.Reader, route string, request Request) (answer Answer, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return answer, err
	}
	timeout := defaultTimeout
	if deadline, set := ctx.Deadline(); set {
		timeout = time.Until(deadline)
	}
	// The deadline is passed on to the daemon, whose error says more than ours.
	waiting, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout+replyMargin)
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.Canceled) {
			cancel()
		}
	})()

	client := socket.Client(filepath.Join(filepath.Dir(log.Path()), socketName))
	address := "http://edgesync" + route + "?timeout=" + url.QueryEscape(timeout.String())
	giveUp := time.Now().Add(restartTime)
	for log.InUse() {
		reply, err := post(waiting, client, address, body)
		switch {
		case err == nil:
			err = json.Unmarshal(reply, &answer)
			return answer, err
		case errors.Is(waiting.Err(), context.Canceled):
			return answer, context.Canceled
		case !errors.Is(err, errSilent), waiting.Err() != nil:
			return answer, err
		case time.Now().After(giveUp):
			return answer, fmt.Errorf("%w; if it is of another release, use its own binary", err)
		}
		time.Sleep(20 * time.Millisecond)
	}
	return answer, fmt.Errorf("%w on %s", ErrNoDaemon, log.Path())
}

func post(ctx context.Context, client *http.Client, address string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if errors.Is(err, fs.ErrPermission) {
		return nil, err
	}
	if err != nil {
		return nil, errSilent
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return nil, errSilent
	case response.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("the daemon says: %s", bytes.TrimSpace(reply))
	}
	return reply, nil
}
