package edgelbclient_test

import (
	"encoding/hex"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/edgesync/edgesync/edgelbclient"
)

func decodePool(t *testing.T, doc string) *edgelbclient.Pool {
	t.Helper()
	pool := new(edgelbclient.Pool)
	if err := pool.UnmarshalJSON([]byte(doc)); err != nil {
		t.Fatal(err)
	}
	return pool
}

const oddPool = `{"z":18446744073709551617,"name":"w\u0065b","cpus":1.10,"mem":1e3,"role":"","ports":null,"secrets":[],` +
	`"environmentVariables":{"B":"1","A":"<2>"},"haproxy":{"frontends":[{"later":{"a":[1.0]},"bindPort":0,"redirectToHttps":{},` +
	`"linkBackend":{"map":[{"weight":2,"backend":"b"}]}}],"backends":[{"name":"b","services":[{"marathon":{}}]}]},"a":null}`

func TestPoolGivesBackWhatWasNotChanged(t *testing.T) {
	for name, c := range map[string]struct {
		edit     func(*edgelbclient.Pool)
		old, new string
	}{
		"nothing":      {func(*edgelbclient.Pool) {}, "", ""},
		"a number":     {func(p *edgelbclient.Pool) { p.CPUs = 2 }, `1.10`, `2`},
		"a new member": {func(p *edgelbclient.Pool) { p.Count = new(0) }, `"a":null`, `"a":null,"count":0`},
		"a removal":    {func(p *edgelbclient.Pool) { p.HAProxy.Frontends[0].RedirectToHTTPS = nil }, `"redirectToHttps":{},`, ``},
		"a null list":  {func(p *edgelbclient.Pool) { p.Ports = []int{80} }, `"ports":null`, `"ports":[80]`},
		"a new first rule": {func(p *edgelbclient.Pool) {
			link := &p.HAProxy.Frontends[0].LinkBackend
			link.Map = append([]edgelbclient.Rule{{Backend: "c", PathReg: `\056`}}, link.Map...)
		}, `"map":[`, `"map":[{"backend":"c","pathReg":"\\056"},`},
	} {
		pool := decodePool(t, oddPool)
		c.edit(pool)
		if got, err := pool.MarshalJSON(); string(got) != strings.Replace(oddPool, c.old, c.new, 1) || err != nil {
			t.Errorf("after changing %s, the pool is %s, %v", name, got, err)
		}
	}
}

func TestPoolNeverSendsNullForAnObjectOrAScalar(t *testing.T) {
	got, _ := decodePool(t, `{"name":"a","count":null,"haproxy":{"stats":null,"backends":null}}`).MarshalJSON()
	if want := `{"name":"a","haproxy":{"backends":null}}`; string(got) != want {
		t.Errorf("the pool is %s, want %s", got, want)
	}
}

func TestPoolsAreComparedWithDefaultsFilledIn(t *testing.T) {
	backend := func(members string) string { return `{"haproxy":{"backends":[{"name":"b"` + members + `}]}}` }
	for _, c := range []struct {
		a, b              string
		equal, relaunches bool
	}{
		{`{}`, `{"role":"slave_public","cpus":0.9,"count":1,"ports":null,"environmentVariables":{},"haproxy":{"stats":{"bindPort":9090}}}`, true, false},
		{`{"cpus":0,"disk":1}`, `{"cpus":0.9,"disk":2}`, true, false},
		{backend(``), backend(`,"balance":"roundrobin","miscStrs":[],"rewriteHttp":{"request":{"forwardfor":true}}`), true, false},
		{backend(``), backend(`,"rewriteHttp":{"request":{"forwardfor":false}}`), false, false},
		{backend(``), backend(`,"rewriteHttp":{"sticky":{}}`), false, false},
		{backend(`,"miscStrs":["a","b"]`), backend(`,"miscStrs":["a,1:b"]`), false, false},
		{`{}`, `{"count":0}`, false, false},
		{`{}`, `{"constraints":""}`, false, true},
		{`{}`, `{"haproxy":{"stats":{"bindPort":0}}}`, false, true},
		{`{}`, `{"haproxy":{"frontends":[{"bindPort":80}]}}`, false, true},
		{`{"ports":[80]}`, `{"ports":[80],"haproxy":{"frontends":[{"bindPort":80}]}}`, false, false},
		{`{"secrets":[{"file":"a"},{"file":"b"}]}`, `{"secrets":[{"file":"b"},{"file":"a"}]}`, false, true},
	} {
		a, b := decodePool(t, c.a), decodePool(t, c.b)
		if a.Equal(b) != c.equal || (a.Digest() == b.Digest()) != c.equal || a.Relaunches(b) != c.relaunches {
			t.Errorf("%s and %s: equal %t, same digest %t, relaunch %t", c.a, c.b, a.Equal(b), a.Digest() == b.Digest(), a.Relaunches(b))
		}
	}
}

func TestMisshapenPoolIsAnErrorThatSaysWhere(t *testing.T) {
	for doc, want := range map[string]string{
		`{"name":"a","haproxy":{"frontends":[{},{"bindPort":"80"}]}}`: `pool "a": haproxy: frontends: item 1: bindPort`,
		`null`:                      "must be a JSON object",
		`{"name":`:                  "read JSON",
		strings.Repeat("[", 20_000): "read JSON",
	} {
		if err := new(edgelbclient.Pool).UnmarshalJSON([]byte(doc)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s gives %v, want an error with %q", doc, err, want)
		}
	}
}

func FuzzPool(f *testing.F) {
	f.Add([]byte(oddPool))
	f.Add([]byte(` { "name" : "a \\" , "x" : [ [ ] , { } , "]\"}" ] , "ports" : [ 1 , null ] }` + "\n"))
	f.Fuzz(func(t *testing.T, doc []byte) {
		var pool edgelbclient.Pool
		if pool.UnmarshalJSON(doc) != nil {
			return
		}
		if !json.Valid(doc) {
			t.Fatalf("%q is taken for JSON", doc)
		}
		again, err := pool.MarshalJSON()
		if err != nil || utf8.Valid(doc) && !decodePool(t, string(again)).Equal(&pool) {
			t.Errorf("%s is encoded as %s, %v", doc, again, err)
		}
	})
}

// Revisions are digests, and are in logs and in operators' decisions.
func TestDigestIsTheSameInEveryRelease(t *testing.T) {
	var pool edgelbclient.Pool
	if err := pool.UnmarshalJSON(largePool()); err != nil {
		t.Fatal(err)
	}
	pool.EnvironmentVariables, pool.Count, pool.CPUs = map[string]string{"B": "2", "A": "1"}, new(0), 0.25
	const want = "e082f720c380cd2c5368a1081c8754a3354ba89744b520bfc65a7a8f6b40fd45"
	if got := pool.Digest(); hex.EncodeToString(got[:]) != want {
		t.Errorf("the digest is %x, and was %s", got, want)
	}
}
