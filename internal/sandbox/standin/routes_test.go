package standin

import (
	"encoding/json"
	"net/http"
	"net/netip"
	"runtime"
	"strings"
	"testing"
	"time"
)

func TestRoutes(t *testing.T) {
	s := start(t, Options{})
	const js, txt = mediaJSON, mediaText
	type step struct {
		request, body string
		status        int
		media, part   string
		headers       []string
	}
	run := func(steps ...step) {
		t.Helper()
		for _, st := range steps {
			got := api(t, s, st.request, st.body, st.headers...)
			if media := got.header.Get("Content-Type"); got.status != st.status || media != st.media || !strings.Contains(got.body, st.part) {
				t.Errorf("%s: got %d %s %q, want %d %s with %q", st.request, got.status, media, got.body, st.status, st.media, st.part)
			}
		}
	}
	asText := []string{"Content-Type", txt}
	invalid := inPool(`"ports":[1,1],`)
	run(
		step{"GET /ping", "", 200, txt, "pong", []string{"Accept", "application/json, text/*;q=0.5"}},
		step{"GET /version", "", 200, txt, Version, nil},
		step{"GET /version", "", 406, js, `"code":406`, []string{"Accept", js}},
		step{"GET /v2/pools", "", 406, js, `"code":406`, []string{"Accept", txt}},
		step{"POST /v2/pools", simple, 415, js, `"code":415`, asText},
		step{"PATCH /v2/pools/web", simple, 405, js, `"code":405`, nil},
		step{"GET /v3/pools", "", 404, js, "no route", nil},
		step{"GET /v2/pools", "", 200, js, "[]", nil},
		step{"GET /v2/lbtemplate", "", 200, txt, "{{range .Frontends}}", nil},

		step{"GET /v2/pools/web", "", 404, js, `"code":404`, nil},
		step{"PUT /v2/pools/web", invalid, 404, js, `"code":404`, nil},
		step{"DELETE /v2/pools/web", "", 404, js, `"code":404`, nil},
		step{"GET /pools/web", "", 404, js, `"code":404`, nil},
		step{"GET /v2/pools/web/metadata", "", 404, js, `"there is no pool \"web\""`, nil},
		step{"GET /v2/pools/web/lbconfig", "", 404, txt, "no pool", nil},
		step{"GET /v2/pools/web/lbtemplate", "", 404, txt, "no pool", nil},
		step{"PUT /v2/pools/web/lbtemplate", "x", 404, txt, "no pool", asText},
		step{"DELETE /v2/pools/web/lbtemplate", "", 404, txt, "no pool", nil},

		step{"POST /v2/pools", simple, 200, js, `"name":"web"`, []string{"Content-Type", js + "; charset=utf-8"}},
		step{"POST /v2/pools", invalid, 409, js, `"code":409`, nil},
		step{"PUT /v2/pools/web", invalid, 400, js, `"code":400`, nil},
		step{"PUT /v2/pools/web", `{"name":"other"}`, 404, js, "other", nil},
		step{"PUT /v2/pools/other", inPool(`"mem":64,`), 200, js, `"mem":64`, nil},
		step{"GET /v2/pools/web", "", 200, js, `"mem":64`, nil},
		step{"GET /v2/pools", "", 200, js, `[{"apiVersion":"V2"`, nil},
		step{"GET /v2/config", "", 200, js, `{"pools":[{"apiVersion":"V2"`, nil},
		step{"GET /pools/web", "", 200, js, `{"apiVersion":"V2","name":"web","namespace":"dcos-edgelb/pools","v2":{`, nil},
		step{"GET /v2/pools/web/metadata", "", 200, js, `"name":"web"`, nil},
		step{"GET /v2/pools/web/lbconfig", "", 200, txt, "default_backend a", nil},
		step{"PUT /v2/pools/web/lbtemplate", "# own", 415, js, "", nil},
		step{"PUT /v2/pools/web/lbtemplate", "{{", 500, txt, "unclosed", asText},
		step{"PUT /v2/pools/web/lbtemplate", "# own", 200, txt, "# own", asText},
		step{"GET /v2/pools/web/lbtemplate", "", 200, txt, "# own", nil},
		step{"DELETE /v2/pools/web/lbtemplate", "", 200, txt, "{{range .Frontends}}", nil},
		step{"DELETE /v2/pools/web", "", 204, "", "", nil},
		step{"GET /config", "", 200, js, `{"pools":[]}`, nil},
	)

	s.AddV1Pool("web")
	s.AddV1Pool("old")
	run(
		step{"GET /v2/pools", "", 200, js, "[]", nil},
		step{"GET /v2/pools/web", "", 404, js, "", nil},
		step{"GET /v2/pools/web/metadata", "", 404, js, "", nil},
		step{"POST /v2/pools", simple, 409, js, "", nil},
		step{"GET /pools/web", "", 200, js, `{"apiVersion":"V1","name":"web","namespace":"dcos-edgelb/pools","v1":{`, nil},
		step{"GET /config", "", 200, js, `{"pools":[{"apiVersion":"V1","name":"old"`, nil},
		step{"PUT /v2/pools/web", simple, 200, js, "", nil},
		step{"GET /pools/web", "", 200, js, `"v2":{`, nil},
		step{"DELETE /v2/pools/old", "", 204, "", "", nil},
		step{"GET /pools/old", "", 404, js, "", nil},
	)
}

