package projector_test

import (
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestBackOutEndsWithTheLead(t *testing.T) {
	s := scene.New(t)
	site := scene.Ingress("site", "a.test / app")
	s.Apply(scene.NodePort("app", 30001), site)
	s.Sync()
	s.Record(events.Event{Type: events.WriteIntended, Pool: "web", Intent: &events.Intent{Causes: []events.Cause{{Owner: site.Ref, BackedOut: true}}}})
	s.Record(events.Event{
		Type: events.WriteSettled, Pool: "web", Live: &events.Version{Document: new(events.Document)}, Outcome: &events.Outcome{Result: events.Applied},
	})
	if status, _ := s.State.Status(site.Ref); status.Progress.Behind == "" {
		t.Fatal("it is not backed out")
	}
	s.Record(events.Event{Type: events.LeadLeft, Reason: "another leads"})
	s.Observe("web", events.PoolObserved)
	if status, _ := s.State.Status(site.Ref); status.Progress.Behind != "" {
		t.Errorf("after the next leader's write, it is behind: %s", status.Progress.Behind)
	}
}
