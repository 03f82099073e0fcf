package rollout

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/redact"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
)

const (
	ruleA    = `{"backend":"a","hostReg":"^a[.]test$","pathReg":"^/x$"}`
	ruleB    = `{"backend":"b","hostEq":"b.test"}`
	basePool = `{"name":"web","cpus":1,"haproxy":{"frontends":[{"bindPort":80,"protocol":"HTTP",
		"miscStrs":["use_backend b if { hdr(x) -m found }","http-request set-header Authorization Bearer\\ hunter2"],
		"linkBackend":{"defaultBackend":"a","map":[` + ruleA + `,` + ruleB + `]}}],"backends":[
		{"name":"a","protocol":"HTTP","miscStrs":["timeout server 5s"],"services":[{"endpoint":{"type":"ADDRESS","address":"127.0.0.1","port":3000}}]},
		{"name":"b","protocol":"HTTP","services":[{"endpoint":{"type":"ADDRESS","address":"127.0.0.1","port":4000,"miscStr":"ssl verify none"}}]}]}}`
)

// rendered returns a document as the log would have it, and its config.
func rendered(t *testing.T, seq events.Seq, doc string) (*version, config) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	server, err := standin.Start(standin.Options{})
	must(err)
	defer server.Close()
	must(server.Put([]byte(doc)))
	must(server.Settle(ctx))
	client, err := edgelbclient.New(edgelbclient.Config{BaseURL: server.URL()})
	must(err)
	text, err := client.LBConfig(ctx, "web")
	must(err)
	pool, err := client.Pool(ctx, "web")
	must(err)
	pool, err = redact.Pool(pool)
	must(err)
	return newVersion(&events.Event{Seq: seq, Live: &events.Version{}}, pool), newConfig(text)
}

func TestConfigTellsVersionsApart(t *testing.T) {
	for name, edit := range map[string][2]string{
		"a longer node port":   {"3000", "30001"},
		"a host":               {"a[.]test", "c[.]test"},
		"a path":               {"/x", "/y"},
		"the order of rules":   {ruleA + "," + ruleB, ruleB + "," + ruleA},
		"one rule fewer":       {ruleA + ",", ""},
		"one line fewer":       {`"timeout server 5s"`, ""},
		"the default backend":  {`"defaultBackend":"a"`, `"defaultBackend":"b"`},
		"no default backend":   {`"defaultBackend":"a",`, ""},
		"the end of a server":  {"ssl verify none", "# ssl verify none"},
		"the frontend's port":  {`"bindPort":80`, `"bindPort":81`},
		"the balancing method": {`"name":"a",`, `"name":"a","balance":"first",`},
	} {
		t.Run(name, func(t *testing.T) {
			docs := []string{basePool, strings.Replace(basePool, edit[0], edit[1], 1)}
			for range 2 {
				older, olderConfig := rendered(t, 1, docs[0])
				newer, newerConfig := rendered(t, 2, docs[1])
				for i, c := range []config{olderConfig, newerConfig} {
					if got, _ := (versions{older, newer}).identify(c); got != events.Seq(i+1) {
						t.Errorf("config %d is taken for version %d:\n%s", i+1, got, c.text)
					}
				}
				docs[0], docs[1] = docs[1], docs[0]
			}
		})
	}
}

func TestVersionsThatAConfigCannotTellApart(t *testing.T) {
	first, c := rendered(t, 1, basePool)
	resized, _ := rendered(t, 2, strings.Replace(basePool, `"cpus":1`, `"cpus":2`, 1))
	sticky, _ := rendered(t, 3, strings.Replace(basePool, `"name":"a",`, `"name":"a","rewriteHttp":{"sticky":{}},`, 1))
	if known, possible := (versions{first, resized, sticky}).identify(c); known != 2 || possible != 3 {
		t.Errorf("known to be version %d and possibly %d, want 2 and 3", known, possible)
	}
}

// A template may spell a redirect in its own way, so its absence proves nothing.
func TestRedirectCountsOnlyWhereItIsSeen(t *testing.T) {
	before, plain := rendered(t, 1, basePool)
	with, redirecting := rendered(t, 2, strings.Replace(basePool, `"bindPort":80,`, `"bindPort":80,"redirectToHttps":{},`, 1))
	if known, _ := (versions{before, with}).identify(redirecting); known != 2 {
		t.Errorf("the config with the redirect is taken for version %d", known)
	}
	if known, possible := (versions{before, with}).identify(plain); known != 1 || possible != 2 {
		t.Errorf("the one without is known to be version %d and possibly %d, want 1 and 2", known, possible)
	}
}
