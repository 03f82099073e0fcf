package sync_test

import (
	"net/http"
	"testing"

	"github.com/edgesync/edgesync/internal/sandbox/standin"
)

func TestPoolThatAListLacksIsNotTakenForGone(t *testing.T) {
	r := newRig(t)
	emptyList := standin.Fault{Method: http.MethodGet, Path: "/v2/pools", Status: http.StatusOK, ContentType: "application/json", Body: "[]"}
	listed := make(chan string, 2)
	r.onListed = func(done bool) {
		if done {
			listed <- r.history("web")
		}
	}
	r.put(`{"name":"web","haproxy":{}}`)
	r.want("web", 1)

	r.edgeLB.Inject(emptyList)
	r.start()
	if got := <-listed; got != "observed" {
		t.Errorf("with an empty store, the first listing ends with the history %q", got)
	}

	r.edgeLB.Inject(emptyList)
	r.syncer.Reset()
	<-listed
	r.want("web", 2)
	r.awaitHistory("web", "observed update applied")
}
