package ingest

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/sandbox/diary"
	"github.com/edgesync/edgesync/internal/source/kube"
)

func TestLogDoesNotLookFreshWhileARestartWaitsForTheAPIServer(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) > 1 {
			cancel()
		}
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer server.Close()
	client, err := kube.NewClient(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	killed, err := journal.Open(diary.New(t, t.TempDir()).Store)
	if err != nil {
		t.Fatal(err)
	}

	in := &Ingester{config: Config{Journal: killed, Cluster: client}}
	if err := in.Begin(ctx); err == nil || journal.Ask(killed, (*projector.State).Daemon).Stale == "" {
		t.Errorf("the start gives %v, and the log says that the view is fresh", err)
	}
}
