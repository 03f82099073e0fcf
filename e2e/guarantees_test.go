package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

func TestEachGuaranteeNamesTestsThatExist(t *testing.T) {
	t.Parallel()
	checkNamedTests(t, "## Guarantees", 13)
}

func TestGuarantee1CauseIsOnDiskBeforeItsWriteArrives(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	web := service{name: "web"}
	store := site("store", "edge", web)
	e.run()
	armKills(e).beforeStoring.Store(e.daemon)
	e.apply(web, store)
	e.must(func(ctx context.Context) error { _, err := e.daemon.Wait(ctx); return err })

	cause := e.waitLogged(0, events.ObjectAdded, store.ref())
	intent := e.waitLogged(cause.Seq, events.WriteIntended, events.Ref{}).Intent
	if intent.Action != events.Create || intent.Basis < cause.Seq {
		t.Errorf("the intent is to %s on the basis of sequence %d, want a creation on %d or later", intent.Action, intent.Basis, cause.Seq)
	}
	if !slices.ContainsFunc(intent.Causes, func(c events.Cause) bool { return c.Owner == store.ref() }) {
		t.Errorf("the intent's causes are %v, want %s", intent.Causes, store.ref())
	}

	// Had the log not known the Ingress, its pool would now stay as an orphan's.
	e.waitPools("edge")
	e.remove(store)
	e.run()
	e.waitPools()
}

func TestGuarantee2OrderOfArrivalDoesNotMatter(t *testing.T) {
	t.Parallel()
	a, b, c := service{name: "a", nodePort: 30001}, service{name: "b", nodePort: 30002}, service{name: "c", nodePort: 30003}
	// Manifests have no age, so the first by name wins each conflict.
	type arrival interface {
		object
		ref() events.Ref
	}
	objects := []arrival{
		a, b, c,
		ingress{name: "first", pool: "edge", routes: []route{{to: "a"}, {host: "store.test", path: "/both", to: "a"}}},
		ingress{name: "second", pool: "edge", routes: []route{{host: "*.test", to: "b"}, {host: "store.test", path: "/both", to: "b"}}},
		ingress{name: "third", pool: "edge", routes: []route{{host: "store.test", path: "/both", pathType: networkingv1.PathTypeExact, to: "c"}}},
		service{name: "db-1", port: 5432, nodePort: 30004, pool: "edge"},
		service{name: "db-2", port: 5432, nodePort: 30005, pool: "edge"},
	}
	forward, backward := newEnv(t, setup{}), newEnv(t, setup{})
	// The frontend is there already, or it would be named for whoever came first.
	for _, e := range []*env{forward, backward} {
		e.putPool(`{"apiVersion":"V2","name":"edge","haproxy":{"frontends":[{"bindPort":80,"protocol":"HTTP","linkBackend":{}}],"backends":[]}}`)
	}
	forward.apply(a, b, c)
	forward.run()
	backward.run()
	for i := range objects {
		for e, o := range map[*env]arrival{forward: objects[i], backward: objects[len(objects)-1-i]} {
			e.apply(o)
			if s, isService := o.(service); !isService || s.pool != "" {
				e.waitLogged(0, events.ObjectAdded, o.ref())
			}
		}
	}
	for _, e := range []*env{forward, backward} {
		e.waitAnswer("edge", "http://other.example/", a.label())
		e.waitAnswer("edge", "http://store.test/both/more", a.label())
		e.waitAnswer("edge", "http://store.test/else", b.label())
		e.waitAnswer("edge", "http://store.test/both", c.label())
		e.waitAnswer("edge", "tcp://:5432", "shop/db-1:5432")
		e.waitIdle()
	}
	var pools [2]any
	for i, e := range []*env{forward, backward} {
		pools[i] = decodeTree(t, e.pool("edge"))
		sortLists(pools[i], map[string]string{"backends": "name"})
	}
	if diff := cmp.Diff(pools[0], pools[1]); diff != "" {
		t.Errorf("the pools differ (-forward +backward):\n%s", diff)
	}
}

