package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
	"github.com/edgesync/edgesync/internal/sandbox/seeded"
)

var sceneNames = model.NamesOf(scene.Settings.Cluster)

func manyRanges(n int) (ranges []string) {
	for i := range n {
		ranges = append(ranges, fmt.Sprintf("10.%d.%d.0/24", n%256, i))
	}
	return ranges
}

func closedDB(ranges ...string) scene.Object {
	return spec(scene.Balancer("db", 5432, 31001), func(s *events.Service) { s.SourceRanges = ranges })
}

func (s stage) wantSources(lines []string, want string) {
	s.t.Helper()
	if got := sceneNames.SourcesIn(lines).String(); got != want {
		s.t.Errorf("%q admit %q, want %q", lines, got, want)
	}
}

func (s stage) wantTold(o scene.Object, part string) {
	s.t.Helper()
	if _, text := s.Problems(o); !strings.Contains(text, part) {
		s.t.Errorf("%s is told %q, want %q in it", o.Ref, text, part)
	}
}

func TestAnActiveOwnersRangesAreOnAllThatItHas(t *testing.T) {
	t.Parallel()
	seeded.Check(t, func(t *rapid.T) {
		s := scene.New(t)
		s.Put(drawPool(t))
		churn(t, s, func() {
			owners := s.State.Desired("web").Owners
			check := func(backend string, lines []string) {
				ref, _, _ := sceneNames.BackendOwner(backend)
				i := slices.IndexFunc(owners, func(o model.Owner) bool { return o.Ref == ref && o.State == model.Active })
				if i >= 0 && !model.IsFallback(backend) && !slices.Equal(sceneNames.SourcesIn(lines), owners[i].Sources) {
					t.Fatalf("%s has the lines %q, want the ranges %v", backend, lines, owners[i].Sources)
				}
			}
			pool := s.Pool("web").HAProxy
			for _, b := range pool.Backends {
				check(b.Name, b.MiscStrs)
			}
			for _, f := range pool.Frontends {
				if f.Protocol == edgelbclient.TCP {
					check(f.LinkBackend.DefaultBackend, f.MiscStrs)
				}
			}
		})
	})
}

func TestAMistypedRangeNeverWidensAccess(t *testing.T) {
	s := newStage(t)
	s.sync(closedDB("10.0.0/8"))
	s.wantPools()

	s.sync(closedDB())
	s.wantNoWrite(s.sync(closedDB("10.0.0/8")))
	s.wantTold(closedDB(), "still open to all")

	s.sync(closedDB("10.0.0.0/8"))
	s.wantProblems(closedDB())
	s.wantNoWrite(s.sync(closedDB("10.0.0.0/8", "192.0.2/24")))
	s.wantTold(closedDB(), "still admit only 10.0.0.0/8")
	s.wantNoWrite(s.restartEmpty())
}

func TestRangesFollowAServiceToAnotherPortAndBackThroughARollback(t *testing.T) {
	s := newStage(t)
	s.sync(closedDB())
	open := s.Pool("web")
	s.sync(closedDB("10.0.0.0/8"))
	closed := s.Pool("web")
	s.sync(closedDB("192.0.2.0/24").Config("name: web", "frontends: [{servicePort: 5432, port: 6432}]"))
	s.wantSources(s.Frontend(6432).MiscStrs, "192.0.2.0/24")

	rollBack(t, s.Scene, closed)
	s.wantSources(s.Frontend(5432).MiscStrs, "10.0.0.0/8")
	s.wantTold(closedDB(), "still admit only 10.0.0.0/8")
	rollBack(t, s.Scene, open)
	s.wantTold(closedDB(), "still open to all")
}

