package projector_test

import (
	"strings"
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/pattern"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestPathThatBacktracksIsRefusedAndWhatIsLiveStays(t *testing.T) {
	slow := scene.Ingress("shop", "shop.test ~/([a-z0-9]+-?)+/p7/details web")
	s := scene.New(t)
	s.Apply(scene.NodePort("web", 30001), scene.Ingress("shop", "shop.test ~/p7/.* web"))
	s.Sync()
	// An earlier release has written the pattern.
	s.Edit(func(pool *edgelbclient.Pool) {
		path := slow.Ingress.Rules[0].Paths[0]
		pool.HAProxy.Frontends[0].LinkBackend.Map[0].PathReg, _ = pattern.Path(path.Type, path.Path)
	})
	s.Apply(slow)
	s.Sync()
	if _, text := s.Problems(slow); !strings.Contains(text, "backtrack") {
		t.Errorf("the problems are %q", text)
	}
	if got := s.Route(80, "shop.test/a-b/p7/details"); got != "shop:web" {
		t.Errorf("the live route goes to %q", got)
	}
	// It still takes changes, but no further such path.
	s.Apply(scene.Ingress("shop", "shop.test ~/([a-z0-9]+-?)+/p7/details web", "shop.test /new web"))
	s.Sync()
	s.Apply(scene.Ingress("shop", "shop.test ~/([a-z0-9]+-?)+/p8/details web", "shop.test /new web"))
	s.Sync()
	if added, refused := s.Route(80, "shop.test/new"), s.Route(80, "shop.test/a/p8/details"); added != "shop:web" || refused != "" {
		t.Errorf("the ordinary path goes to %q, and the new slow one to %q", added, refused)
	}
	if faults, _ := projector.Check(slow.Object); len(faults) != 1 {
		t.Errorf("the webhook would find %q", faults)
	}
}