func TestGuarantee5OrphansStayButYield(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	web, next := service{name: "web"}, service{name: "next"}
	orphan, seen := site("orphan", "edge", web), site("seen", "edge", web)
	lonely := service{name: "lonely", port: 5432, nodePort: 30432, pool: "data"}
	e.apply(web, next, orphan, seen, lonely)
	e.run()
	e.waitAnswer("edge", "http://orphan.test/", web.label())
	e.waitAnswer("data", "tcp://:5432", lonely.label())
	e.stop()

	// The store is lost, so nothing says that these two were deleted.
	if err := os.RemoveAll(e.DataDir()); err != nil {
		t.Fatal(err)
	}
	e.remove(orphan, lonely)
	data := e.pool("data")
	e.run(quickResync)
	e.waitResyncs()
	if now := e.pool("data"); now != data {
		t.Errorf("with no evidence of a deletion, the pool went from\n%s\nto\n%s", data, now)
	}
	e.checkAnswer("edge", "http://orphan.test/", web.label())
	if status := e.output("status"); !containsAll(status, "Orphan", "shop/orphan", "shop/lonely") {
		t.Errorf("the status does not report both orphans:\n%s", status)
	}

	e.remove(seen)
	e.waitAnswer("edge", "http://seen.test/", "503")
	e.checkAnswer("edge", "http://orphan.test/", web.label())

	heir := site("heir", "edge", next)
	heir.routes[0].host = "orphan.test"
	e.apply(heir)
	e.waitAnswer("edge", "http://orphan.test/", next.label())

	// The orphan's clients must not end up at whoever gets its node port.
	e.apply(service{namespace: "tenant", name: "private", nodePort: lonely.nodePort})
	e.eventually("the orphan's backend to be disabled", func(ctx context.Context) error {
		if got, err := e.Request(ctx, "data", "tcp://:5432"); err == nil {
			return fmt.Errorf("%s answers", got)
		}
		if !strings.Contains(e.output("status"), "NodePortReused") {
			return fmt.Errorf("the status does not tell of node port %d", lonely.nodePort)
		}
		return nil
	})
	e.waitPools("data", "edge")
}

func TestGuarantee6BadObjectHarmsOnlyItself(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		spoil        func(*ingress)
		reason, text string
	}{
		"paused": {
			func(i *ingress) { i.annotations = map[string]string{pausedAnnotation: "true"} },
			"TranslationPaused", pausedAnnotation,
		},
		"annotation with an unknown key": {func(i *ingress) { i.config = "sise: 2" }, "TranslationError", "sise"},
		"path that no request can have": {
			func(i *ingress) { i.routes = append(i.routes, route{host: "bad.test", path: "/a b", to: "web"}) },
			"TranslationError", "/a b",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newEnv(t, setup{kubernetes: tools.OldKubernetes})
			web, next := service{name: "web"}, service{name: "next"}
			mended, deleted, good := site("mended", "edge", web), site("deleted", "edge", web), site("good", "edge", web)
			e.apply(web, next, mended, deleted, good)
			e.run()
			addresses := e.poolAddresses("edge")
			for _, i := range []ingress{mended, deleted} {
				e.waitAddresses(i.ref(), addresses...)
				i = site(i.name, "edge", next)
				c.spoil(&i)
				e.apply(i)
				e.waitEvent(i.ref(), c.reason, c.text)
			}

			e.apply(site("good", "edge", next))
			e.waitAnswer("edge", "http://good.test/", next.label())
			e.checkAnswer("edge", "http://mended.test/", web.label())
			e.checkAnswer("edge", "http://deleted.test/", web.label())
			e.waitAddresses(mended.ref(), addresses...)

			e.remove(deleted)
			e.waitAnswer("edge", "http://deleted.test/", "503")
			e.apply(site("mended", "edge", next))
			e.waitAnswer("edge", "http://mended.test/", next.label())
		})
	}
}

func TestGuarantee8NoNeedlessWriteOrRelaunch(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, e *env) {
		web, db := service{name: "web"}, service{name: "db", port: 5432, pool: "edge", config: "size: 1"}
		store := site("store", "edge", web)
		store.config = "size: 2" // sharers that disagree must not take turns
		e.apply(web, db, store)
		e.run(quickResync)
		e.waitAnswer("edge", "http://store.test/", web.label())
		e.waitAnswer("edge", "tcp://:5432", db.label())
		e.waitAddresses(store.ref(), e.poolAddresses("edge")...)
		e.waitResyncs()

		check, head := e.noWrites(), e.head()
		store.annotations = map[string]string{"example.com/owner": "sales"}
		foreign := site("foreign", "edge", web)
		foreign.annotations = map[string]string{classAnnotation: "nginx"}
		e.apply(store, foreign, service{name: "unrelated"})
		e.waitResyncs()
		for _, event := range e.log()[head:] {
			if event.Type != events.RolloutChecked { // the first write's verdict may come late
				t.Errorf("changes that do not bear on routing were logged as %s %v", event.Type, event.Object)
			}
		}
		e.stop()
		e.run(quickResync)
		e.waitResyncs()
		check("with nothing to change")

		e.apply(site("another", "edge", web))
		e.waitAnswer("edge", "http://another.test/", web.label())
		if n := e.EdgeLB.Relaunches("edge"); n != 0 {
			t.Errorf("the pool was relaunched %d times", n)
		}
		if n := e.requests(http.MethodPut, "/v2/pools/edge"); n != 1 {
			t.Errorf("the pool was updated %d times, want once, for the one new route", n)
		}
	})
}
