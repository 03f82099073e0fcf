package standin

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestMapEntriesRouteAsEdgeLBRendersThem(t *testing.T) {
	r := newRig(t, Options{})
	const link = `"linkBackend":{"defaultBackend":"a","map":[
		{"backend":"a","hostEq":"both.test","pathBeg":"/x/first"},
		{"backend":"b","hostEq":"both.test","pathReg":"^/x(/|$)"},
		{"backend":"b","hostEq":"eq.test"},
		{"backend":"b","hostReg":"^[^.]+[.]wild[.]test$"},
		{"backend":"b","hostEq":"path.test","pathBeg":"/beg","pathEnd":".png"},
		{"backend":"b","hostEq":"path.test","pathReg":"^/o\\056k$"},
		{"backend":"b","hostEq":"path.test","pathBeg":"/one /two"}]}`
	r.apply(poolJSON(`"autoCertificate":true,`,
		`{"bindPort":80,"protocol":"HTTP",`+link+`},{"bindPort":443,"protocol":"HTTPS","certificates":["$AUTOCERT"],`+link+`}`,
		backendA, backendB))
	for _, tc := range []struct {
		name                  string
		port                  int
		sni, host, path, want string
	}{
		{"host and path both match", 80, "", "both.test", "/x/y", "b"},
		{"the host alone is not enough", 80, "", "both.test", "/xy", "a"},
		{"the path alone is not enough", 80, "", "other.test", "/x", "a"},
		{"the first match wins", 80, "", "both.test", "/x/first", "a"},
		{"hostEq ignores case and port", 80, "", "EQ.test:80", "/", "b"},
		{"hostEq is open at the end", 80, "", "eq.test.other.test", "/", "b"},
		{"a dot in hostEq is any character", 80, "", "eqxtest", "/", "b"},
		{"hostReg matches", 80, "", "x.wild.test", "/", "b"},
		{"hostReg sees the port", 80, "", "x.wild.test:80", "/", "a"},
		{"pathBeg and pathEnd", 80, "", "path.test", "/beg/x.png", "b"},
		{"pathBeg without pathEnd", 80, "", "path.test", "/beg/x.gif", "a"},
		{"octal is a literal", 80, "", "path.test", "/o.k", "b"},
		{"octal is no wildcard", 80, "", "path.test", "/oxk", "a"},
		{"a space starts another pattern", 80, "", "path.test", "/two", "b"},
		{"on HTTPS the SNI decides", 443, "eq.test", "other.test", "/", "b"},
		{"on HTTPS the Host is ignored", 443, "other.test", "eq.test", "/", "a"},
		{"on HTTPS hostReg and paths work", 443, "x.wild.test", "", "/", "b"},
		{"on HTTPS tests are ANDed", 443, "both.test", "", "/y", "a"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r.get(tc.port, tc.path, "Host", tc.host, "SNI", tc.sni).expectFrom(t, tc.want)
		})
	}
}

func TestProtocols(t *testing.T) {
	r := newRig(t, Options{})
	r.apply(poolJSON(`"autoCertificate":true,`, strings.Join([]string{
		frontendJSON(80, "HTTP", "secure", ""),
		`{"bindPort":81,"protocol":"HTTP"}`,
		`{"bindPort":82,"protocol":"TCP","linkBackend":{"defaultBackend":"a","map":[{"backend":"b","hostEq":"ignored.test"}]}}`,
		`{"bindPort":443,"protocol":"TLS","certificates":["$AUTOCERT"],
		  "linkBackend":{"defaultBackend":"a","map":[{"backend":"b","hostEq":"B.test","pathBeg":"/ignored"}]}}`,
	}, ","), backendJSON("a", "TCP", portA, ""), backendJSON("b", "TCP", portB, ""), backendJSON("secure", "HTTPS", portA, "")))

	if got := r.get(80, "/"); got.header.Get("X-Served-TLS") != "true" {
		t.Errorf("an HTTPS backend was not reached over TLS: %+v", got)
	}
	r.get(81, "/").expect(t, 503, "")
	r.get(82, "/").expectFrom(t, "b")
	r.get(443, "/", "SNI", "other.test").expectFrom(t, "a")
	got := r.get(443, "/", "SNI", "b.test")
	got.expectFrom(t, "b")
	if got.served != "node" {
		t.Errorf("TLS was ended by %q, want it passed through to the node", got.served)
	}
}

