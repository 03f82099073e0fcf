package projector_test

import (
	"net/netip"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unsafe"
	"weak"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func foldOf(objects ...scene.Object) *scene.Scene {
	s := new(scene.Scene)
	s.LoseStore()
	s.Apply(objects...)
	return s
}

// asked returns all that the fold makes of an object, but for its age.
func asked(s *projector.State, ref events.Ref) (pool string, owner model.Owner, problems []events.Problem) {
	pool, _ = s.Placement(ref)
	owners := s.Desired(pool).Owners
	owner = owners[slices.IndexFunc(owners, func(o model.Owner) bool { return o.Ref == ref })]
	owner.Created, owner.UIDs = model.Owner{}.Created, nil
	status, _ := s.Status(ref)
	return pool, owner, status.Problems
}

func TestIngressIsReadTheSameWhateverItsNeighbours(t *testing.T) {
	const otherPort, clash = "frontends: {http: {port: 8080}}", "frontends: {http: {port: 8443}, https: {port: 8443}}"
	secure := func(o scene.Object) scene.Object {
		o.Ingress.TLS = []events.TLS{{Secret: "pair"}}
		return o
	}
	variants := []func(scene.Object) scene.Object{
		func(o scene.Object) scene.Object { return o },
		secure,
		scene.Object.Paused,
		func(o scene.Object) scene.Object { return o.Annotate(annotation.SourceRangesKey, "10.0.0.0/8") },
		func(o scene.Object) scene.Object { return o.Annotate(annotation.SourceRangesKey, "no range") },
		func(o scene.Object) scene.Object { return o.Config("name: other") },
		func(o scene.Object) scene.Object { return o.Config("name: other", otherPort) },
		func(o scene.Object) scene.Object { return o.Config("name: web", otherPort) },
		func(o scene.Object) scene.Object { return o.Config("name: web", clash) },
		func(o scene.Object) scene.Object { return secure(o.Config("name: web", clash)) },
		func(o scene.Object) scene.Object {
			return secure(o.Config("name: web", "frontends: {https: {port: 8443}}"))
		},
		func(o scene.Object) scene.Object { return o.Config() },
		func(o scene.Object) scene.Object { return scene.Balancer(o.Namespace+"/"+o.Name, 5432, 30001) },
	}
	for i, first := range variants {
		for j, second := range variants {
			neighbour, own := first(scene.Ingress("far/a", "a.test / app")), second(scene.Ingress("b", "b.test / app"))
			if neighbour.Service != nil && own.Service != nil {
				continue // they would have one node port
			}
			wantPool, want, wantProblems := asked(foldOf(own).State, own.Ref)
			// The neighbour's edit adds to its ports.
			s := foldOf(neighbour, own, scene.Ingress("far/a", "a.test / app").Config("name: web", "frontends: {http: {port: 79}}"))
			pool, got, problems := asked(s.State, own.Ref)
			if diff := cmp.Diff([]any{wantPool, want, wantProblems}, []any{pool, got, problems}, cmpopts.EquateComparable(netip.Prefix{})); diff != "" {
				t.Errorf("variant %d beside variant %d (-alone +beside):\n%s", j, i, diff)
			}
		}
	}
}

func TestFoldKeepsNothingLargeOfAReplacedIngress(t *testing.T) {
	s := foldOf()
	record := func(config string) (weak.Pointer[events.Ingress], weak.Pointer[byte]) {
		o := scene.Ingress("a", "a.test / app").Config(config)
		s.Apply(o)
		return weak.Make(o.Ingress), weak.Make(unsafe.StringData(o.Annotations[annotation.ConfigKey]))
	}
	rules, _ := record("name: first #" + strings.Repeat("x", 100))
	_, text := record("name: second #" + strings.Repeat("x", 100_000))
	s.Apply(scene.Ingress("a", "a.test / app"))
	s.State.TakeChanges()
	runtime.GC()
	if rules.Value() != nil {
		t.Error("its rules are still in memory")
	}
	if text.Value() != nil {
		t.Error("its long annotation is still in memory")
	}
	runtime.KeepAlive(s)
}
