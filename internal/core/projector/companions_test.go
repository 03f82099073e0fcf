package projector_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/companion"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

// kinScene is a Scene in which companions get made.
type kinScene struct {
	*scene.Scene
	t        *testing.T
	nodePort int
}

func newKinScene(t *testing.T) *kinScene {
	s := &kinScene{scene.New(t), t, 31000}
	settings := scene.Settings
	settings.CompanionServices = true
	s.Record(events.Event{Type: events.SettingsChanged, Settings: &settings})
	return s
}

// settle makes the companions that are missing, and writes the pools.
func (s *kinScene) settle(objects ...scene.Object) {
	s.Apply(objects...)
	for range 2 { // a companion can have companions
		for _, wish := range s.State.Companions().Services {
			if wish.Live != nil {
				continue
			}
			for i := range wish.Service.Ports {
				s.nodePort++
				if wish.Service.Type != "ClusterIP" {
					wish.Service.Ports[i].NodePort = s.nodePort
				}
			}
			s.Apply(scene.Object{Object: wish.Object})
		}
	}
	s.Sync()
}

func (s *kinScene) checkSpare(when string, want ...string) {
	s.t.Helper()
	var got []string
	for _, obj := range s.State.Companions().Unused {
		got = append(got, obj.Name)
	}
	if !slices.Equal(got, want) {
		s.t.Errorf("%s, %q would be deleted, want %q", when, got, want)
	}
}

func (s *kinScene) checkPorts(want ...int) {
	s.t.Helper()
	var got []int
	if pool := s.Pool("web"); pool != nil {
		for _, f := range pool.HAProxy.Frontends {
			got = append(got, f.Port())
		}
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		s.t.Errorf("the pool has ports %d, want %d", got, want)
	}
}

var appDB = map[string]string{"app": "db"}

// clusterIP has the ports 80, named "web", and 81.
func clusterIP(name string) scene.Object {
	o := scene.NodePort(name, 0)
	o.Service.Type, o.Service.Pods = "ClusterIP", &events.Pods{Selector: appDB}
	o.Service.Ports = append(o.Service.Ports, events.ServicePort{Name: "peer", Protocol: "TCP", Port: 81})
	return o
}

func perPod(text string) scene.Object {
	return clusterIP("db").Config("name: web").Annotate(annotation.PerPodPortsKey, text)
}

func replicas(name string, start, n int) scene.Object {
	return scene.Object{Object: events.Object{
		Ref: events.Ref{Kind: events.KindStatefulSet, Namespace: "ns", Name: name},
		StatefulSet: &events.StatefulSet{
			Replicas: n, Start: start, Labels: appDB, Selector: appDB, ServiceName: "peers",
			Ports: []events.ServicePort{{Name: "sql", Protocol: "TCP", Port: 5432}, {Protocol: "TCP", Port: 7000}, {Protocol: "UDP", Port: 7000}},
		},
	}}
}

func TestPodServicesGoOnlyOnceNoPoolSendsToThem(t *testing.T) {
	t.Parallel()
	s, db := newKinScene(t), perPod("{web: 9000, 81: 9100}")
	s.settle(db, replicas("db", 5, 3))
	s.checkPorts(9005, 9006, 9007, 9105, 9106, 9107)

	for _, frozen := range []scene.Object{db.Paused(), perPod("{web: 9000, 81: oops}")} {
		s.settle(frozen, replicas("db", 5, 1))
		s.checkPorts(9005, 9006, 9007, 9105, 9106, 9107)
		s.checkSpare("while the parent is paused or invalid")
		if b := s.Backend("c:ns:db:8000007"); strings.Contains(b.Services[0].Endpoint.MiscStr, "disabled") {
			t.Errorf("a pod's node port is taken for another Service's: %+v", b)
		}
	}
	s.Apply(db)
	s.checkSpare("before the pool is written")
	s.Sync()
	s.checkPorts(9005, 9105)
	s.checkSpare("after the pool is written", "db-pod-6", "db-pod-7")

	data, err := s.State.Snapshot().Encode()
	if err == nil {
		s.State, err = projector.Restore(data)
	}
	if err != nil {
		t.Fatal(err)
	}
	s.checkSpare("from a snapshot", "db-pod-6", "db-pod-7")
	if writes := s.Sync(); writes > 0 {
		t.Errorf("%d writes after a snapshot", writes)
	}
}

