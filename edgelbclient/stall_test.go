package edgelbclient_test

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
)

// stalling sends a status and then a byte a second for ever or, if it is 0,
// nothing at all.
type stalling int

func (s stalling) RoundTrip(r *http.Request) (*http.Response, error) {
	if s == 0 {
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	body, sender := io.Pipe()
	go func() {
		for r.Context().Err() == nil {
			_, _ = sender.Write([]byte(" "))
			select {
			case <-r.Context().Done():
			case <-time.After(time.Second):
			}
		}
		sender.CloseWithError(r.Context().Err())
	}()
	return &http.Response{StatusCode: int(s), Header: http.Header{"Content-Type": {jsonType}}, Body: body}, nil
}

func TestEveryCallGivesUpOnSilenceAndOnATrickle(t *testing.T) {
	for _, status := range []stalling{0, http.StatusOK, http.StatusNotFound, http.StatusConflict} {
		synctest.Test(t, func(t *testing.T) {
			config := edgelbclient.Config{BaseURL: memoryURL, HTTPClient: &http.Client{Transport: status}}
			secrets, err := edgelbclient.NewSecrets(config)
			if err != nil {
				t.Fatal(err)
			}
			all := maps.Clone(calls)
			all["Secrets.Get"] = func(ctx context.Context, _ *edgelbclient.Client) error { return errorOf(secrets.Get(ctx, "a")) }
			all["Secrets.Create"] = func(ctx context.Context, _ *edgelbclient.Client) error { return secrets.Create(ctx, "a", nil) }
			all["Secrets.Update"] = func(ctx context.Context, _ *edgelbclient.Client) error { return secrets.Update(ctx, "a", nil) }
			all["Secrets.Delete"] = func(ctx context.Context, _ *edgelbclient.Client) error { return secrets.Delete(ctx, "a") }
			for name, call := range all {
				began := time.Now()
				err := call(t.Context(), newClient(t, config))
				if err == nil || !matchesOnly(err, nil) || status == 0 && !errors.Is(err, context.DeadlineExceeded) || time.Since(began) != 30*time.Second {
					t.Errorf("%s, status %d: after %v the error is %v, and matches %v", name, status, time.Since(began), err, sentinelOf(err))
				}
			}
		})
	}
}
