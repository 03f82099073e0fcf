package plan_test

import (
	"strings"
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

// revision is a version of pool "web" to go back to.
type revision struct {
	desired *model.Pool
	pool    *edgelbclient.Pool
}

func (s stage) revision() revision { return revision{s.State.Desired("web"), s.Pool("web")} }

func (s stage) withObjects(pin *events.Pin, err error) *events.Pin {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
	for _, ref := range plan.OwnersIn(s.State.Settings(), pin) {
		if s.State.Owns(ref) {
			pin.Objects = append(pin.Objects, events.PinnedObject{Ref: ref, UID: s.State.Object(ref).UID})
		}
	}
	return pin
}

func (s stage) pinObject(o scene.Object, to revision) {
	s.t.Helper()
	decide(s.Scene, events.RollbackObject, s.withObjects(plan.ObjectPinOf(to.desired, to.pool, "r", o.Ref)), o.Ref)
}

func (s stage) pinPool(to revision) {
	s.t.Helper()
	decide(s.Scene, events.Rollback, s.withObjects(plan.PinOf(s.State.Desired("web"), to.pool, "r")))
}

func (s stage) wantProblem(o scene.Object, parts ...string) {
	s.t.Helper()
	reasons, text := s.Problems(o)
	text += strings.Join(reasons, " ")
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.t.Errorf("the problems of %s lack %q:\n%s", o.Ref, part, text)
		}
	}
}

func (s stage) releaseAll(service string) revision {
	s.sync(scene.Ingress("x", "x.test / "+service), scene.Ingress("y", "y.test / "+service), scene.Ingress("z", "z.test / "+service))
	return s.revision()
}

func TestObjectsAndTheirPoolArePinnedToDifferentRevisions(t *testing.T) {
	s := newStage(t)
	x, y := scene.Ingress("x"), scene.Ingress("y")
	first, second := s.releaseAll("a"), s.releaseAll("b")
	s.pinObject(x, first)
	s.pinObject(y, second)
	s.releaseAll("c")
	s.wantRoutes(80, "x.test/", "x:a", "y.test/", "y:b", "z.test/", "z:c")
	s.wantProblems(scene.Ingress("z"))

	s.pinPool(first)
	s.wantRoutes(80, "x.test/", "x:a", "y.test/", "y:b", "z.test/", "z:a")

	snapshot, err := s.State.Snapshot().Encode()
	if err == nil {
		s.State, err = projector.Restore(snapshot)
	}
	if err != nil {
		t.Fatal(err)
	}
	s.wantNoWrite(s.Sync())
	s.sync(scene.NodePort("b", 30012))
	if port := s.Backend("c:ns:y:b:80").Services[0].Endpoint.Port; port != 30012 {
		t.Errorf("the pinned backend sends to node port %d", port)
	}

	decide(s.Scene, events.ResumeObject, nil, y.Ref)
	s.wantRoutes(80, "y.test/", "y:a")
	decide(s.Scene, events.Resume, nil)
	s.wantRoutes(80, "x.test/", "x:a", "y.test/", "y:c", "z.test/", "z:c")
}

func TestDeletionGoesThroughEveryPin(t *testing.T) {
	s := newStage(t)
	x, y := scene.Ingress("x", "x.test / c"), scene.Ingress("y", "y.test / c")
	first := s.releaseAll("a")
	s.releaseAll("b")
	s.pinObject(x, first)
	s.remove(x)
	s.wantRoutes(80, "x.test/", "")
	s.sync(x)
	s.wantRoutes(80, "x.test/", "x:c")

	s.pinPool(first)
	s.remove(y)
	s.wantRoutes(80, "x.test/", "x:a", "y.test/", "", "z.test/", "z:a")
	s.wantNoWrite(s.sync(y))
	decide(s.Scene, events.Resume, nil)
	s.wantRoutes(80, "y.test/", "y:c")
}

