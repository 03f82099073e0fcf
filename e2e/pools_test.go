package e2e

import (
	"net/http"
	"testing"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

func TestDefaultBackendServesWhatNothingElseDoes(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	web, late := service{name: "web"}, service{name: "late"}
	dklb, custom := service{namespace: "kube-system", name: "dklb"}, service{namespace: "ops", name: "sorry", port: 8080}
	const unmatched, missing = "http://unknown.test/", "http://early.test/"
	e.apply(web, custom, site("store", "edge", web), site("early", "edge", late))
	e.run()
	e.waitAnswer("edge", "http://store.test/", web.label())
	e.checkAnswer("edge", unmatched, "503")
	e.checkAnswer("edge", missing, "503")

	e.apply(dklb)
	e.waitAnswer("edge", unmatched, dklb.label())
	e.checkAnswer("edge", missing, dklb.label())

	e.stop()
	e.run("--default-backend", custom.label())
	e.waitAnswer("edge", unmatched, custom.label())
	e.checkAnswer("edge", missing, custom.label())

	declared := site("store", "edge", web)
	declared.defaultBackend = web.name
	e.apply(late, declared)
	e.waitAnswer("edge", missing, late.label())
	e.waitAnswer("edge", unmatched, web.label())
}

func TestLoserOfAConflictIsToldAndWinsLater(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.NewKubernetes})
	a, b := service{name: "a"}, service{name: "b"}
	// The winners are both older and first by name, as ages are whole seconds.
	winner, loser := site("first", "edge", a), site("second", "edge", b)
	loser.routes[0].host = winner.routes[0].host
	db1, db2 := service{name: "db-1", port: 5432, pool: "edge"}, service{name: "db-2", port: 5432, pool: "edge"}
	e.apply(a, b, winner, loser, db1, db2)
	e.run()
	e.waitAnswer("edge", "http://first.test/", a.label())
	e.waitAnswer("edge", "tcp://:5432", db1.label())
	e.waitEvent(loser.ref(), "RouteConflict", "shop/first")
	e.waitEvent(db2.ref(), "PortConflict", "shop/db-1")

	e.remove(winner, db1)
	e.waitAnswer("edge", "http://first.test/", b.label())
	e.waitAnswer("edge", "tcp://:5432", db2.label())
	e.waitAddresses(db2.ref(), e.poolAddresses("edge")...)
}

func TestCreationStrategies(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.NewKubernetes})
	with := func(name, strategy string) service {
		return service{name: name, port: 5432, pool: name, config: "strategies: {creation: " + strategy + "}"}
	}
	always, once, never := with("always", "IfNotPresent"), with("once", "Once"), with("never", "Never")
	e.apply(always, once, never)
	e.run(quickResync)
	e.waitAnswer("always", "tcp://:5432", always.label())
	e.waitAnswer("once", "tcp://:5432", once.label())
	e.waitAddresses(once.ref(), e.poolAddresses("once")...)
	e.waitEvent(never.ref(), "TranslationError", "does not exist", "Never")
	e.waitPools("always", "once")

	e.EdgeLB.Delete("always")
	e.EdgeLB.Delete("once")
	e.waitEvent(once.ref(), "TranslationError", "does not exist", "Once")
	e.waitAddresses(once.ref())
	e.waitPools("always")
	e.waitAnswer("always", "tcp://:5432", always.label())

	// The status is empty now, so only the log knows that it once was not.
	e.kill()
	e.putPool(`{"apiVersion":"V2","name":"never","haproxy":{"frontends":[],"backends":[]}}`)
	e.run(quickResync)
	e.waitAnswer("never", "tcp://:5432", never.label())
	e.remove(never)
	e.waitLogged(0, events.ObjectDeleted, never.ref())
	e.waitResyncs()
	e.waitPools("always", "never")
	if _, open := e.EdgeLB.Addr("never", 5432); open {
		t.Error("the deleted Service is still in the hand-made pool")
	}
}

func TestMoveKeepsTheOldPoolUntilItHasDrained(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.NewKubernetes})
	web := service{name: "web"}
	store := site("store", "old", web)
	e.apply(web, store)
	e.run(quickResync, "--move-drain=1ms")
	oldAddresses := e.poolAddresses("old")
	e.waitAddresses(store.ref(), oldAddresses...)

	// However short the drain, it does not begin before there are addresses.
	lift := e.EdgeLB.Inject(standin.Fault{Path: "/v2/pools/new/metadata", Status: http.StatusGatewayTimeout, Times: -1})
	store.pool = "new"
	e.apply(store)
	e.waitAnswer("new", "http://store.test/", web.label())
	e.waitRequests(2, http.MethodGet, "/v2/pools")
	e.checkAnswer("old", "http://store.test/", web.label())
	e.waitAddresses(store.ref(), oldAddresses...)

	e.stop()
	lift()
	e.run(quickResync, "--move-drain=1h")
	e.waitAddresses(store.ref(), e.poolAddresses("new")...)
	e.waitLogged(0, events.MoveArrived, store.ref())
	e.waitRequests(2, http.MethodGet, "/v2/pools")
	e.checkAnswer("old", "http://store.test/", web.label())

	e.kill()
	e.run("--move-drain=1s")
	e.waitPools("new")
	e.checkAnswer("new", "http://store.test/", web.label())
}

func TestAddressesArriveWhenMetadataIsLate(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.OldKubernetes, edgeLB: standin.Options{MetadataDelay: time.Hour}})
	db := service{name: "db", port: 5432, pool: "data"}
	e.apply(db)
	e.run("--resync-period=1h")
	e.waitAnswer("data", "tcp://:5432", db.label())
	e.waitRequests(2, http.MethodGet, "/v2/pools/data/metadata")
	e.waitAddresses(db.ref())
	e.EdgeLB.SetMetadataDelay(0)
	e.waitAddresses(db.ref(), e.poolAddresses("data")...)
}

func TestResyncRepairsDrift(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	web, next := service{name: "web"}, service{name: "next"}
	e.apply(web, next, site("store", "edge", web))
	e.run(quickResync)
	e.waitAnswer("edge", "http://store.test/", web.label())
	outdated := e.pool("edge")
	e.apply(site("store", "edge", next))
	e.waitAnswer("edge", "http://store.test/", next.label())
	e.waitIdle()
	current := e.pool("edge")

	for what, drift := range map[string]func(){
		"put back to an older version": func() { e.putPool(outdated) },
		"deleted":                      func() { e.EdgeLB.Delete("edge") },
	} {
		head := e.head()
		drift()
		observed := e.waitLogged(head, events.PoolObserved, events.Ref{})
		e.waitLogged(observed.Seq, events.WriteSettled, events.Ref{})
		e.waitAnswer("edge", "http://store.test/", next.label())
		if got := e.pool("edge"); got != current {
			t.Errorf("after the pool was %s, it is\n%s\nwant\n%s", what, got, current)
		}
	}
}
