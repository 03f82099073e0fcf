package projector_test

import (
	"slices"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/companion"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

// checkTwin checks the ports of the one Service that is wished for, and gives it them.
func (s *kinScene) checkTwin(when string, want ...int) {
	s.t.Helper()
	var got []int
	for _, wish := range s.State.Companions().Services {
		for i, port := range wish.Service.Ports {
			got, wish.Service.Ports[i].NodePort = append(got, port.Port), 31000+port.Port
		}
		s.Apply(scene.Object{Object: wish.Object})
	}
	if !slices.Equal(got, want) {
		s.t.Errorf("%s, the twin has ports %d, want %d", when, got, want)
	}
}

func TestATwinHasOnlyThePortsThatAreNamedOrInUse(t *testing.T) {
	t.Parallel()
	s := newKinScene(t)
	s.Apply(clusterIP("api"), scene.Ingress("site", "a.test / api:web"))
	s.checkTwin("at first", 80)
	s.Sync()
	s.Apply(scene.Ingress("site", "a.test / api:81"))
	s.checkTwin("once another is named", 80, 81)
	s.checkTwin("before the pool is written", 80, 81)
	s.Sync()
	s.checkTwin("after the pool is written", 81)
}

func TestACanarysTwinHasOnlyThePortsOfItsSplit(t *testing.T) {
	t.Parallel()
	byName := scene.Balancer("main", 5432, 30001)
	byName.Service.Ports[0].Name = "peer"
	for _, owner := range []scene.Object{scene.Ingress("site", "a.test / main:81", "b.test / other:80"), scene.Balancer("main", 81, 30001), byName} {
		s := newKinScene(t)
		s.Apply(clusterIP("next"), owner.Annotate(annotation.SplitKey, "main: {main: 1, next: 1}"))
		s.checkTwin("for "+owner.String(), 81)
	}
}

func TestOnlyAPublishedOwnerOpensANodePort(t *testing.T) {
	t.Parallel()
	s, site := newKinScene(t), scene.Ingress("site", "a.test / api:web")
	s.Apply(clusterIP("api"), site.Config("sise: 2"))
	s.checkTwin("for an invalid Ingress")
	s.Apply(site)
	s.checkTwin("once it is mended", 80)
	s.Apply(scene.Ingress("site", "a.test / api:web", "b.test / api:81").Config("sise: 2"))
	s.checkTwin("once it is invalid again", 80)
}

func TestEachClassKeepsItsOwnTwins(t *testing.T) {
	t.Parallel()
	s, api := newKinScene(t), clusterIP("api")
	s.settle(api, scene.Ingress("site", "a.test / api:web"))
	theirs := scene.Object{Object: *s.State.Object(companion.TwinRef(api.Ref, ""))}

	s = newKinScene(t)
	settings := s.State.Settings()
	settings.Scope.IngressClass = "inner"
	s.Record(events.Event{Type: events.SettingsChanged, Settings: &settings})
	s.Apply(api, theirs, scene.Ingress("private", "b.test / api:81"))
	if wishes := s.State.Companions(); len(wishes.Services) != 1 || wishes.Services[0].Name != "api-twin-inner" || wishes.ManagesBooks {
		t.Errorf("the wishes are %+v", wishes)
	}
	s.checkTwin("for the other class", 81)
	s.checkSpare("beside the default class's twin")
}

func TestARollbackGetsItsTwinBack(t *testing.T) {
	t.Parallel()
	s, api := newKinScene(t), clusterIP("api")
	s.settle(api, scene.NodePort("next", 30001), scene.Ingress("site", "a.test / api:web"))
	pin, err := plan.PinOf(s.State.Desired("web"), s.Pool("web"), "r")
	if err != nil {
		t.Fatal(err)
	}
	s.settle(scene.Ingress("site", "a.test / next"))
	s.Delete(scene.Object{Object: *s.State.Object(companion.TwinRef(api.Ref, ""))})
	s.State.CompanionWork(true)

	s.Record(events.Event{Type: events.OperatorDecided, Decision: &events.Decision{Verb: events.Rollback, Pool: "web", Pin: pin}})
	if len(s.State.CompanionWork(true).Services) != 1 || len(s.State.Lacking("web")) != 1 {
		t.Errorf("the pin does not ask for its twin")
	}
	data, err := s.State.Snapshot().Encode()
	if err == nil {
		s.State, err = projector.Restore(data)
	}
	if err != nil {
		t.Fatal(err)
	}
	s.settle()
	if got := s.Backend("c:ns:site:api:web").Services[0].Endpoint.Port; got != s.nodePort {
		t.Errorf("the pin sends to node port %d, and the twin has %d", got, s.nodePort)
	}
}
