package projector_test

import (
	"strings"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestPathThatBacktracksIsRefusedAndWhatIsLiveStays(t *testing.T) {
	slow := scene.Ingress("shop", "shop.test ~/([a-z0-9]+-?)+/p7/details web")
	s := scene.New(t)
	// A log from before the check has no setting for it.
	s.Record(events.Event{Type: events.SettingsChanged, Settings: &events.Settings{Cluster: "c", PoolSize: 1}})
	s.Apply(scene.NodePort("web", 30001), slow)
	s.Sync()

	s.Record(events.Event{Type: events.SettingsChanged, Settings: &scene.Settings})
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
