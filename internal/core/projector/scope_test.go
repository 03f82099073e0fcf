package projector_test

import (
	"slices"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestServiceOutsideTheFilterOnlyCountsForItsNodePort(t *testing.T) {
	s := scene.New(t)
	app, site := scene.NodePort("app", 30001), scene.Ingress("site", "a.test / app")
	s.Apply(app, site)
	s.Sync()
	settings := scene.Settings
	settings.Scope.Namespaces, settings.CompanionServices = []string{"ns"}, true
	s.Record(events.Event{Type: events.SettingsChanged, Settings: &settings})

	outsider, twin := scene.Balancer("other/db", 5432, 30001), scene.NodePort("other/twin", 30002)
	twin.Service.Pods, twin.Service.Companion = new(events.Pods), &events.Companion{Role: events.CompanionTwin, Parent: "x"}
	s.Apply(site.Paused())
	s.Delete(app)
	s.Apply(outsider, twin)
	s.Sync()
	if reasons, _ := s.Problems(site); !slices.Contains(reasons, string(model.NodePortReused)) {
		t.Errorf("the kept Ingress has %v", reasons)
	}
	if _, has := s.State.Status(outsider.Ref); has || s.Frontend(5432) != nil || len(s.State.Companions().Unused) > 0 {
		t.Errorf("the other namespace's Services are taken for ours: %s", s.Text("web"))
	}

	// No event about the Service comes, since the log has it already.
	s.Record(events.Event{Type: events.SettingsChanged, Settings: &scene.Settings})
	s.Sync()
	if s.Frontend(5432) == nil {
		t.Error("a wider filter does not publish it")
	}
}
