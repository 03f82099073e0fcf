package plan_test

import (
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestRetentionOutlastsTheLogThatSawIt(t *testing.T) {
	shop := scene.Ingress("shop", "shop.test / a")
	blog := scene.Ingress("blog", "blog.test / b")
	retained := shop.Annotate(annotation.ReclaimPolicyKey, "retain")
	for name, restore := range map[string]func(stage, []byte){
		"an old backup": func(s stage, backup []byte) {
			var err error
			if s.State, err = projector.Restore(backup); err != nil {
				s.t.Fatal(err)
			}
			s.Delete(shop)
		},
		"a lost store": func(s stage, _ []byte) {
			s.LoseStore()
			s.Apply(services...)
			s.Apply(blog)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			s.sync(blog, shop)
			backup, err := s.State.Snapshot().Encode()
			if err != nil {
				t.Fatal(err)
			}
			s.sync(retained)
			s.remove(retained)

			restore(s, backup)
			s.wantNoWrite(s.Sync())
			if fate, _ := s.State.FateOf(shop.Ref); fate != projector.Retained {
				t.Errorf("its fate is %q", fate)
			}

			prune := &events.Decision{ID: "1", Verb: events.Prune, Owners: []events.Ref{shop.Ref}}
			s.Record(events.Event{Type: events.OperatorDecided, Decision: prune})
			s.Sync()
			if s.Backend("c:ns:shop:a:80") != nil {
				t.Error("prune has left its backend")
			}
		})
	}
}

func TestRetentionThatWasCalledOffDoesNotHold(t *testing.T) {
	s := newStage(t)
	db := scene.Balancer("db", 5432, 30010)
	s.sync(scene.Ingress("blog", "blog.test / b"), db.Annotate(annotation.ReclaimPolicyKey, "retain"))
	s.Apply(db) // the pool still has its note
	s.remove(db)
	if s.Frontend(5432) != nil {
		t.Error("its frontend stays")
	}
}