func TestRedirectAndItsExceptions(t *testing.T) {
	r := newRig(t, Options{})
	r.apply(poolJSON("", frontendJSON(80, "HTTP", "a",
		`"redirectToHttps":{"except":[{"host":"open.test","pathBeg":"/pub"},{"pathBeg":"/acme"}]},`)+","+
		frontendJSON(81, "HTTP", "a", `"redirectToHttps":{},`), backendA))
	r.get(80, "/pub", "Host", "open.test").expectFrom(t, "a")
	r.get(80, "/acme", "Host", "x.test").expectFrom(t, "a")
	r.get(80, "/pub", "Host", "x.test").expect(t, 307, "")
	got := r.get(81, "/p?q", "Host", "x.test:81")
	if to := got.header.Get("Location"); got.status != 307 || to != "https://x.test:81/p?q" {
		t.Errorf("got %d to %q", got.status, to)
	}
}

func TestRewriteHTTP(t *testing.T) {
	r := newRig(t, Options{})
	const off = `"request":{"forwardfor":false,"xForwardedPort":false,"xForwardedProtoHttpsIfTls":false,"setHostHeader":false,"rewritePath":false}`
	r.apply(poolJSON(`"autoCertificate":true,`, `{"bindPort":443,"protocol":"HTTPS","certificates":["$AUTOCERT"],"linkBackend":{"map":[
		{"pathBeg":"/root","backend":"root"},{"pathBeg":"/old","backend":"swap"},{"pathBeg":"/off","backend":"off"}]}}`,
		backendJSON("root", "HTTP", portA, `"rewriteHttp":{"host":"inner.test","sticky":{},"path":{"fromPath":"/root","toPath":"/"}},`),
		backendJSON("swap", "HTTP", portA, `"rewriteHttp":{"path":{"fromPath":"/old","toPath":"/new"},"sticky":{"customStr":"cookie OWN insert"}},`),
		backendJSON("off", "HTTP", portA, `"rewriteHttp":{"host":"inner.test","path":{"fromPath":"/off","toPath":"/on"},`+off+`},`)))

	for path, want := range map[string]string{
		"/root": "a inner.test /", "/root/x?q=1": "a inner.test /x?q=1", "/old/x": "a x.test /new/x", "/off/x": "a x.test /off/x",
	} {
		if got := r.get(443, path, "Host", "x.test"); got.body != want {
			t.Errorf("%s: got %q, want %q", path, got.body, want)
		}
	}
	on, none := r.get(443, "/root").header, r.get(443, "/off").header
	_, port, _ := strings.Cut(r.addr(443), ":")
	for name, want := range map[string]string{
		"X-Forwarded-For": "127.", "X-Forwarded-Port": port, "X-Forwarded-Proto": "https", "Set-Cookie": "DCOS_SERVER_ID_FOR_THE_STICKY=",
	} {
		if !strings.HasPrefix(on.Get(name), want) || none.Get(name) != "" {
			t.Errorf("%s: %q when on and %q when off, want %q and nothing", name, on.Get(name), none.Get(name), want)
		}
	}
	if got := r.get(443, "/old").header.Get("Set-Cookie"); !strings.HasPrefix(got, "OWN=") {
		t.Errorf("got cookie %q, want the custom one", got)
	}
}

func TestLocationIsRewrittenBack(t *testing.T) {
	r := newRig(t, Options{})
	// The frontend on port 81 plays an application that redirects.
	const app = `{"bindPort":81,"protocol":"HTTP","miscStrs":["http-request redirect location http://x.test/login"]}`
	r.apply(poolJSON("", app))
	host, port, _ := strings.Cut(r.addr(81), ":")
	r.apply(poolJSON("", app+","+httpToA, fmt.Sprintf(`{"name":"a","protocol":"HTTP","rewriteHttp":{"path":{"fromPath":"/app","toPath":"/"}},
		"services":[{"endpoint":{"type":"ADDRESS","address":%q,"port":%s}}]}`, host, port)))
	if got := r.get(80, "/app").header.Get("Location"); got != "http://x.test/app/login" {
		t.Errorf("got Location %q", got)
	}
}

