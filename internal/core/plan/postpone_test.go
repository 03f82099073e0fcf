package plan_test

import (
	"testing"

	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

// postpone writes what needs no relaunch.
func (s stage) postpone() {
	s.t.Helper()
	desired, live := s.Desired("web"), s.Pool("web")
	part, err := plan.Postpone(desired, live, plan.Make(desired, live, nil).Next, nil).Next.MarshalJSON()
	if err != nil {
		s.t.Fatal(err)
	}
	s.Put(string(part))
}

func TestPostponedOwnerKeepsItsClaimToAHost(t *testing.T) {
	s := newTLSStage(t)
	s.sync(scene.Ingress("first", "first.test / a"), scene.NodePort("other/a", 30011))
	s.Apply(withTLS(scene.Ingress("older", "h.test / a"), "x"))
	s.Apply(rival("h.test / a"), scene.Ingress("other/second", "h.test /b a"), scene.Ingress("other/bystander", "own.example / a"))
	s.postpone()
	s.wantRoutes(80, "h.test/", "", "h.test/b", "", "own.example/", "c:other:bystander:a")
	s.Sync()
	s.wantRoutes(80, "h.test/", "older:a")
}

func TestPostponedOwnerGainsNoRouteOnAPortThatItGivesUp(t *testing.T) {
	s := newStage(t)
	s.sync(scene.Ingress("shop", "h.test /cart a", "h.test /old a"))
	s.Apply(onPort(scene.Ingress("shop", "h.test /cart a"), "8080"))
	s.postpone()
	s.wantRoutes(80, "h.test/cart", "shop:a", "h.test/old", "")

	for _, shop := range []scene.Object{
		scene.Ingress("shop", "h.test /cart a", "h.test /admin b"),
		scene.Ingress("shop", "h.test /cart a").Default("b"),
	} {
		s.Apply(onPort(shop, "8080").Annotate(annotation.SourceRangesKey, "10.0.0.0/8"))
		s.postpone()
		s.wantRoutes(80, "h.test/cart", "shop:a", "h.test/admin", "")
		s.wantSources(s.Backend(shopBackend).MiscStrs, "10.0.0.0/8")
	}
}
