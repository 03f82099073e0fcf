package diff_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/diff"
	"github.com/edgesync/edgesync/internal/core/pattern"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
)

func parse(t *testing.T, doc string) *edgelbclient.Pool {
	t.Helper()
	if doc == "" {
		return nil
	}
	pool := new(edgelbclient.Pool)
	if err := pool.UnmarshalJSON([]byte(doc)); err != nil {
		t.Fatal(err)
	}
	return pool
}

func pool(members string) string   { return `{"name":"p",` + members + `}` }
func frontends(list string) string { return pool(`"haproxy":{"frontends":[` + list + `]}`) }
func backends(list string) string  { return pool(`"haproxy":{"backends":[` + list + `]}`) }
func rules(list ...string) string {
	return frontends(`{"name":"f","linkBackend":{"map":[` + strings.Join(list, ",") + `]}}`)
}

func rule(host, path, backend string) string {
	return fmt.Sprintf(`{"hostReg":%q,"pathReg":%q,"backend":%q}`, pattern.Host(host), path, backend)
}

func TestChangesReadWell(t *testing.T) {
	a, b, c := rule("a.test", "^/", "a"), rule("b.test", "^/api(/|$)", "b"), rule("*.test", `^/x\056y$`, "c")
	web, db := `{"name":"web","bindPort":80,"protocol":"HTTP"}`, `{"name":"db","bindPort":5432,"protocol":"TCP"}`
	for _, tt := range []struct{ name, before, after, want string }{
		{"no pool on either side", "", "", "No changes."},
		{"null, empty and zero are absent", pool(`"ports":null,"secrets":[],"cpus":0,"role":""`), pool(`"cpus":0.90`), "No changes."},
		{"a new pool relaunches nothing", "", pool(`"mem":128,"haproxy":{"frontends":[` + web + `],"backends":[
			{"name":"b","protocol":"HTTP","miscStrs":["retries 2"],"services":[{"mesos":{"frameworkName":"k"},"endpoint":{"port":30001}}]}]}`), `
+ pool p
    + mem: 128
+ frontend web: HTTP on port 80
+ backend b: HTTP to port 30001 of k
    + line: retries 2
5 changes: 5 added.`},
		{"a deleted pool", frontends(web), "", `
- pool p
- frontend web: HTTP on port 80
2 changes: 2 removed.`},
		{"memory relaunches and count does not", pool(`"mem":128`), pool(`"mem":256,"count":0`), `
~ pool p
    ~ count: 0, was 1
    ~ mem: 256, was 128 [relaunch]
2 changes: 2 changed; relaunches the pool.`},
		{"fields that the types lack", pool(`"disk":256,"later":{"x":1}`), pool(`"disk":512,"later":{"x":2}`), `
~ pool p
    ~ disk: 512, was 256 [relaunch]
    ~ later.x: 2, was 1 [relaunch]
2 changes: 2 changed; relaunches the pool.`},
		{"frontends that change places", frontends(web + "," + db), frontends(db + "," + web), `
~ frontend db (moved from place 2 to 1) [relaunch]
1 change: 1 moved; relaunches the pool.`},
		{"fixed ports spare a relaunch", pool(`"ports":[80]`), pool(`"ports":[80],"haproxy":{"frontends":[` + web + `]}`), `
+ frontend web: HTTP on port 80
1 change: 1 added.`},
		{"a renamed frontend is found by its port", frontends(web), frontends(strings.Replace(web, "web", "www", 1)), `
~ frontend www
    ~ name: www, was web
1 change: 1 changed.`},
		{"an empty redirect is one", frontends(`{"name":"f","redirectToHttps":{}}`), frontends(`{"name":"f"}`), `
~ frontend f
    - redirectToHttps: set
1 change: 1 removed.`},
		{"one rule that moves does not move the rest", rules(a, b, c), rules(c, a, b), `
~ frontend f
    ~ rule *.test /x.y -> c (moved from place 3 to 1)
1 change: 1 moved.`},
		{"rules that come, go and change", rules(a, b), rules(rule("b.test", "^/api(/|$)", "z"), c), `
~ frontend f
    - rule a.test / (prefix) -> a
    ~ rule b.test /api (prefix) -> z, was b
    + rule *.test /x.y -> c
3 changes: 1 added, 1 changed, 1 removed.`},
		{"dklb's spelling of the same routes",
			rules(`{"hostEq":"a.test","pathReg":"^/(x|yy)/.*$","backend":"a"}`, `{"hostReg":"^.*$","pathReg":"^.*$","backend":"b"}`),
			rules(rule("a.test", "^/(?:x|yy)/.*$", "a"), `{"pathReg":"^.*$","backend":"b"}`), `
~ frontend f
    ~ rule a.test, paths matching ^/(?:x|yy)/.*$ -> a (same route, respelt)
    ~ rule any host, any path -> b (same route, respelt)
2 changes: 2 respelt.`},
		{"dklb's wildcards and alternatives are other routes",
			rules(`{"hostEq":"*.test","backend":"a"}`, `{"hostEq":"b.test","pathReg":"^/a|/b$","backend":"b"}`),
			rules(rule("*.test", "", "a"), rule("b.test", "^/[ab]$", "b")), `
~ frontend f
    - rule *.test (not as a wildcard), any path -> a
    - rule b.test, paths matching ^/a|/b$ -> b
    + rule *.test, any path -> a
    + rule b.test /[ab] (pattern) -> b
4 changes: 2 added, 2 removed.`},
		{"a certificate note, and a line that tries to drive the terminal", frontends(`{"name":"f"}`),
			frontends(`{"name":"f","miscStrs":["# certificate file # edgesync c:shop:web:Ingress","x\u001b[2J"]}`), `
~ frontend f
    + certificate note (a comment): Ingress shop/web uses file
    + line: x\x1b[2J
2 changes: 2 added.`},
		{"a switch that is on by default", backends(`{"name":"b","services":[{"endpoint":{"port":1}}]}`),
			backends(`{"name":"b","rewriteHttp":{"request":{"forwardfor":false}},"services":[{"endpoint":{"port":2}}]}`), `
~ backend b
    ~ rewriteHttp.request.forwardfor: false, was true
    ~ services[0].endpoint.port: 2, was 1
2 changes: 2 changed.`},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var out strings.Builder
			if err := diff.Write(&out, diff.Pools(parse(t, tt.before), parse(t, tt.after))); err != nil {
				t.Fatal(err)
			}
			if d := cmp.Diff(strings.TrimSpace(tt.want)+"\n", out.String()); d != "" {
				t.Errorf("(-want +got):\n%s", d)
			}
		})
	}
}

