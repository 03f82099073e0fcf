package standin

import (
	"strings"
	"testing"
)

func TestValidation(t *testing.T) {
	s := start(t, Options{})
	frontends := func(f string) string { return poolJSON("", f) }
	entry := func(e string) string { return edited(`"defaultBackend"`, `"map":[`+e+`],"defaultBackend"`) }
	svc := func(s string) string {
		return poolJSON("", httpToA, `{"name":"a","protocol":"HTTP","services":[`+s+`]}`)
	}
	rewrite := func(from, to string) string {
		return inBackend(`"rewriteHttp":{"path":{"fromPath":"` + from + `","toPath":"` + to + `"}},`)
	}
	const accepted, port = "", `"endpoint":{"port":1}`
	for _, tc := range []struct{ name, doc, want string }{
		{"an empty pool", `{"name":"web"}`, accepted},
		{"a long name", `{"name":"` + strings.Repeat("a", 100) + `"}`, accepted},
		{"no name", `{}`, "invalid pool name"},
		{"a capital in the name", `{"name":"Web"}`, "invalid pool name"},
		{"a dash at the end of the name", `{"name":"web-"}`, "invalid pool name"},
		{"the old API version", inPool(`"apiVersion":"V1",`), "V1"},
		{"a nested namespace", inPool(`"namespace":"a/b-c",`), accepted},
		{"a slash before the namespace", inPool(`"namespace":"/a",`), "invalid namespace"},
		{"a slash after the namespace", inPool(`"namespace":"a/",`), "invalid namespace"},

		{"a port too high", edited("80", "65536"), "out of range"},
		{"a negative port", edited("80", "-1"), "out of range"},
		{"a frontend on the stats port", edited("80", "9090"), "used twice"},
		{"one port on two addresses", frontends(`{"bindPort":1,"protocol":"TCP"},{"bindPort":1,"bindAddress":"127.0.0.1","protocol":"TCP"}`), "used twice"},
		{"several zero ports", frontends(`{"name":"x","protocol":"TCP"},{"name":"y","protocol":"TCP"}`), accepted},
		{"a repeat in ports", inPool(`"ports":[1,1],`), "used twice"},
		{"ports hide the frontends", poolJSON(`"ports":[1],`, `{"bindPort":9090,"protocol":"TCP"}`), accepted},

		{"a secret without a name", inPool(`"secrets":[{"file":"f"}],`), "no name"},
		{"a secret without a file", inPool(`"secrets":[{"secret":"s"}],`), "invalid secret file"},
		{"a dot in a secret's file", inPool(`"secrets":[{"secret":"s","file":"f.pem"}],`), "invalid secret file"},
		{"a secret twice", inPool(`"secrets":[{"secret":"s","file":"f"},{"secret":"s","file":"g"}],`), "listed twice"},
		{"a file twice", inPool(`"secrets":[{"secret":"s","file":"f"},{"secret":"t","file":"f"}],`), "listed twice"},
		{"a network without a name", inPool(`"virtualNetworks":[{}],`), "no name"},
		{"a network twice", inPool(`"virtualNetworks":[{"name":"n"},{"name":"n"}],`), "listed twice"},

		{"a frontend without a backend", frontends(`{"protocol":"HTTP"}`), accepted},
		{"default names collide", frontends(`{"protocol":"TCP"},{"protocol":"TCP"}`), "defined twice"},
		{"a frontend without a protocol", frontends(`{}`), "no protocol"},
		{"a star for an address", inFrontend(`"bindAddress":"*",`), "invalid bindAddress"},
		{"a redirect on TCP", frontends(`{"protocol":"TCP","redirectToHttps":{}}`), "needs protocol HTTP"},
		{"HTTPS without a certificate", frontends(`{"protocol":"HTTPS"}`), "needs a certificate"},
		{"TLS without a certificate", frontends(`{"protocol":"TLS"}`), "needs a certificate"},
		{"a dot in a certificate", frontends(`{"protocol":"HTTPS","certificates":["$SECRETS/a.pem"]}`), "invalid certificate"},
		{"certificates that do not exist", frontends(`{"protocol":"HTTPS","certificates":["$SECRETS/a","$ENVFILE/b","$AUTOCERT"]}`), accepted},

		{"an entry without a backend", entry(`{"pathBeg":"/"}`), "no backend"},
		{"an entry without a condition", entry(`{"backend":"a","pathBeg":""}`), "no condition"},
		{"a repeated entry", entry(`{"backend":"a","pathEnd":"x"},{"backend":"a","pathEnd":"x"}`), accepted},
		{"a newline in a path", entry(`{"backend":"a","pathBeg":"/a\nb"}`), accepted},
		{"a bad hostReg", entry(`{"backend":"a","hostReg":"*.test"}`), "invalid regular expression"},
		{"a look-ahead in pathReg", entry(`{"backend":"a","pathReg":"/(?!x)"}`), "invalid regular expression"},
		{"an entry for a missing backend", entry(`{"backend":"z","pathBeg":"/"}`), "does not exist"},
		{"a missing default backend", poolJSON("", httpToA), "does not exist"},
		{"a backend named only in miscStrs", poolJSON("", frontendJSON(80, "HTTP", "a", `"miscStrs":["use_backend b"],`), backendA, backendB), "no frontend names"},

		{"a backend without a name", edited(`"name":"a",`, ""), "no name"},
		{"a backend twice", poolJSON("", httpToA, backendA, backendA), "defined twice"},
		{"a backend without a protocol", poolJSON("", httpToA, backendJSON("a", "", portA, "")), "no protocol"},
		{"a backend without services", svc(""), "no services"},
		{"protocols that do not fit", poolJSON("", httpToA, backendJSON("a", "TCP", portA, "")), accepted},
		{"both paths end in a slash", rewrite("/a/", "/b/"), accepted},
		{"a path rewritten to the root", rewrite("/a", "/"), accepted},
		{"one path ends in a slash", rewrite("/a/", "/b"), "ends in a slash"},

		{"ADDRESS without an address", svc(`{"endpoint":{"type":"ADDRESS","port":1}}`), "needs an address"},
		{"ADDRESS without a port", svc(`{"endpoint":{"type":"ADDRESS","address":"x.localhost"}}`), "needs an address"},
		{"ADDRESS with port 0", svc(`{"endpoint":{"type":"ADDRESS","address":"x.localhost","port":0}}`), accepted},
		{"a service without a port", svc(`{"marathon":{"serviceID":"/x"}}`), "needs portName"},
		{"a service on all ports", svc(`{"marathon":{"serviceIDPattern":"x"},"endpoint":{"allPorts":true}}`), accepted},
		{"a framework without a task", svc(`{"mesos":{"frameworkName":"f"},` + port + `}`), "a framework and a task"},
		{"a task without a framework", svc(`{"mesos":{"taskID":"t"},` + port + `}`), "a framework and a task"},
		{"a bad task pattern", svc(`{"mesos":{"frameworkID":"f","taskNamePattern":"("},` + port + `}`), "invalid regular expression"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			status := 400
			if tc.want == accepted {
				status = 200
			}
			api(t, s, "POST /v2/pools", tc.doc).expect(t, status, tc.want)
			names := s.PoolNames()
			if (len(names) == 1) != (status == 200) {
				t.Errorf("got pools %q", names)
			}
			for _, name := range names {
				s.Delete(name)
			}
		})
	}
}

