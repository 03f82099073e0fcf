package standin

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
)

const three = `"count":3,`

// statsPorts returns the base URL of each instance that is up.
func (r rig) statsPorts() (urls []string) {
	r.t.Helper()
	var m metadata
	must(r.t, json.Unmarshal([]byte(api(r.t, r.Server, "GET /v2/pools/web/metadata", "").body), &m))
	for _, end := range m.Stats {
		urls = append(urls, fmt.Sprintf("http://%s:%d", end.Private[0], end.Port))
	}
	return urls
}

// expectInstances requires of each instance that its config is "current" or
// "old", or that it is "silent".
func (r rig) expectInstances(want ...string) {
	r.t.Helper()
	urls := r.statsPorts()
	rendered := api(r.t, r.Server, "GET /v2/pools/web/lbconfig", "", "Accept", mediaText).body
	var got []string
	for _, url := range urls {
		switch a := fetch(r.t.Context(), http.MethodGet, url+"/_haproxy_getconfig", ""); {
		case a.status != http.StatusOK:
			got = append(got, "silent")
		case a.body == rendered:
			got = append(got, "current")
		default:
			got = append(got, "old")
		}
	}
	if !slices.Equal(got, want) {
		r.t.Errorf("the instances are %q, want %q", got, want)
	}
}

func TestInstancesFollowTheCount(t *testing.T) {
	r := newRig(t, Options{FollowCount: true})
	r.apply(poolJSON(three, httpToA, backendA))
	r.expectInstances("current", "current", "current")
	for _, url := range r.statsPorts() {
		fetch(t.Context(), http.MethodGet, url+"/_haproxy_health_check", "").expect(t, http.StatusOK, "")
		fetch(t.Context(), http.MethodGet, url+"/haproxy?stats;csv", "").expect(t, http.StatusOK, "\na,BACKEND,")
	}
	r.apply(poolJSON(`"count":2,`, httpToB, backendB))
	r.expectInstances("current", "current")
}

func TestRefusedConfigShowsOnTheStatsPorts(t *testing.T) {
	r := newRig(t, Options{FollowCount: true})
	r.apply(poolJSON(`"count":2,`, httpToA, backendA))
	if r.try(poolJSON(three, httpToB, backendJSON("b", "HTTP", portB, `"miscStrs":["nonsense"],`))) == nil {
		t.Error("HAProxy took the config")
	}
	r.expectInstances("old", "old", "silent")
	r.get(80, "/").expectFrom(t, "a")
}

func TestQuirksSetOneInstanceApart(t *testing.T) {
	r := newRig(t, Options{FollowCount: true})
	r.apply(poolJSON(`"count":4,`, httpToA, backendA))
	quirks := []Quirk{{Unreachable: true}, {Refuse: true}, {Late: time.Hour}}
	for i, q := range quirks {
		must(t, r.SetQuirk("web", i, q))
	}
	must(t, r.Put([]byte(poolJSON(`"count":4,`, httpToB, backendB))))
	r.expectInstances("silent", "old", "old", "current")
	r.get(80, "/").expectFrom(t, "b")
	for i := range quirks {
		must(t, r.SetQuirk("web", i, Quirk{}))
	}
	r.expectInstances("current", "current", "current", "current")
}

func TestRelaunchGoesOneInstanceAtATime(t *testing.T) {
	pem := certificate(t, "web.test")
	r := newRig(t, Options{FollowCount: true, RelaunchTime: time.Hour, Secrets: func(string, string) ([]byte, error) { return pem, nil }})
	r.apply(poolJSON(three, httpToA, backendA))
	secure := frontendJSON(443, "HTTPS", "a", `"certificates":["$SECRETS/web"],`)
	must(t, r.Put([]byte(poolJSON(three+`"secrets":[{"secret":"web","file":"web"}],`, httpToA+","+secure, backendA))))
	// The first is down, and the others lack the certificate.
	r.expectInstances("old", "old")
	r.get(80, "/").expectFrom(t, "a")

	r.SetRelaunchTime(10 * time.Millisecond)
	settle(t, r.Server)
	r.expectInstances("current", "current", "current")
	if errs := r.ConfigErrors(); len(errs) > 0 {
		t.Errorf("waiting for a turn counts as %v", errs)
	}
}

func TestRenderedConfigCanLagAWrite(t *testing.T) {
	r := newRig(t, Options{RenderDelay: time.Hour})
	r.apply(simple)
	must(t, r.Put([]byte(poolJSON("", httpToB, backendB))))
	r.expectInstances("current")
	if a := api(t, r.Server, "GET /v2/pools/web/lbconfig", "", "Accept", mediaText); !strings.Contains(a.body, "\nbackend a\n") {
		t.Errorf("the config has not lagged:\n%s", a.body)
	}
	r.SetRenderDelay(0)
	settle(t, r.Server)
	r.get(80, "/").expectFrom(t, "b")
}
