package projector_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/companion"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

const exposedPods = "{pool: web, ports: [sql], perPodPorts: {sql: 9000}}"

func TestPodPortsOutlastTheirStatefulSet(t *testing.T) {
	t.Parallel()
	s, db, set := newKinScene(t), perPod("web: 9000"), replicas("db", 0, 2)
	s.settle(db, set)
	s.Delete(set)
	s.settle()
	s.checkPorts(9000, 9001)
	s.checkSpare("while the StatefulSet is missing")
	if _, text := s.Problems(db); !strings.Contains(text, "stay as they are") || !slices.Contains(s.State.Companions().KeptParents, db.Ref) {
		t.Errorf("the address book goes, or the problem is %q", text)
	}
	s.settle(replicas("db", 0, 3))
	s.checkPorts(9000, 9001, 9002)

	s.Delete(set, db)
	s.settle()
	s.checkSpare("once the Service is deleted too", "db-pod-0", "db-pod-1", "db-pod-2")
}

func TestCompanionsOutlastOnlyAStatefulSetThatOrphansThem(t *testing.T) {
	t.Parallel()
	s, set := newKinScene(t), replicas("db", 0, 2).Annotate(annotation.ExposeKey, exposedPods)
	s.settle(set)
	unchanged := func(when string) {
		t.Helper()
		s.settle()
		s.checkPorts(5432, 9000, 9001)
		s.checkSpare(when)
	}
	setOwner := func(uid string) {
		for _, obj := range s.State.Objects() {
			if c := companion.Of(&obj); c != nil && companion.Parent(obj.Namespace, *c) == set.Ref {
				spec, mark := *obj.Service, *c
				mark.OwnerUID, spec.Companion, obj.Service = uid, &mark, &spec
				s.Apply(scene.Object{Object: obj})
			}
		}
	}
	going := set
	going.Terminating = true
	s.Apply(going)
	unchanged("before the garbage collector has acted")
	setOwner("")
	s.Delete(set)
	unchanged("while the StatefulSet is missing")
	s.Apply(set)
	unchanged("once it is back")

	setOwner(s.State.Object(set.Ref).UID)
	s.Delete(set)
	s.Sync()
	s.checkPorts()
	s.checkSpare("after a real deletion", "db-external", "db-external-pod-0", "db-external-pod-1", "peers")
}

func TestAPauseHoldsAlthoughExposeIsRemoved(t *testing.T) {
	t.Parallel()
	s, set := newKinScene(t), replicas("db", 0, 2)
	s.settle(set.Annotate(annotation.ExposeKey, exposedPods))
	s.settle(set.Paused())
	s.checkPorts(5432, 9000, 9001)
	s.checkSpare("while it is paused")
	s.settle(set)
	s.checkPorts()
}
