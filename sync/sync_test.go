package sync_test

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
	"github.com/edgesync/edgesync/sync"
)

func TestGuarantee1LogFirst(t *testing.T) {
	r := newRig(t)
	var checked atomic.Int32
	r.edgeLB.OnStored(func(w standin.Write) {
		latest, err := r.store.Latest("web", math.MaxUint64)
		if err != nil || latest.Event.Intent == nil || latest.Text != string(w.Body) {
			t.Errorf("Edge-LB got %s %s while the store had %+v, %v", w.Method, w.Body, latest, err)
		}
		checked.Add(1)
	})
	r.start()
	r.want("web", 1)
	r.awaitHistory("web", "create applied")
	r.want("web", 2)
	r.awaitHistory("web", "create applied update applied")
	r.want("web", 0)
	r.awaitHistory("web", "create applied update applied delete applied")

	// Without a log there is no write.
	reads := len(r.edgeLB.Requests())
	r.store.Close()
	r.want("web", 1)
	r.await("second attempt", func() bool { return len(r.edgeLB.Requests()) >= reads+2 })
	if n := checked.Load(); n != 3 {
		t.Errorf("%d writes, want 3", n)
	}
}

func TestRetryFollowsAReadOfItsOwn(t *testing.T) {
	r := newRig(t)
	r.put(`{"name":"web","haproxy":{}}`)
	r.edgeLB.Inject(standin.Fault{Method: http.MethodPut})
	var edited atomic.Bool
	r.edgeLB.OnRequest(func(req standin.Request) {
		if req.Method == http.MethodPut && !edited.Swap(true) {
			r.put(`{"name":"web","cpus":7,"haproxy":{}}`)
		}
	})
	r.want("web", 2)
	r.start()
	r.awaitHistory("web", "observed update not-applied observed update applied")
	if doc, _ := r.edgeLB.Pool("web"); !strings.Contains(string(doc), `"count":2,"cpus":7,`) {
		t.Errorf("the pool is %s, want both changes", doc)
	}
}

func TestFailedWriteThatTookEffectCountsAsApplied(t *testing.T) {
	for name, fault := range map[string]standin.Fault{"500": {}, "no answer": {Drop: true}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			fault.Method, fault.AfterEffect = http.MethodPost, true
			r.edgeLB.Inject(fault)
			r.want("web", 2)
			r.start()
			r.awaitHistory("web", "create applied")
			r.want("web", 3)
			r.awaitHistory("web", "create applied update applied")
			r.locked(func() {
				if o := r.log[1].Outcome; o.Error == "" || !o.Acknowledged.IsZero() {
					t.Errorf("the outcome is %+v, want the error and no acknowledgement", o)
				}
			})
		})
	}
}

func TestIntentThatACrashLeftOpenIsSettledByARead(t *testing.T) {
	for live, want := range map[string]string{
		`{"name":"web","namespace":"p","count":2,"haproxy":{}}`: "create applied",
		`{"name":"web","namespace":"q","count":2,"haproxy":{}}`: "create not-applied observed",
		``: "create not-applied create applied",
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t)
			intent := &events.Intent{Action: events.Create, Document: events.Whole(`{"name":"web","namespace":"p","count":2}`)}
			if _, err := r.store.Append(nil, events.Event{Type: events.WriteIntended, Pool: "web", Intent: intent}); err != nil {
				t.Fatal(err)
			}
			if live != "" {
				r.put(live)
			}
			r.want("web", 2)
			r.start()
			r.awaitHistory("web", want)
		})
	}
}

func TestRefusedUpdateWaitsForAnotherVersion(t *testing.T) {
	r := newRig(t)
	r.put(`{"name":"web","haproxy":{}}`)
	r.edgeLB.RefuseWrites(func(doc []byte) error {
		if strings.Contains(string(doc), `"count":13`) {
			return errors.New("unlucky")
		}
		return nil
	})
	r.want("web", 13)
	r.start()
	r.awaitHistory("web", "observed update refused failing")
	r.want("web", 14)
	r.awaitHistory("web", "observed update refused failing update applied recovered")
}

func TestPoolThatHangsHoldsNoOtherUp(t *testing.T) {
	r := newRig(t)
	for i := range 5 {
		name := fmt.Sprint("stuck", i)
		defer r.edgeLB.Inject(standin.Fault{Method: http.MethodPost, Pool: name, Hang: true, Times: -1})()
		r.want(name, 1)
	}
	r.start()
	r.awaitHistory("stuck4", "create")
	r.want("web", 1)
	r.awaitHistory("web", "create applied")
}

func TestPermitBoundsWhatIsDone(t *testing.T) {
	r := newRig(t)
	permit := func(p sync.Permit) {
		r.locked(func() { r.permit = p })
		r.syncer.Refresh()
	}
	r.put(`{"name":"web","haproxy":{}}`)
	r.permit = sync.Observe
	r.want("web", 2)
	r.start()
	r.awaitHistory("web", "observed")

	// The permit is withdrawn between the read and the write.
	r.edgeLB.OnRequest(func(req standin.Request) {
		if req.Path == "/v2/pools/web" && r.Permit() == sync.Write {
			r.put(`{"name":"web","cpus":7,"haproxy":{}}`)
			r.locked(func() { r.permit = sync.Nothing })
		}
	})
	permit(sync.Write)
	r.awaitHistory("web", "observed observed")
	r.edgeLB.OnRequest(nil)
	permit(sync.Write)
	r.awaitHistory("web", "observed observed update applied")
}