func TestWhatEdgeLBFillsInIsNoChange(t *testing.T) {
	server, err := standin.Start(standin.Options{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	sent := pool(`"haproxy":{"frontends":[{"protocol":"HTTP","redirectToHttps":{},"linkBackend":{"defaultBackend":"b"}}],
		"backends":[{"name":"b","protocol":"HTTP","rewriteHttp":{"sticky":{}},"services":[{"marathon":{"serviceID":"/a"},"endpoint":{"portName":"web"}}]}]}`)
	if err := server.Put([]byte(sent)); err != nil {
		t.Fatal(err)
	}
	stored, _ := server.Pool("p")
	if changes := diff.Pools(parse(t, sent), parse(t, string(stored))); len(changes) > 0 {
		t.Errorf("storing the pool changed %+v", changes)
	}
}

func TestTenThousandRules(t *testing.T) {
	var dklbs, ours []string
	for i := range 10_000 {
		dklbs = append(dklbs, fmt.Sprintf(`{"hostEq":"h%d.test","pathReg":"^/a.*$","backend":"b"}`, i))
		ours = append(ours, rule(fmt.Sprintf("h%d.test", i), "^/a.*$", "b"))
	}
	slices.Reverse(ours[:100])
	got := diff.Summary(diff.Pools(parse(t, rules(dklbs...)), parse(t, rules(ours...))))
	if want := "10000 changes: 99 moved, 9901 respelt."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