func TestNamespaceCannotChange(t *testing.T) {
	s := start(t, Options{})
	own := inPool(`"namespace":"team",`)
	api(t, s, "POST /v2/pools", own).expect(t, 200, "")
	api(t, s, "POST /v2/pools", simple).expect(t, 409, "")
	api(t, s, "PUT /v2/pools/web", simple).expect(t, 400, "namespace cannot change")
	api(t, s, "PUT /v2/pools/web", own).expect(t, 200, "")
}

func TestRelaunchRules(t *testing.T) {
	const (
		one, two   = `{"bindPort":1,"protocol":"TCP"}`, `{"bindPort":2,"protocol":"TCP"}`
		s1, s2     = `{"secret":"s1","file":"f1"}`, `{"secret":"s2","file":"f2"}`
		fixedPorts = `"ports":[1,2,9090],`
	)
	for _, tc := range []struct {
		name, before, after string
		relaunches          bool
	}{
		{"nothing", simple, simple, false},
		{"defaults spelled out", simple, inPool(`"mem":992,"secrets":null,"ports":null,`), false},
		{"backends", simple, poolJSON("", httpToB, backendB), false},
		{"a frontend's name, lines and redirect", simple, inFrontend(`"name":"n","miscStrs":["# x"],"redirectToHttps":{},`), false},
		{"count", simple, inPool(`"count":3,`), false},
		{"cloud load balancers", simple, inPool(`"cloudProvider":{"aws":{}},`), false},
		{"frontends under fixed ports", poolJSON(fixedPorts, one), poolJSON(fixedPorts, two+","+one), false},
		{"cpus", simple, inPool(`"cpus":2,`), true},
		{"memory", simple, inPool(`"mem":64,`), true},
		{"role", simple, inPool(`"role":"*",`), true},
		{"constraints", simple, inPool(`"constraints":"",`), true},
		{"environment", simple, inPool(`"environmentVariables":{"A":"b"},`), true},
		{"autoCertificate", simple, inPool(`"autoCertificate":true,`), true},
		{"networks", simple, inPool(`"virtualNetworks":[{"name":"n"}],`), true},
		{"ports", simple, inPool(fixedPorts), true},
		{"a new secret", simple, inPool(`"secrets":[` + s1 + `],`), true},
		{"the order of secrets", inPool(`"secrets":[` + s1 + "," + s2 + `],`), inPool(`"secrets":[` + s2 + "," + s1 + `],`), true},
		{"a new frontend", poolJSON("", one), poolJSON("", one+","+two), true},
		{"a removed frontend", poolJSON("", one+","+two), poolJSON("", one), true},
		{"the order of frontends", poolJSON("", one+","+two), poolJSON("", two+","+one), true},
		{"a frontend's port", poolJSON("", one), poolJSON("", two), true},
		{"the stats port", simple, inHAProxy(`"stats":{"bindPort":0},`), true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s := start(t, Options{})
			must(t, s.Put([]byte(tc.before)))
			api(t, s, "PUT /v2/pools/web", tc.after).expect(t, 200, "")
			if n, w := s.Relaunches("web"), s.Writes()[0]; (n == 1) != tc.relaunches || w.Relaunched != tc.relaunches {
				t.Errorf("got %d relaunches and %v on the write, want %v", n, w.Relaunched, tc.relaunches)
			}
		})
	}
}
