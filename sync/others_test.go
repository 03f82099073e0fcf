package sync_test

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
	"github.com/edgesync/edgesync/sync"
)

// startRecording starts a Syncer that records others' pools, and waits until it has.
func (r *rig) startRecording() {
	r.others = func(apiVersion string) sync.Others {
		state := projector.New()
		for _, e := range r.events() {
			state.Apply(&e)
		}
		names := slices.DeleteFunc(state.OtherPools(), func(name string) bool { return state.OtherAPIVersion(name) != apiVersion })
		return sync.Others{Pools: names, Unread: state.Unread(apiVersion)}
	}
	before := r.requests()["/config"]
	r.start()
	r.await("first listing", func() bool { return r.requests()["/config"] > before })
	r.relist()
}

func (r *rig) events() (log []events.Event) {
	r.locked(func() { log = slices.Clone(r.log) })
	return log
}

func (r *rig) requests() map[string]int {
	byPath := map[string]int{}
	for _, request := range r.edgeLB.Requests() {
		byPath[request.Path]++
	}
	return byPath
}

// relist has the pools listed twice. Then the first listing is in the log.
func (r *rig) relist() {
	r.t.Helper()
	for range 2 {
		before := r.requests()["/config"]
		r.syncer.Refresh()
		r.await("listing", func() bool { return r.requests()["/config"] > before })
	}
}

func TestIdlePoolsOfOthersCostOnlyTheListings(t *testing.T) {
	r := newRig(t)
	for i := range 200 {
		r.put(fmt.Sprintf(`{"name":"hand-%d","count":0,"haproxy":{}}`, i))
	}
	r.edgeLB.AddV1Pool("old")
	r.startRecording()
	r.stop()
	r.startRecording()

	if n := len(r.events()); n != 201 {
		t.Errorf("the log has %d events, want one for each of 201 pools", n)
	}
	if diff := cmp.Diff(map[string]int{"/v2/pools": 6, "/config": 6}, r.requests()); diff != "" {
		t.Errorf("the requests of six listings (-want +got):\n%s", diff)
	}
}

func TestAShortListRecordsNoDeletionOfOthersPools(t *testing.T) {
	r := newRig(t)
	r.put(`{"name":"web","haproxy":{}}`)
	r.edgeLB.AddV1Pool("old")
	r.startRecording()
	for path, body := range map[string]string{"/v2/pools": "[]", "/config": `{"pools":[]}`} {
		r.edgeLB.Inject(standin.Fault{Method: http.MethodGet, Path: path, Times: -1, Status: http.StatusOK, ContentType: "application/json", Body: body})
	}
	r.relist()
	if log := r.events(); len(log) != 2 {
		t.Fatalf("the log has %d events, want the first two alone", len(log))
	}

	r.edgeLB.Delete("web")
	r.edgeLB.Delete("old")
	r.relist()
	for _, pool := range []string{"web", "old"} {
		r.awaitHistory(pool, "recorded recorded")
		if v, err := r.store.Live(pool, math.MaxUint64); err != nil || v.Text != "" {
			t.Errorf("once it is deleted, %s is %q, %v", pool, v.Text, err)
		}
	}
}

func TestAChangeOfAnothersPoolIsDatedByTheListingBefore(t *testing.T) {
	r := newRig(t)
	r.put(`{"name":"web","haproxy":{}}`)
	r.startRecording()
	r.put(`{"name":"web","count":2,"haproxy":{}}`)
	r.relist()

	log := r.events()
	if len(log) != 2 {
		t.Fatalf("the log has %d events, want 2", len(log))
	}
	if at := log[0].Live.Unchanged; !at.IsZero() {
		t.Errorf("the pool is said to have been absent at %s", at)
	}
	if at := log[1].Live.Unchanged; !at.After(log[0].Time) || !at.Before(log[1].Time) {
		t.Errorf("it was last unchanged at %s, want between %s and %s", at, log[0].Time, log[1].Time)
	}
}

func TestPoolsThatMayNotBeReadAreToldOnce(t *testing.T) {
	r := newRig(t)
	r.edgeLB.AddV1Pool("old")
	lift := r.edgeLB.Inject(standin.Fault{Path: "/config", Times: -1, Status: http.StatusForbidden})
	r.want("web", 1)
	r.startRecording()
	r.awaitHistory("web", "create applied")
	if reason := r.others("V1").Unread; !strings.Contains(reason, "403") || r.others("V2").Unread != "" {
		t.Errorf("V1 pools are unread because %q, and V2 pools because %q", reason, r.others("V2").Unread)
	}

	lift()
	r.relist()
	r.awaitHistory("old", "recorded")
	if got := r.history(""); got != "pools.unread pools.unread" || r.others("V1").Unread != "" {
		t.Errorf("the log tells %q, and ends with the reason %q", got, r.others("V1").Unread)
	}
}

func TestALoopGoesOnWithARecordedHistory(t *testing.T) {
	r := newRig(t)
	r.put(`{"name":"web","namespace":"p","haproxy":{}}`)
	r.startRecording()
	r.want("web", 2)
	r.awaitHistory("web", "recorded observed update applied")
	r.relist()
	r.awaitHistory("web", "recorded observed update applied")
	if v, err := r.store.Live("web", math.MaxUint64); err != nil || !strings.Contains(v.Text, `"count":2`) {
		t.Errorf("the pool is %q, %v", v.Text, err)
	}
}

func TestAV1PoolStaysRecordedBesideALoopOfItsName(t *testing.T) {
	r := newRig(t)
	r.edgeLB.AddV1Pool("web")
	r.startRecording()
	r.want("web", 1)
	r.awaitHistory("web", "recorded failing")

	r.edgeLB.PutV1("web", []byte(`{"count":3,"environmentVariables":{"KEY":"s3cr3t"},"haproxy":{"backends":[{"servers":[{"miscStr":"token=s3cr3t"}]}]}}`))
	r.relist()
	r.awaitHistory("web", "recorded failing recorded")
	v, err := r.store.Live("web", math.MaxUint64)
	if err != nil || !strings.Contains(v.Text, `"servers"`) || strings.Contains(v.Text, "s3cr3t") {
		t.Errorf("the pool is %q, %v", v.Text, err)
	}
	if writes := r.edgeLB.Writes(); len(writes) > 0 {
		t.Fatalf("%s was sent for the V1 pool", writes[0].Method)
	}

	r.edgeLB.Delete("web")
	r.relist()
	r.await("creation", func() bool { return strings.Contains(r.history("web"), "create applied") })
}
