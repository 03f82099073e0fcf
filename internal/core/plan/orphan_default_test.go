package plan_test

import (
	"strings"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

// orphanWithDefault leaves an orphan's rule and default on a hand-made frontend,
// and returns the pool as it was before.
func orphanWithDefault(t *testing.T) (s stage, orphan scene.Object, before string) {
	s = newStage(t)
	s.Put(strings.Replace(handMade, `"defaultBackend":"home","map":[`, `"map":[{"hostEq":"home.test","backend":"home"},`, 1))
	before, orphan = s.Text("web"), scene.Ingress("old", "old.test /app a").Default("b")
	s.sync(orphan)
	s.wantNoWrite(s.restartEmpty())
	s.wantRoutes(80, "any.test/", "old:b")
	return s, orphan, before
}

func TestOrphanYieldsItsDefaultOnAHandMadeFrontend(t *testing.T) {
	s, _, _ := orphanWithDefault(t)
	s.sync(scene.Ingress("live").Default("c"))
	s.wantRoutes(80, "any.test/", "live:c", "old.test/app", "old:a")
}

func TestPruneTakesAnOrphansDefaultOffAHandMadeFrontend(t *testing.T) {
	s, orphan, before := orphanWithDefault(t)
	decide(s.Scene, events.Prune, nil, orphan.Ref)
	if s.Text("web") != before {
		t.Errorf("the pool is %s, want %s", s.Text("web"), before)
	}
}
