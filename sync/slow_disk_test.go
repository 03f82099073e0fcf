package sync_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
)

// duringFirstIntent has f called before the commit of the first intent returns,
// as a slow disk leaves time for.
func (r *rig) duringFirstIntent(f func()) {
	var done atomic.Bool
	r.onCommit = func(e events.Event) {
		if e.Intent != nil && !done.Swap(true) {
			f()
		}
	}
}

func TestGuarantee4EditDuringACommitIsNotOverwritten(t *testing.T) {
	r := newRig(t)
	r.put(`{"name":"web","haproxy":{}}`)
	r.duringFirstIntent(func() { r.put(`{"name":"web","cpus":7,"haproxy":{}}`) })
	r.want("web", 2)
	r.start()
	r.awaitHistory("web", "observed update not-applied observed update applied")
	if doc, _ := r.edgeLB.Pool("web"); !strings.Contains(string(doc), `"count":2,"cpus":7,`) {
		t.Errorf("the pool is %s, want both changes", doc)
	}
}

func TestPoolThatIsEditedDuringACommitIsPlannedAgainBeforeItsDeletion(t *testing.T) {
	r := newRig(t)
	r.put(`{"name":"web","haproxy":{}}`)
	r.duringFirstIntent(func() { r.put(`{"name":"web","cpus":7,"haproxy":{}}`) })
	r.want("web", 0)
	r.start()
	r.awaitHistory("web", "observed delete not-applied observed delete applied")
}

func TestLastReadThatFailsIsNoRefusalOfTheWrite(t *testing.T) {
	r := newRig(t)
	r.put(`{"name":"web","haproxy":{}}`)
	r.duringFirstIntent(func() {
		r.edgeLB.Inject(standin.Fault{Method: http.MethodGet, Path: "/v2/pools/web", Status: http.StatusBadRequest})
	})
	r.want("web", 2)
	r.start()
	r.awaitHistory("web", "observed update not-applied update applied")
}
