package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

// Each subtest is named after an object in the file, whose comment gives the
// right value.
func TestRealManifestsGiveTheirRightValues(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.NewKubernetes, dcos: true})
	const namespace, web = "default", "web"
	label := map[string]string{"board": twinLabel(namespace, "board")}
	for _, name := range []string{"docs", "files", "till", "challenge", "console", "reports"} {
		s := service{namespace: namespace, name: name}
		label[name] = s.label()
		e.apply(s)
	}
	e.apply(rawManifest(orFatal(os.ReadFile("testdata/real-manifests.yaml"))(t)))
	e.runWithDefaults()
	defaultPool := e.waitUnnamedPool(web)

	run := func(name string, check func(e *env)) {
		t.Run(name, func(t *testing.T) {
			sub := *e
			sub.t = t
			check(&sub)
		})
	}
	run("board", func(e *env) {
		for _, path := range []string{"/", "/login", "/static/app.js"} {
			e.waitAnswer(defaultPool, "http://board.example.com"+path, label["board"])
		}
	})
	run("library", func(e *env) {
		e.waitAnswer(defaultPool, "http://library.example.com/docs/intro", label["docs"])
		e.waitAnswer(defaultPool, "http://library.example.com/files/a.txt", label["files"])
		e.checkAnswer(defaultPool, "http://library.example.com/docsify", "503")
	})
	const challenge = "http://till.example.com/.well-known/acme-challenge/Zm9v_YmFy-1"
	run("challenge-x7k2p", func(e *env) {
		e.waitAnswer(web, challenge, label["challenge"])
		e.checkAnswer(defaultPool, challenge, "503")
	})
	run("till", func(e *env) {
		secret := newSecret(e.t, "till", "till.example.com")
		secret.namespace = namespace
		e.apply(secret)
		e.waitCertificate(web, "till.example.com", secret, service{namespace: namespace, name: "till"})
		e.waitRedirect(web, "http://till.example.com:80/", "https://till.example.com/")
		e.checkAnswer(web, challenge, label["challenge"])
	})
	run("console", func(e *env) {
		e.checkRefused(events.Ref{Kind: events.KindIngress, Namespace: namespace, Name: "console"}, "nginx.ingress.kubernetes.io/auth-type")
		e.checkAnswer(defaultPool, "http://console.example.com/", "503")
	})
	run("reports", func(e *env) {
		e.waitAnswer(defaultPool, "http://reports.example.com/", "403")
	})
	run("broker", func(e *env) {
		e.checkRefused(events.Ref{Kind: events.KindService, Namespace: namespace, Name: "broker"}, "aws-load-balancer-internal")
	})
	run("cache", func(e *env) {
		e.checkRefused(events.Ref{Kind: events.KindService, Namespace: namespace, Name: "cache"}, "dklb-config", "caches", "6379", "7001")
	})

	for _, write := range e.EdgeLB.Writes() {
		if write.Pool != web && write.Pool != defaultPool {
			t.Errorf("the daemon sent %s of a third pool, %q", write.Method, write.Pool)
		}
	}
}

// checkRefused waits for the error on an object, whose message has all these
// parts, and requires that no pool ever had the object.
func (e *env) checkRefused(ref events.Ref, parts ...string) {
	e.t.Helper()
	e.waitEvent(ref, "TranslationError", parts...)
	e.waitIdle()
	e.waitAddresses(ref)
	for _, write := range e.EdgeLB.Writes() {
		if strings.Contains(string(write.Body), ":"+ref.Name+":") {
			e.t.Errorf("pool %q was sent with %s: %s", write.Pool, ref, write.Body)
		}
	}
}