func TestReservedPortsLetPodsComeWithoutARelaunch(t *testing.T) {
	t.Parallel()
	s, db := newKinScene(t), perPod("web: 9000")
	s.settle(db, replicas("db", 0, 1))
	s.Edit(func(p *edgelbclient.Pool) {
		p.Ports, p.HAProxy.Stats.BindPort = []int{9090, 9000, 9001, 9002}, new(9090)
	})
	before := s.Pool("web")
	s.settle(replicas("db", 0, 4))
	s.checkPorts(9000, 9001, 9002)
	if _, text := s.Problems(db); !strings.Contains(text, "port 9003") || before.Relaunches(s.Pool("web")) {
		t.Errorf("the pool is relaunched, or the problems are %q", text)
	}
}

func TestPerPodPortsThatCannotBeHonoured(t *testing.T) {
	t.Parallel()
	balancer := scene.Balancer("db", 9001, 30001).Annotate(annotation.PerPodPortsKey, "9000")
	balancer.Service.Pods = &events.Pods{Selector: appDB}
	bare := perPod("web: 9000")
	bare.Service.Pods = &events.Pods{}
	three := replicas("db", 0, 3)
	for want, objects := range map[string][]scene.Object{
		"9000 to 9002, and port 81 needs pool ports 9002": {perPod("{80: 9000, 81: 9002}"), three},
		"65534 to 65536":                {perPod("web: 65534"), three},
		"itself is published on 9001":   {balancer, three},
		`no TCP port "sql"`:             {perPod("sql: 9000"), three},
		"given twice":                   {perPod("{web: 9000, 80: 9100}"), three},
		"has 2 TCP ports":               {perPod("9000"), three},
		"names no port":                 {perPod(""), three},
		"no selector":                   {bare, three},
		"the limit is 256":              {perPod("web: 9000"), replicas("db", 0, 257)},
		`StatefulSets "db" and "other"`: {perPod("web: 9000"), three, replicas("other", 0, 1)},
		"matches no StatefulSet":        {perPod("web: 9000")},
	} {
		s := newKinScene(t)
		s.Apply(objects...)
		if _, text := s.Problems(objects[0]); !strings.Contains(text, want) || len(s.State.Companions().Services) > 0 {
			t.Errorf("Services are made, or the problem is %q, want %q", text, want)
		}
	}
}

func TestWithoutTheFlagEachUseNamesIt(t *testing.T) {
	t.Parallel()
	s, site, db := scene.New(t), scene.Ingress("site", "a.test / api"), perPod("web: 9000")
	s.Apply(clusterIP("api"), site, db, replicas("db", 0, 1).Annotate(annotation.ExposeKey, "true"))
	_, ofSite := s.Problems(site)
	_, ofDB := s.Problems(db)
	for _, text := range []string{ofSite, ofDB, fmt.Sprint(s.State.ExposureProblems())} {
		if !strings.Contains(text, "--companion-services") {
			t.Errorf("the problem is %q", text)
		}
	}
}

func TestWithoutTheRightsEachUseNamesThemAndRoutesStay(t *testing.T) {
	t.Parallel()
	s, db := newKinScene(t), perPod("web: 9000")
	set := replicas("db", 0, 1).Annotate(annotation.ExposeKey, "{pool: web, ports: {sql: 6432}}")
	s.settle(clusterIP("api"), scene.Ingress("site", "a.test / api:web"), db, set)
	s.checkPorts(80, 6432, 9000)

	settings := scene.Settings
	settings.MissingRights = "create services"
	s.Record(events.Event{Type: events.SettingsChanged, Settings: &settings})
	s.Delete(set) // StatefulSets are no longer watched
	if writes := s.Sync(); writes > 0 {
		t.Errorf("losing the rights takes %d writes", writes)
	}
	s.checkSpare("without the rights")

	late := scene.Ingress("late", "b.test / next:web")
	s.Apply(clusterIP("next"), late)
	for _, o := range []scene.Object{late, db} {
		if _, text := s.Problems(o); !strings.Contains(text, "let edgesync create services") {
			t.Errorf("the problem of %s is %q", o.Ref, text)
		}
	}
}