func TestAnOperatorsEntriesDoNotBypassRangesSilently(t *testing.T) {
	s := newStage(t)
	s.sync(closedDB())
	s.Edit(func(p *edgelbclient.Pool) {
		direct := *s.Backend("c:ns:db:5432")
		direct.Name = "direct"
		p.HAProxy.Backends = append(p.HAProxy.Backends, direct)
		for i, backend := range []string{"c:ns:db:5432", "direct"} {
			f := edgelbclient.Frontend{BindPort: new(7000 + i), Protocol: edgelbclient.TCP}
			f.LinkBackend.DefaultBackend = backend
			p.HAProxy.Frontends = append(p.HAProxy.Frontends, f)
		}
	})
	// The port is renumbered, so that its old backend is merely pinned.
	db := spec(closedDB("10.0.0.0/8"), func(s *events.Service) { s.Ports[0].Port = 5433 })
	s.sync(db)
	s.wantSources(s.Backend("c:ns:db:5432").MiscStrs, "10.0.0.0/8")
	s.wantTold(db, `unmanaged backend "direct"`)
}

func TestAnIngressDeniesBeforeItRedirectsAndLeavesTheFallbackOpen(t *testing.T) {
	s := newStage(t)
	s.sync(scene.NodePort("kube-system/dklb", 30080), scene.Ingress("shop", "h.test / a").
		Config("name: web", "frontends: {http: {mode: redirect}}").Annotate(annotation.SourceRangesKey, "10.0.0.0/8"))
	if lines := s.Backend(shopBackend).MiscStrs; len(lines) != 3 || !strings.Contains(lines[1], "deny") || !strings.Contains(lines[2], "redirect") {
		t.Errorf("the backend has %q", lines)
	}
	s.wantSources(s.Backend("c:ns:shop:default-backend:0").MiscStrs, "")
	s.wantSources(s.Frontend(80).MiscStrs, "")
}

func TestRangesThatWouldFillEdgeLBsStoreAreRefused(t *testing.T) {
	s := newStage(t)
	var routes []string
	for i := range 41 {
		routes = append(routes, fmt.Sprintf("h.test /%d s%[1]d", i))
	}
	shop := scene.Ingress("shop", routes...).Annotate(annotation.SourceRangesKey, strings.Join(manyRanges(250), ","))
	s.sync(shop)
	s.wantPools()
	s.wantTold(shop, "written 41 times")
}

func TestARestrictedDefaultBackendTakesOnlyItsOwnHosts(t *testing.T) {
	s := newStage(t)
	admin := scene.Ingress("admin", "admin.test /ui a").Default("b")
	s.sync(scene.NodePort("kube-system/dklb", 30080), admin, scene.Ingress("shop", "shop.test /cart c"))
	s.wantRoutes(80, "shop.test/other", "admin:b")
	s.sync(admin.Annotate(annotation.SourceRangesKey, "10.0.0.0/8"))
	s.wantRoutes(80, "admin.test/other", "admin:b", "shop.test/other", "admin:default-backend:0")
	s.sync(scene.Ingress("shop", "shop.test /cart c").Default("a"))
	s.wantRoutes(80, "admin.test/other", "admin:b", "else.test/", "shop:a")
}

func TestGuarantee12RangesNarrowWhatAnInvalidObjectKeeps(t *testing.T) {
	s := newStage(t)
	shop := func(ranges string) scene.Object {
		return scene.Ingress("shop", "h.test / b").Annotate(annotation.SourceRangesKey, ranges).Annotate(annotation.PathsKey, "prefx")
	}
	s.sync(scene.Ingress("shop", "h.test / a"), closedDB())
	s.wantNoWrite(s.sync(shop("10.0.0.0/8").Paused()))
	for _, step := range [][2]string{
		{"10.0.0.0/8", "10.0.0.0/8"},
		{"0.0.0.0/0", "10.0.0.0/8"},
		{"10.1.0.0/16, 192.0.2.0/24", "10.1.0.0/16"},
		{"192.0.2.0/24", "no address"},
	} {
		s.sync(shop(step[0]))
		s.wantRoutes(80, "h.test/", "shop:a")
		s.wantSources(s.Backend(shopBackend).MiscStrs, step[1])
		s.wantNoWrite(s.restartEmpty(shop(step[0])))
	}
	s.sync(closedDB("10.0.0.0/8").Config("name: web", "sise: 2"))
	s.wantSources(s.Backend("c:ns:db:5432").MiscStrs, "10.0.0.0/8")
}