func TestSmallChangeToALargePoolGrowsTheLogByLittle(t *testing.T) {
	r := newRig(t)
	large := &edgelbclient.Pool{Name: "web"}
	for port := range 300 {
		large.HAProxy.Frontends = append(large.HAProxy.Frontends, edgelbclient.Frontend{Name: fmt.Sprint("f", port), Protocol: edgelbclient.TCP})
	}
	large.Ports = []int{80}
	large.Count = new(0) // so that the stand-in opens no ports
	doc, _ := large.MarshalJSON()
	r.put(string(doc))
	r.want("web", 2)
	r.edgeLB.Inject(standin.Fault{Path: "/v2/pools/web/metadata", Times: -1})
	r.start()
	r.awaitHistory("web", "observed update applied")
	r.stop()

	r.want("web", 3)
	r.start()
	r.awaitHistory("web", "observed update applied update applied")
	r.locked(func() {
		for _, e := range r.log[1:] {
			if text, _ := events.Encode(&e); len(text) > 1000 {
				t.Errorf("%s takes %d bytes", e.Type, len(text))
			}
		}
	})
	live, err := r.store.Live("web", math.MaxUint64)
	if stored, _ := r.edgeLB.Pool("web"); live.Text != string(stored) || err != nil {
		t.Errorf("the log gives %.200s, %v; Edge-LB has %.200s", live.Text, err, stored)
	}
}

func TestListingThatFailsHoldsNoKnownPoolUp(t *testing.T) {
	r := newRig(t)
	r.want("web", 1)
	r.start()
	r.awaitHistory("web", "create applied")

	r.edgeLB.Inject(standin.Fault{Method: http.MethodGet, Path: "/v2/pools", Times: -1})
	r.locked(func() { r.counts["web"] = 2 }) // as if its wake had met a stale view
	r.syncer.Refresh()
	r.awaitHistory("web", "create applied update applied")
}

func TestResetRecordsAPoolWhoseLoopIsBusy(t *testing.T) {
	r := newRig(t)
	r.put(`{"name":"web","haproxy":{}}`)
	r.permit = sync.Observe
	r.want("web", 5)
	histories := make(chan string, 2)
	r.onListed = func(listed bool) {
		if listed {
			histories <- r.history("web")
		}
	}
	defer r.edgeLB.Inject(standin.Fault{Method: http.MethodGet, Path: "/v2/pools/web", Hang: true})()
	r.start()
	<-histories
	r.await("read", func() bool {
		return slices.ContainsFunc(r.edgeLB.Requests(), func(req standin.Request) bool { return req.Path == "/v2/pools/web" })
	})

	r.put(`{"name":"web","cpus":7,"haproxy":{}}`)
	r.syncer.Reset()
	if got := <-histories; got != "observed observed" {
		t.Errorf("the listing ends with the history %q, which lacks the last leader's write", got)
	}
	r.locked(func() { r.permit = sync.Write })
	r.syncer.Refresh()
	r.awaitHistory("web", "observed observed update applied")
}

func TestReadFromBeforeAResetIsNeverWrittenOver(t *testing.T) {
	r := newRig(t)
	r.put(`{"name":"web","haproxy":{}}`)
	r.permit = sync.Observe
	r.want("web", 2)
	// The last leader's final write, and the takeover, come while a standby's
	// attempt is under way.
	var tookOver atomic.Bool
	r.onPlan = func() {
		read := slices.ContainsFunc(r.edgeLB.Requests(), func(req standin.Request) bool { return req.Path == "/v2/pools/web" })
		if read && !tookOver.Swap(true) {
			r.put(`{"name":"web","cpus":7,"haproxy":{}}`)
			r.syncer.Reset()
			r.locked(func() { r.permit = sync.Write })
		}
	}
	r.start()
	r.awaitHistory("web", "observed observed update applied")
	if doc, _ := r.edgeLB.Pool("web"); !strings.Contains(string(doc), `"count":2,"cpus":7,`) {
		t.Errorf("the pool is %s, want both changes", doc)
	}
}

func TestWriteIsFollowedByRereadsThatPlanOnlyAChangedPool(t *testing.T) {
	r := newRig(t)
	var plans, reads atomic.Int32
	r.onPlan = func() { plans.Add(1) }
	r.edgeLB.OnRequest(func(req standin.Request) {
		if req.Path == "/v2/pools/web" && req.Method == http.MethodGet {
			reads.Add(1)
		}
	})
	r.want("web", 2)
	r.start()
	r.awaitHistory("web", "create applied")
	// The write has a read before and after it, and a plan for each.
	r.await("two rereads", func() bool { return reads.Load() >= 4 })
	if plans.Load() != 2 {
		t.Errorf("the pool was planned %d times, want 2", plans.Load())
	}
	r.put(`{"apiVersion":"V2","name":"web","namespace":"p","count":5,"haproxy":{}}`)
	r.awaitHistory("web", "create applied observed update applied")
}

func TestRedactionMarkerIsNeverSent(t *testing.T) {
	r := newRig(t)
	r.put(`{"name":"web","haproxy":{},"environmentVariables":{"KEY":"secret"}}`)
	r.redacts = true
	r.want("web", 2)
	r.start()
	r.awaitHistory("web", "observed update refused failing")
	if writes := r.edgeLB.Writes(); len(writes) > 0 {
		t.Errorf("Edge-LB was sent %s", writes[0].Body)
	}
}