func TestMetadataComesLate(t *testing.T) {
	s := start(t, Options{MetadataDelay: time.Hour})
	must(t, s.Put([]byte(inPool(`"cloudProvider":{"aws":{"elbs":[{"name":"My_LB","type":"NLB","listeners":[{"port":80}]}]}},`))))
	api(t, s, "GET /v2/pools/web/metadata", "").expect(t, 504, `"no metadata`)
	s.SetMetadataDelay(0)
	got := api(t, s, "GET /v2/pools/web/metadata", "")
	got.expect(t, 200, `"aws":{"elbs":[{"name":"My_LB","dns":"my-lb.web.elb.localhost","listeners":[{"port":80}]`)
	got.expect(t, 200, `"state":{"status":"active"}`)
}

func TestEveryAddressInTheMetadataIsServed(t *testing.T) {
	r := newRig(t, Options{})
	r.apply(poolJSON("", httpToA+","+frontendJSON(0, "HTTP", "a", `"name":"dynamic",`), backendA))
	var m metadata
	must(t, json.Unmarshal([]byte(api(t, r.Server, "GET /v2/pools/web/metadata", "").body), &m))
	if len(m.Frontends) != 2 || len(m.Stats) != 1 || m.AWS != nil {
		t.Fatalf("got %+v", m)
	}
	for _, e := range []endpointMetadata{m.Frontends[0].Endpoints[0], m.Frontends[1].Endpoints[0], m.Stats[0]} {
		if e.Private[0] == e.Public[0] && runtime.GOOS == "linux" {
			t.Errorf("the private and public addresses are both %s", e.Public[0])
		}
		for _, ip := range []netip.Addr{e.Private[0], e.Public[0]} {
			if !ip.IsLoopback() {
				t.Fatalf("%s is not loopback", ip)
			}
			url := "http://" + netip.AddrPortFrom(ip, uint16(e.Port)).String() + "/_haproxy_health_check"
			fetch(t.Context(), http.MethodGet, url, "").expect(t, 200, "")
		}
	}
}

func TestPortsStay(t *testing.T) {
	s := start(t, Options{})
	addrs := func(frontends string) (x, y string) {
		t.Helper()
		must(t, s.Put([]byte(poolJSON("", frontends))))
		settle(t, s)
		must(t, s.ConfigError("web"))
		x, _ = s.FrontendAddr("web", "x")
		y, _ = s.FrontendAddr("web", "y")
		return x, y
	}
	const dynamicX, dynamicY = `{"name":"x","protocol":"TCP"}`, `{"name":"y","protocol":"TCP"}`
	x, y := addrs(`{"name":"x","bindPort":777,"protocol":"TCP"},` + dynamicY)
	if byPort, _ := s.Addr("web", 777); !strings.HasSuffix(x, ":20777") || byPort != x || y == "" {
		t.Errorf("got %q by name, %q by port, and %q for port 0", x, byPort, y)
	}
	if x2, y2 := addrs(dynamicY + "," + dynamicX); x2 != x || y2 != y {
		t.Errorf("%s and %s moved to %s and %s", x, y, x2, y2)
	}
	if x2, y2 := addrs(`{"name":"x","bindPort":777,"protocol":"TCP"},{"name":"y","bindPort":20777,"protocol":"TCP"}`); x2 != x || y2 == x {
		t.Errorf("a shifted port and its twin got %s and %s", x2, y2)
	}
	if addr, ok := s.Addr("web", 778); ok {
		t.Errorf("got %s for a port with no frontend", addr)
	}
}
