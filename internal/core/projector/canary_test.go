package projector_test

import (
	"slices"
	"testing"

	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestACanaryAndItsMainAreToldOfEachOthersChanges(t *testing.T) {
	s := scene.New(t)
	main := scene.Ingress("shop", "h.test / a")
	canary := scene.Ingress("next", "h.test / b").Canary("weight", "5")
	s.Apply(scene.NodePort("a", 30001), canary)
	for _, step := range []struct {
		name   string
		change func()
	}{
		{"the main Ingress comes", func() { s.Apply(main) }},
		{"the canary's Service comes", func() { s.Apply(scene.NodePort("b", 30002)) }},
		{"the canary takes another host", func() { s.Apply(scene.Ingress("next", "x.test / b").Canary()) }},
		{"and comes back", func() { s.Apply(canary) }},
		{"the main Ingress goes", func() { s.Delete(main) }},
	} {
		s.State.TakeChanges()
		step.change()
		got := s.State.TakeChanges()
		if !slices.Contains(got.Owners, canary.Ref) || !slices.Equal(got.Pools, []string{"web"}) {
			t.Errorf("%s, and the changes are %+v", step.name, got)
		}
	}
}
