package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/dcos"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

func isSecretCall(r *http.Request, methods ...string) bool {
	return strings.HasPrefix(r.URL.Path, "/secrets/") && slices.Contains(methods, r.Method)
}

func TestSecretComesBeforeItsPoolAndGoesAfterIt(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{dcos: true})
	e.EdgeLB.RefuseWrites(func(doc []byte) error {
		for _, path := range secretsOf(doc) {
			if _, exists := e.DCOS.Secret(path); !exists {
				return fmt.Errorf("it names %s, which does not exist", path)
			}
		}
		return nil
	})
	web := service{name: "web"}
	old, renewed := newSecret(t, "tls", "store.test"), newSecret(t, "tls", "store.test")
	doomed := newSecret(t, "doomed", "doomed.test")
	store, leaves := secured(site("store", "edge", web), old), secured(site("doomed", "doomed", web), doomed)
	e.apply(web, old, doomed, store, leaves)
	e.run("--secret-grace=1h")
	e.waitCertificate("edge", "store.test", old, web)
	e.waitCertificate("doomed", "doomed.test", doomed, web)
	for id, want := range map[string]bool{"/dcos-edgelb/pools/edge": true, "/dcos-edgelb/pools/doomed": false, "/dcos-edgelb/pools/edge-2": false, "/app": false} {
		if _, err := e.DCOS.DeliverSecret(e.storedAt(old)[0], id); (err == nil) != want {
			t.Errorf("service %s can read the key: %t, want %t", id, !want, want)
		}
	}

	e.apply(renewed)
	e.waitCertificate("edge", "store.test", renewed, web)
	// The daemon dies once the pool has gone, before it hears so.
	e.EdgeLB.OnStored(func(w standin.Write) {
		if w.Method == http.MethodDelete {
			e.Daemons()[0].Kill()
		}
	})
	e.remove(leaves)
	e.waitPools("edge")
	e.kill()
	e.run("--secret-grace=1h")
	e.waitCopies(doomed, 0)
	if len(e.storedAt(old)) != 1 {
		t.Error("the replaced certificate was deleted within its grace")
	}

	e.kill()
	e.run("--secret-grace=2s")
	e.waitCopies(old, 0)
	e.waitCopies(renewed, 1)
	e.checkCertificate("edge", "store.test", renewed, web)
}

func TestUploadThatNoPoolCameToNameIsDeleted(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{dcos: true})
	flags := e.interceptDCOS(func(w http.ResponseWriter, r *http.Request, master http.Handler) {
		if isSecretCall(r, http.MethodPut) {
			master.ServeHTTP(httptest.NewRecorder(), r)
			e.Daemons()[0].Kill()
			return
		}
		master.ServeHTTP(w, r)
	})
	web, secret := service{name: "web"}, newSecret(t, "tls", "store.test")
	store := secured(site("store", "edge", web), secret)
	e.apply(web, secret, store)
	e.launch(flags...)
	e.waitCopies(secret, 1)
	e.kill()
	e.waitPools()

	e.remove(store)
	e.run("--secret-grace=1ms")
	e.waitCopies(secret, 0)
}

func TestSecretThatCannotBeDeletedHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{dcos: true})
	var locked atomic.Bool
	locked.Store(true)
	flags := e.interceptDCOS(func(w http.ResponseWriter, r *http.Request, master http.Handler) {
		if isSecretCall(r, http.MethodDelete) && path.Base(path.Dir(r.URL.Path)) == "a" && locked.Load() {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		master.ServeHTTP(w, r)
	})
	web, secret := service{name: "web"}, newSecret(t, "tls", "a.test", "b.test")
	a, b := secured(site("a", "a", web), secret), secured(site("b", "b", web), secret)
	e.apply(web, secret, a, b)
	e.run(flags...)
	e.waitPools("a", "b")
	e.remove(a)
	e.waitOutput(1, "cannot delete an unused secret")
	e.remove(b)
	e.waitCopies(secret, 1)
	locked.Store(false)
	e.waitCopies(secret, 0)
}

