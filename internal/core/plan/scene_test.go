package plan_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

// stage is a Scene with the Services a, b and c, and assertions.
type stage struct {
	*scene.Scene
	t *testing.T
}

var services = []scene.Object{scene.NodePort("a", 30001), scene.NodePort("b", 30002), scene.NodePort("c", 30003)}

func newStage(t *testing.T) stage {
	t.Parallel()
	s := stage{scene.New(t), t}
	s.Apply(services...)
	return s
}

func (s stage) sync(objects ...scene.Object) int {
	s.t.Helper()
	s.Apply(objects...)
	return s.Sync()
}

func (s stage) remove(objects ...scene.Object) {
	s.t.Helper()
	s.Delete(objects...)
	s.Sync()
}

// restartEmpty loses the store, and lists the Services and these objects.
func (s stage) restartEmpty(objects ...scene.Object) int {
	s.t.Helper()
	s.LoseStore()
	s.Apply(services...)
	return s.sync(objects...)
}

// wantRoutes takes a request and its backend by turns.
func (s stage) wantRoutes(port int, pairs ...string) {
	s.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := s.Route(port, pairs[i]); got != pairs[i+1] {
			s.t.Errorf("%s on port %d goes to %q, want %q", pairs[i], port, got, pairs[i+1])
		}
	}
}

func (s stage) wantProblems(o scene.Object, reasons ...string) {
	s.t.Helper()
	got, text := s.Problems(o)
	if diff := cmp.Diff(reasons, got); diff != "" {
		s.t.Errorf("problems of %s (-want +got):\n%s%s", o.Ref, diff, text)
	}
}

func (s stage) wantNoWrite(writes int) {
	s.t.Helper()
	if writes != 0 {
		s.t.Errorf("%d writes, want none; the pool is now %s", writes, s.Text("web"))
	}
}

func (s stage) wantPools(names ...string) {
	s.t.Helper()
	if got := s.EdgeLB.PoolNames(); strings.Join(got, " ") != strings.Join(names, " ") {
		s.t.Errorf("the pools are %q, want %q", got, names)
	}
}

func handBackend(name string) edgelbclient.Backend {
	return edgelbclient.Backend{Name: name, Protocol: edgelbclient.HTTP, Services: []edgelbclient.Service{{
		Marathon: edgelbclient.MarathonSelector{ServiceID: "/" + name}, Endpoint: edgelbclient.Endpoint{PortName: "web"},
	}}}
}

// handMade is an operator's pool, with one rule and a default on port 80.
const handMade = `{"name":"web","count":3,"cpus":2,"mem":2048,"haproxy":{
	"frontends":[{"bindPort":80,"protocol":"HTTP","linkBackend":{"defaultBackend":"home","map":[{"hostEq":"crm.test","backend":"crm"}]}}],
	"backends":[
		{"name":"home","protocol":"HTTP","services":[{"marathon":{"serviceID":"/home"},"endpoint":{"portName":"web"}}]},
		{"name":"crm","protocol":"HTTP","services":[{"marathon":{"serviceID":"/crm"},"endpoint":{"portName":"web"}}]}]}}`

func onPort(o scene.Object, port string) scene.Object {
	return o.Config("name: web", "frontends: {http: {port: "+port+"}}")
}
