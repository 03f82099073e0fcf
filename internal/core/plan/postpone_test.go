package plan_test

import (
	"testing"

	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestPostponedOwnerKeepsItsClaimToAHost(t *testing.T) {
	s := newTLSStage(t)
	s.sync(scene.Ingress("first", "first.test / a"), scene.NodePort("other/a", 30011))
	s.Apply(withTLS(scene.Ingress("older", "h.test / a"), "x"))
	s.Apply(rival("h.test / a"), scene.Ingress("other/second", "h.test /b a"), scene.Ingress("other/bystander", "own.example / a"))
	desired, live := s.Desired("web"), s.Pool("web")
	part, err := plan.Postpone(desired, live, plan.Make(desired, live, nil).Next, nil).Next.MarshalJSON()
	if err != nil {
		t.Fatal(err)
	}
	s.Put(string(part))
	s.wantRoutes(80, "h.test/", "", "h.test/b", "", "own.example/", "c:other:bystander:a")
	s.Sync()
	s.wantRoutes(80, "h.test/", "older:a")
}