func TestAddressEndpoints(t *testing.T) {
	r := newRig(t, Options{})
	for address, want := range map[string]string{r.node.IP(): "a", "app.localhost": "a", "vip.localhost": "b", "unmapped.localhost": ""} {
		r.apply(poolJSON("", httpToA, fmt.Sprintf(
			`{"name":"a","protocol":"HTTP","services":[{"endpoint":{"type":"ADDRESS","address":%q,"port":%d}}]}`, address, portA)))
		got := r.get(80, "/")
		got.expectFrom(t, want)
		if want == "" {
			got.expect(t, http.StatusServiceUnavailable, "")
		}
	}
}

func TestWeightsSplitTraffic(t *testing.T) {
	r := newRig(t, Options{})
	const svc = `{"mesos":{"frameworkName":"k8s","taskNamePattern":"node"},"endpoint":{"port":%d,"miscStr":"weight %d"}}`
	r.apply(poolJSON("", httpToA, fmt.Sprintf(`{"name":"a","protocol":"HTTP","services":[`+svc+","+svc+`]}`, portA, 20, portB, 10)))
	count := map[string]int{}
	for range 30 {
		count[r.get(80, "/").header.Get("X-Served-By")]++
	}
	if count["a"] != 20 || count["b"] != 10 {
		t.Errorf("got %v, want 20 and 10", count)
	}
}

func TestLBConfigIsWhatAClusterWouldRun(t *testing.T) {
	s := start(t, Options{Tasks: []Task{{ServiceID: "/app", IP: "127.0.0.9", Ports: map[string]int{"web": 8000}}}})
	must(t, s.Put([]byte(poolJSON("",
		`{"name":"z","bindPort":443,"protocol":"HTTPS","certificates":["$SECRETS/c","$AUTOCERT"],"bindModifier":"alpn h2",
		  "miscStrs":["option httplog"],"linkBackend":{"defaultBackend":"y","map":[{"backend":"x","hostEq":"x.test","pathBeg":"/p"}]}},
		 {"name":"m","bindPort":22,"protocol":"TCP"}`,
		`{"name":"y","protocol":"HTTPS","balance":"leastconn","miscStrs":["retries 1"],"rewriteHttp":{"sticky":{"enabled":false}},
		  "customCheck":{"httpchk":true,"httpchkMiscStr":"GET /ok","sslHelloChk":true,"miscStr":"timeout check 1s"},
		  "services":[{"marathon":{"serviceID":"/app"},"endpoint":{"portName":"web","miscStr":"weight 2","check":{"customStr":"port 9"}}}]}`,
		`{"name":"x","protocol":"TCP","services":[{"endpoint":{"type":"ADDRESS","address":"db.localhost","port":5,"check":{"enabled":false}}}]}`))))
	settle(t, s)
	api(t, s, "GET /v2/pools/web/lbconfig", "").expect(t, 200, `
frontend m
  bind 0.0.0.0:22
  mode tcp

frontend z
  bind 0.0.0.0:443 ssl crt "$MESOS_SANDBOX/$SECRETS/c" crt "$MESOS_SANDBOX/$AUTOCERT" alpn h2
  mode http
  option httplog
  use_backend x if { ssl_fc_sni x.test } { path_beg /p }
  default_backend y

backend x
  balance roundrobin
  mode tcp
  server address_db.localhost_5 db.localhost:5

backend y
  balance leastconn
  mode http
  option httpchk GET /ok
  option ssl-hello-chk
  timeout check 1s
  option forwardfor
  http-request set-header X-Forwarded-Port %[dst_port]
  http-request add-header X-Forwarded-Proto https if { ssl_fc }
  retries 1
  server agentip_127.0.0.9_8000 127.0.0.9:8000 check port 9 ssl verify none cookie YWdlbnRpcF8xMjcuMC4wLjlfODAwMA== weight 2`)
}

func TestAPoolsOwnTemplateIsWhatRuns(t *testing.T) {
	r := newRig(t, Options{})
	r.apply(simple)
	const bind = "frontend {{.Name}}\n"
	denying := strings.Replace(defaultTemplate, bind, bind+"  http-request deny\n", 1)
	api(t, r.Server, "PUT /v2/pools/web/lbtemplate", denying, "Content-Type", mediaText).expect(t, 200, "http-request deny")
	settle(t, r.Server)
	r.get(80, "/").expect(t, 403, "")
	api(t, r.Server, "DELETE /v2/pools/web/lbtemplate", "").expect(t, 200, "global")
	settle(t, r.Server)
	r.get(80, "/").expectFrom(t, "a")
}