func TestSecretDeletedByHandIsBackBeforeARelaunchNeedsIt(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{dcos: true})
	web, db, secret := service{name: "web"}, service{name: "db", port: 5432, pool: "edge"}, newSecret(t, "tls", "store.test")
	e.apply(web, secret, secured(site("store", "edge", web), secret))
	e.run()
	e.waitCertificate("edge", "store.test", secret, web)
	e.stop()
	e.DCOS.DeleteSecret(e.storedAt(secret)[0])
	e.apply(db)
	e.run()
	e.waitAnswer("edge", "tcp://:5432", db.label())
	e.checkCertificate("edge", "store.test", secret, web)
}

func TestDklbsSecretIsKeptWhileItMatches(t *testing.T) {
	t.Parallel()
	for name, forbidden := range map[string][]string{
		"with all rights":    nil,
		"with dklb's rights": {http.MethodGet, http.MethodDelete},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newEnv(t, setup{dcos: true})
			flags := e.interceptDCOS(func(w http.ResponseWriter, r *http.Request, master http.Handler) {
				if isSecretCall(r, forbidden...) {
					w.WriteHeader(http.StatusForbidden)
					return
				}
				master.ServeHTTP(w, r)
			})
			web := service{name: "web", nodePort: 30001}
			secret, file := e.uploadAsDklb(dklbUID(1), newSecret(t, "tls", "store.test", "joiner.test"))
			e.putPool(dklbTLSPool("edge", "store", web, file))
			e.apply(web, secret, withUID(secured(site("store", "edge", web), secret), dklbUID(1)))
			e.run(append(flags, "--secret-grace=1ms")...)
			e.waitLogged(0, events.SecretCompared, events.Ref{})
			e.apply(secured(site("joiner", "edge", web), secret))
			e.waitCertificate("edge", "joiner.test", secret, web)
			e.checkRelaunches("edge", 0)
			if paths := e.DCOS.SecretPaths(); !slices.Equal(paths, []string{file}) {
				t.Errorf("the store has %q, want only dklb's secret", paths)
			}

			renewed := newSecret(t, "tls", "store.test", "joiner.test")
			renewed.annotations = secret.annotations
			e.apply(renewed)
			e.waitCertificate("edge", "store.test", renewed, web)
			e.checkCertificate("edge", "joiner.test", renewed, web)
			e.checkRelaunches("edge", 1)
			if forbidden == nil {
				e.waitCopies(secret, 0)
			} else {
				e.waitOutput(1, file, "delete it by hand")
			}
		})
	}
}

func TestAllButTLSWorksWithoutTheSecretStore(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		setup setup
		// prepare returns the daemon's flags.
		prepare func(*env) []string
		cause   string
	}{
		"no account": {setup{kubernetes: tools.OldKubernetes}, func(*env) []string { return nil }, "no DC/OS service account"},
		"no store": {setup{}, func(e *env) []string {
			master := orFatal(dcos.Start(dcos.Options{OpenSource: true}))(e.t)
			e.t.Cleanup(master.Close)
			return []string{
				"--dcos-url", master.URL(), "--dcos-ca-file", e.scratchFile("open-ca.pem", master.CAPEM()),
				"--service-account-file", e.scratchFile("open-account.json", orFatal(master.NewAccount("edgesync"))(e.t)),
			}
		}, "secret store"},
		"403": {setup{adminRouter: true, kubernetes: tools.NewKubernetes}, func(e *env) []string {
			e.DCOS.Forbid(dcos.Secrets, true)
			return nil
		}, "create and delete on dcos:secrets:default:/dcos-edgelb/pools/*"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newEnv(t, c.setup)
			web, next, db := service{name: "web"}, service{name: "next"}, service{name: "db", port: 5432, pool: "edge"}
			secret := newSecret(t, "tls", "store.test")
			store := secured(site("store", "edge", web), secret)
			e.apply(web, next, db, secret, store)
			e.run(append(c.prepare(e), "--resync-period=1h")...)
			e.waitAnswer("edge", "http://store.test/", web.label())
			e.checkAnswer("edge", "tcp://:5432", db.label())
			e.waitTold(store.ref(), "SecretReflectionError", `"tls"`, c.cause)
			e.apply(secured(site("store", "edge", next), secret))
			e.waitAnswer("edge", "http://store.test/", next.label())
			e.checkRelaunches("edge", 0)

			if e.DCOS != nil {
				e.DCOS.Forbid(dcos.Secrets, false)
				e.waitCertificate("edge", "store.test", secret, next)
			}
		})
	}
}

