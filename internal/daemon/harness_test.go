package daemon

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	"k8s.io/client-go/rest"

	"github.com/edgesync/edgesync/internal/controller/admin"
	"github.com/edgesync/edgesync/store"
)

type unreachable struct{}

func (unreachable) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("no route")
}

// synctest fails a test that leaves a goroutine behind.
func TestStopBeforeTheClusterAnswersLeavesNoGoroutine(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		harness := Harness{
			Cluster: &rest.Config{Host: "http://127.0.0.1:1", Transport: unreachable{}},
			Serve:   func(context.Context, *store.Store, admin.Daemon) error { return nil },
		}
		if err := RunIn(ctx, harness, Options{DataDir: dir, Resync: time.Minute}, zerolog.Nop()); err != nil {
			t.Error(err)
		}
	})
}
