package projector_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/companion"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
	"github.com/edgesync/edgesync/internal/sandbox/seeded"
)

// workIn drops the wishes that would change nothing in the cluster.
func workIn(w companion.Desired) companion.Desired {
	w.Services = slices.DeleteFunc(w.Services, func(wish companion.DesiredService) bool {
		takenByATwin := companion.Of(wish.Live) != nil && wish.Live.Service.Companion.Role == events.CompanionTwin
		return companion.InStep(wish.Live, &wish.Object) || (wish.Optional() && takenByATwin)
	})
	return w
}

func draw[T any](t *rapid.T, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(t, label)
}

// drawServiceName also draws the names that companions take.
func drawServiceName(t *rapid.T) string {
	return draw(t, "service", "a", "a", "a", "b", "b", "a-twin", "a-twin-inner", "peers")
}

func drawService(t *rapid.T) scene.Object {
	o := clusterIP(drawServiceName(t))
	switch draw(t, "shape", "plain", "plain", "one port", "other pods", "no selector", "node port", "per-pod", "terminating") {
	case "one port":
		o.Service.Ports = o.Service.Ports[:1]
	case "other pods":
		o.Service.Pods = &events.Pods{Selector: map[string]string{"app": "other"}}
	case "no selector":
		o.Service.Pods = nil
	case "node port":
		o.Service.Type = "NodePort"
		o.Service.Ports[0].NodePort = 30001
	case "per-pod":
		o = o.Config("name: web").Annotate(annotation.PerPodPortsKey, "web: 9000")
	case "terminating":
		o.Terminating = true
	}
	return o
}

func drawOwner(t *rapid.T) scene.Object {
	name := draw(t, "owner", "x", "y")
	main := drawServiceName(t)
	o := scene.Ingress(name, fmt.Sprintf("%s.test / %s:%s", name, main, draw(t, "port", "web", "81", "99")))
	switch draw(t, "state", "active", "active", "paused", "invalid", "split", "balancer", "terminating") {
	case "paused":
		o = o.Paused()
	case "invalid":
		o = o.Config("sise: 2")
	case "split":
		o = o.Annotate(annotation.SplitKey, main+": {a: 1, b: 1}")
	case "balancer":
		o = scene.Balancer(name, 81, 30002).Annotate(annotation.SplitKey, fmt.Sprintf("%[1]s: {%[1]s: 1, %s: 1}", name, main))
	case "terminating":
		o.Terminating = true
	}
	return o
}

// grant makes one wish come true, as the reconciler and the API server would.
func (s *kinScene) grant(wish companion.DesiredService) {
	for i := range wish.Service.Ports {
		if wish.Service.Type != "ClusterIP" {
			s.nodePort++
			wish.Service.Ports[i].NodePort = s.nodePort
		}
	}
	s.Apply(scene.Object{Object: wish.Object})
}

func TestCompanionWorkIsAllTheWorkThatCompanionsAsksFor(t *testing.T) {
	t.Parallel()
	var skipped int
	seeded.Check(t, func(rt *rapid.T) {
		s := &kinScene{scene.New(rt), t, 31000}
		settings := scene.Settings
		settings.CompanionServices = true
		settings.Scope.IngressClass = draw(rt, "class", "", "", "inner")
		s.Record(events.Event{Type: events.SettingsChanged, Settings: new(settings)})
		s.settle(clusterIP("a"), scene.Ingress("x", "x.test / a:web"))

		drawLogged := func(t *rapid.T) scene.Object {
			objects := s.State.Objects()
			if len(objects) == 0 {
				t.Skip("the log is empty")
			}
			return scene.Object{Object: objects[rapid.IntRange(0, len(objects)-1).Draw(t, "object")]}
		}
		compare := func(t *rapid.T) {
			all, work := s.State.Companions(), s.State.CompanionWork(true)
			skipped += len(all.Services) - len(work.Services)
			if diff := cmp.Diff(workIn(all), workIn(work), cmpopts.EquateEmpty()); diff != "" {
				t.Fatalf("(-Companions +CompanionWork):\n%s", diff)
			}
		}
		steps := map[string]func(*rapid.T){
			"service": func(t *rapid.T) { s.Apply(drawService(t)) },
			"owner":   func(t *rapid.T) { s.Apply(drawOwner(t)) },
			"delete":  func(t *rapid.T) { s.Delete(drawLogged(t)) },
			"sync":    func(*rapid.T) { s.Sync() },
			"set": func(t *rapid.T) {
				set := replicas("db", 0, draw(t, "replicas", 1, 2))
				set.StatefulSet.ServiceName = drawServiceName(t)
				s.Apply(set.Annotate(annotation.ExposeKey, draw(t, "expose", "true", "false", "[]")))
			},
			"edit a companion": func(t *rapid.T) {
				o := drawLogged(t)
				if companion.Of(&o.Object) == nil {
					t.Skip("it is no companion")
				}
				o.Service = new(*o.Service)
				o.Service.Type = draw(t, "type", "ClusterIP", "NodePort")
				o.Service.Companion = new(*o.Service.Companion)
				o.Service.Companion.Parent = draw(t, "parent", o.Service.Companion.Parent, "b")
				s.Apply(o)
			},
			"reconcile": func(*rapid.T) {
				wishes := workIn(s.State.Companions())
				for _, wish := range wishes.Services {
					if wish.Live == nil || companion.Of(wish.Live) != nil {
						s.grant(wish)
					}
				}
				for _, spare := range wishes.Unused {
					s.Delete(scene.Object{Object: *spare})
				}
			},
			"settings": func(t *rapid.T) {
				settings.CompanionServices = draw(t, "companions", true, true, true, false)
				settings.Scope.Excluded = draw(t, "excluded", nil, nil, nil, []string{"ns"})
				s.Record(events.Event{Type: events.SettingsChanged, Settings: new(settings)})
			},
			// The reconciler does not ask after every event.
			"": func(t *rapid.T) {
				if draw(t, "ask", true, true, false) {
					compare(t)
				}
			},
		}
		steps["reconcile again"] = steps["reconcile"]
		rt.Repeat(steps)
		compare(rt)
	})
	if skipped == 0 {
		t.Error("no twin was ever left out")
	}
}

func TestAChangeCostsNoWorkForOtherCharts(t *testing.T) {
	// Not parallel, since allocations are counted for the whole process.
	allocations := func(charts int) float64 {
		s := newKinScene(t)
		for i := range charts {
			name := fmt.Sprint("chart", i)
			s.Apply(clusterIP(name), scene.Ingress(name, name+".test / "+name+":web"))
		}
		for _, wish := range s.State.CompanionWork(true).Services {
			s.grant(wish)
		}
		changed := scene.Ingress("chart0", "chart0.test / chart0:81")
		return testing.AllocsPerRun(3, func() {
			s.Apply(changed)
			if work := s.State.CompanionWork(true).Services; len(work) != 1 || work[0].Name != "chart0-twin" {
				t.Fatalf("among %d charts, the work is %v", charts, work)
			}
		})
	}
	if few, many := allocations(10), allocations(1000); many > 2*few {
		t.Errorf("a change takes %.0f allocations among 10 charts, and %.0f among 1000", few, many)
	}
}