func TestServedCertificatesOutlastTheLossOfTheAccount(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{dcos: true})
	web, next := service{name: "web", nodePort: 30001}, service{name: "next"}
	secret, file := e.uploadAsDklb(dklbUID(1), newSecret(t, "tls", "store.test"))
	e.putPool(dklbTLSPool("edge", "store", web, file))
	e.apply(web, next, secret, withUID(secured(site("store", "edge", next), secret), dklbUID(1)))
	e.run("--service-account-file=")
	e.waitCertificate("edge", "store.test", secret, next)
	e.checkRelaunches("edge", 0)
}

func TestNothingIsLostWhenTheTokenExpiresInMidRun(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{adminRouter: true})
	web, secret := service{name: "web"}, newSecret(t, "tls", "store.test")
	store := secured(site("store", "edge", web), secret)
	e.apply(web, secret, store)
	e.run("--resync-period=1h")
	e.waitCertificate("edge", "store.test", secret, web)

	// expire ends the token while the next such call of Edge-LB is under way, so
	// that whichever step follows it is the one to get 401.
	expire := func(method string) {
		var done atomic.Bool
		e.EdgeLB.OnRequest(func(r standin.Request) {
			if r.Method == method && r.Path == "/v2/pools/edge" && !done.Swap(true) {
				e.DCOS.ExpireTokens()
			}
		})
	}
	for _, step := range []struct {
		before, during string
		change         func()
	}{
		{"a write", http.MethodGet, func() {
			e.apply(site("second", "edge", web))
			e.waitAnswer("edge", "http://second.test/", web.label())
		}},
		{"an upload", http.MethodGet, func() {
			secret = newSecret(t, "tls", "store.test")
			e.apply(secret)
			e.waitCertificate("edge", "store.test", secret, web)
		}},
		{"the read after a write", http.MethodPut, func() {
			e.remove(site("second", "edge", web))
			e.waitAnswer("edge", "http://second.test/", "503")
		}},
		{"the deletion of secrets", http.MethodDelete, func() {
			e.remove(store)
			e.waitPools()
			e.waitCopies(secret, 0)
		}},
	} {
		e.waitIdle()
		logins := e.DCOS.Logins()
		expire(step.during)
		step.change()
		e.eventually("a login before "+step.before, func(context.Context) error {
			if e.DCOS.Logins() == logins {
				return errors.New("there was none")
			}
			return nil
		})
	}
	e.waitIdle()
	open := 0
	for _, event := range e.log() {
		open += map[events.Type]int{events.WriteIntended: 1, events.WriteSettled: -1}[event.Type]
	}
	if open != 0 {
		t.Errorf("%d writes have no outcome in the log", open)
	}
}

func TestReplacedSecretGoesAfterTheChecksWereSwitchedOff(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{dcos: true})
	web, old, renewed := service{name: "web"}, newSecret(t, "tls", "store.test"), newSecret(t, "tls", "store.test")
	e.apply(web, old, secured(site("store", "edge", web), old))
	e.run()
	e.waitLogged(0, events.RolloutChecked, events.Ref{})
	e.stop()

	e.apply(renewed)
	e.run("--reload-grace=0", "--secret-grace=1ms")
	e.waitCertificate("edge", "store.test", renewed, web)
	e.waitCopies(old, 0)
}