func TestObjectsPinFromABackupChangesNothing(t *testing.T) {
	s := newStage(t)
	x := scene.Ingress("x")
	first := s.releaseAll("a")
	s.releaseAll("b")
	pin := s.withObjects(plan.ObjectPinOf(first.desired, first.pool, "r", x.Ref))
	s.Record(events.Event{Type: events.OperatorDecided, Decision: &events.Decision{Verb: events.RollbackObject, Pool: "web", Pin: pin, Owners: []events.Ref{x.Ref}}})
	s.Record(events.Event{Type: events.StoreRestored})
	s.releaseAll("c")
	s.wantRoutes(80, "x.test/", "x:b", "y.test/", "y:c")
	s.wantProblem(x, "a restored backup")
}

func TestGuarantee11AnObjectsRollbackTakesNothingFromOthers(t *testing.T) {
	mine := scene.Ingress("mine", "mine.test / b")
	for name, c := range map[string]struct {
		then, now, theirs []scene.Object
		reason            string
	}{
		"a host": {
			[]scene.Object{scene.Ingress("mine", "h.test /x a")}, []scene.Object{mine},
			[]scene.Object{scene.Ingress("other/theirs", "h.test / a")}, "HostConflict",
		},
		"rules with no host": {
			[]scene.Object{scene.Ingress("mine", "- /x a")}, []scene.Object{mine},
			[]scene.Object{scene.Ingress("other/theirs", "- / a")}, "HostConflict",
		},
		"a port": {
			[]scene.Object{scene.Balancer("db", 5432, 31001)}, []scene.Object{scene.Balancer("db", 5433, 31001)},
			[]scene.Object{scene.Balancer("other/db", 5432, 31002)}, "PortConflict",
		},
		"a certificate's name": {
			[]scene.Object{withTLS(mine, "tls"), pairFor("ns", "1", "mine.test", "h.test")},
			[]scene.Object{withTLS(mine, "tls"), pairFor("ns", "2", "mine.test")},
			[]scene.Object{withTLS(scene.Ingress("other/theirs", "h.test / a"), "tls"), pairFor("other", "3", "h.test")}, "HostConflict",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newTLSStage(t)
			s.sync(append(c.then, scene.NodePort("other/a", 30011))...)
			then := s.revision()
			s.sync(c.now...)
			s.sync(c.theirs...)
			before := s.Text("web")
			s.pinObject(c.now[0], then)
			if after := s.Text("web"); after != before {
				t.Errorf("the pool was %s\nand is %s", before, after)
			}
			s.wantProblem(c.now[0], c.reason, "cannot go back")

			s.remove(c.theirs[0])
			if touched := plan.Touched(then.desired, then.pool, s.Pool("web")); len(touched) > 0 {
				t.Errorf("with nobody in the way, %v differ from the revision: %s", touched, s.Text("web"))
			}
		})
	}
}

func TestGuarantee11APinnedObjectKeepsItsHostAndItsMisses(t *testing.T) {
	s := newStage(t)
	mine := scene.Ingress("mine", "new.test / b")
	s.sync(scene.NodePort("other/a", 30011), scene.Ingress("mine", "old.test /x a"))
	then := s.revision()
	all := scene.Ingress("other/all").Default("a")
	s.sync(mine, all)
	s.pinObject(all, s.revision())
	s.pinObject(mine, then)
	thief := scene.Ingress("other/thief", "old.test / a")
	s.sync(thief)
	s.wantProblem(thief, "HostConflict")
	s.wantRoutes(80, "old.test/x", "mine:a")
	if got := s.Route(80, "old.test/y"); got == s.Route(80, "any.test/") {
		t.Errorf("what the pinned rules miss goes to %q", got)
	}
}

func TestGuarantee11ARollbackGivesNoHostAway(t *testing.T) {
	s := newStage(t)
	s.sync(scene.NodePort("other/a", 30011), scene.Ingress("mine", "old.test / a"))
	then := s.revision()
	mine := scene.Ingress("mine", "new.test / a")
	thief := scene.Ingress("other/thief", "new.test / a")
	s.sync(mine)
	s.sync(thief)
	s.pinObject(mine, then)
	s.wantRoutes(80, "old.test/", "mine:a", "new.test/", "")
	s.wantProblem(thief, "HostConflict")
}