func TestATwinStandsForItsParentAlone(t *testing.T) {
	t.Parallel()
	s, site := newKinScene(t), scene.Ingress("site", "a.test / api:web")
	s.Apply(clusterIP("api"), site)
	if reasons, _ := s.Problems(site); len(reasons) > 0 || fmt.Sprint(s.State.Lacking("web")) != "[Service/ns/api-twin]" {
		t.Errorf("while the twin is made, the problems are %q and the pool lacks %v", reasons, s.State.Lacking("web"))
	}
	s.settle()
	s.settle(scene.Ingress("site", "a.test / elsewhere").Paused())
	s.checkSpare("while a paused Ingress sends to it")
	end := func() edgelbclient.Endpoint { return s.Backend("c:ns:site:api:web").Services[0].Endpoint }
	if end().Port != 31001 || end().MiscStr != "" {
		t.Errorf("the backend sends to %+v", end())
	}

	// Another tenant's Service gets the node port, and claims to be the twin.
	twin := scene.Object{Object: *s.State.Object(companion.TwinRef(clusterIP("api").Ref, ""))}
	s.Delete(twin)
	twin.Namespace = "other"
	s.settle(twin)
	if !strings.Contains(end().MiscStr, "disabled") {
		t.Errorf("the backend sends to %+v", end())
	}
}

func TestABalancersCanaryAwaitsItsTwinWhateverItsPortIsCalled(t *testing.T) {
	t.Parallel()
	s, db := newKinScene(t), scene.Balancer("db", 80, 30001).Annotate(annotation.SplitKey, "db: {db: 0, next: 1}")
	db.Service.Ports[0].Name = "sql"
	s.Apply(clusterIP("next"), db)
	if _, text := s.Problems(db); text != "" || len(s.State.Lacking("web")) != 1 {
		t.Errorf("while the twin is made, the problems are %q and the pool lacks %v", text, s.State.Lacking("web"))
	}
}

func TestServicesThatCanHaveNoTwin(t *testing.T) {
	t.Parallel()
	for want, spec := range map[string]events.Service{
		"no selector":  {Type: "ClusterIP", Ports: clusterIP("api").Service.Ports},
		"ExternalName": {Type: "ExternalName"},
	} {
		s, api, site := newKinScene(t), clusterIP("api"), scene.Ingress("site", "a.test / api")
		api.Service = &spec
		s.Apply(api, site)
		if _, text := s.Problems(site); !strings.Contains(text, want) || len(s.State.Companions().Services) > 0 {
			t.Errorf("a twin is made, or the problem is %q, want %q", text, want)
		}
	}
}

func TestAnExposedSetLeavesItsPoolBeforeItsServicesGo(t *testing.T) {
	t.Parallel()
	s := newKinScene(t)
	expose := func(text string) scene.Object { return replicas("db", 0, 2).Annotate(annotation.ExposeKey, text) }
	s.settle(expose("{pool: web, ports: {sql: 6432, 7000: 7000}, perPodPorts: {sql: 9000}, externalTrafficPolicy: Local}"))
	s.checkPorts(6432, 7000, 9000, 9001)
	if client := s.State.Object(companion.ClientRef(expose("").Ref)).Service; !client.Local || client.Ports[0].Target.Number != 5432 {
		t.Errorf("the Service for clients is %+v", client)
	}

	for text, want := range map[string]string{
		"":                                       "is empty",
		"{}":                                     "is empty",
		"[]":                                     "is empty",
		`""`:                                     "is empty",
		"sourceRange: [10.0.0.0/8]":              `did you mean "sourceRanges"`,
		"sourceRanges: []":                       "is empty",
		"sourceRanges: [10.1.2.3/8]":             "could mean one address",
		"ports: [http]":                          `no TCP port "http"`,
		"ports: {sql: 7000, 7000: 7000}":         "the same pool port",
		"{ports: [sql], perPodPorts: {7000: 1}}": `no TCP port "7000"`,
		"perPodPorts: {sql: 6999}":               "itself is published on 7000",
		"externalTrafficPolicy: Node":            "Cluster or Local",
	} {
		s.settle(expose(text))
		s.checkPorts(6432, 7000, 9000, 9001)
		s.checkSpare("while the annotation is invalid")
		if problems := s.State.Companions().Problems; len(problems) != 1 || !strings.Contains(problems[0].Message, want) ||
			!strings.Contains(problems[0].Message, "still open to all") {
			t.Errorf("%q has the problems %v, want %q", text, problems, want)
		}
	}

	s.Apply(expose("false"))
	s.checkSpare("before the pool is written", "peers")
	s.Sync()
	s.checkPorts()
	s.checkSpare("after the pool is written", "db-external", "db-external-pod-0", "db-external-pod-1", "peers")
}