func TestObjectsRollbackSaysThatItReopens(t *testing.T) {
	s := newStage(t)
	admin := scene.Ingress("admin", "admin.test / a")
	s.sync(admin)
	open := s.revision()
	s.sync(admin.Annotate("nginx.ingress.kubernetes.io/whitelist-source-range", "10.0.0.0/8"))
	s.pinObject(admin, open)
	s.wantProblem(admin, "SourceRangesNotApplied", "open to all")
}

func TestACanarysDeletionGoesThroughAPin(t *testing.T) {
	for name, pin := range map[string]func(stage){
		"of its main Ingress": func(s stage) { s.pinObject(mainShop, s.revision()) },
		"of the pool":         func(s stage) { s.pinPool(s.revision()) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			canary := canaryOfShop("weight", "100", "by-cookie", "next")
			s.sync(mainShop, canary)
			before := s.Text("web")
			pin(s)
			if after := s.Text("web"); after != before {
				t.Errorf("a pin to the live revision makes %s\nof %s", after, before)
			}
			s.remove(canary)
			s.wantServers(shopBackend, "30001 weight 1")
			if text := s.Text("web"); strings.Contains(text, "canary") || strings.Contains(text, "30002") || !strings.Contains(text, "share=100%") {
				t.Errorf("the pool is %s", text)
			}
		})
	}
}

func TestAPinnedObjectMovesOnlyOnceItIsResumed(t *testing.T) {
	s := newStage(t)
	x := scene.Ingress("x", "x.test / a")
	s.sync(x)
	s.pinObject(x, s.revision())
	s.sync(scene.Ingress("x", "x.test / b").Config("name: other"))
	if text := s.Text("other"); text != "" {
		t.Errorf("its change has gone through, in another pool: %s", text)
	}
	s.wantRoutes(80, "x.test/", "x:a")

	decide(s.Scene, events.ResumeObject, nil, x.Ref)
	if text := s.Text("other"); !strings.Contains(text, "x:b") {
		t.Errorf("the new pool is %q", text)
	}
}

func TestRollingBackAMoveLeadsClientsBackAndResumingDrainsAgain(t *testing.T) {
	s := newStage(t)
	x := scene.Ingress("x", "x.test / a")
	s.sync(x, scene.Ingress("y", "y.test / a"))
	then := s.revision()
	s.sync(scene.Ingress("x", "x.test / b").Config("name: other"))
	s.Record(events.Event{Type: events.MoveDrained, Pool: "other", Object: &events.Object{Ref: x.Ref}})
	s.Sync()
	s.wantRoutes(80, "x.test/", "")
	for pool, address := range map[string]string{"web": "203.0.113.1", "other": "203.0.113.2"} {
		frontend := events.FrontendAddresses{Name: s.Pool(pool).HAProxy.Frontends[0].Name, Public: []string{address}}
		s.Record(events.Event{Type: events.PoolAddressed, Pool: pool, Addresses: &events.Addresses{Frontends: []events.FrontendAddresses{frontend}}})
	}
	wantAddress := func(want string, moves int) {
		t.Helper()
		st, _ := s.State.Status(x.Ref)
		if len(st.Addresses) != 1 || st.Addresses[0].String() != want || len(s.State.Moves()) != moves {
			t.Errorf("it has the addresses %v and the moves %v; want %s, and %d", st.Addresses, s.State.Moves(), want, moves)
		}
	}

	s.pinObject(x, then)
	s.wantRoutes(80, "x.test/", "x:a")
	wantAddress("203.0.113.1", 0)
	decide(s.Scene, events.ResumeObject, nil, x.Ref)
	s.wantRoutes(80, "x.test/", "x:b")
	wantAddress("203.0.113.2", 1)
}

func TestACanaryIsToldThatAPinHoldsItUp(t *testing.T) {
	s := newStage(t)
	s.sync(mainShop)
	s.pinObject(mainShop, s.revision())
	canary := canaryOfShop("weight", "100")
	s.wantNoWrite(s.sync(canary))
	s.wantProblem(canary, "RolledBack", "it follows "+mainShop.String(), "edgesync resume web --object")
	decide(s.Scene, events.ResumeObject, nil, mainShop.Ref)
	s.wantProblems(canary)
}
