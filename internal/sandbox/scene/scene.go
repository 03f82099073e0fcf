// Package scene runs the projector and the planner by hand, with no store, no
// goroutine and no clock, for tests of what they decide. The stand-in Edge-LB
// validates and stores each write.
package scene

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/core/redact"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
)

// T is what a Scene needs of a test or of a property's run.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// Settings are those of every Scene. Its names start with "c:".
var Settings = events.Settings{
	Cluster: "c", PoolGroup: "dcos-edgelb/pools", PoolSize: 1, DefaultPool: "shared", Rules: events.CurrentRules,
	AgentPorts:     model.DefaultAgentPorts(),
	Forwarding:     &events.Forwarding{TrustedProxies: []string{"10.0.0.0/8"}},
	DefaultBackend: events.DefaultBackend{Service: ref(events.KindService, "kube-system/dklb"), Port: events.PortRef{Number: 80}},
}

// Scene is a fold and an Edge-LB.
type Scene struct {
	State  *projector.State
	EdgeLB *standin.Server
	// Now is the time of the next event.
	Now time.Time

	t T
	// last has the last version that each pool was seen to have, as a log would.
	last map[string]*edgelbclient.Pool
}

// New returns a Scene with nothing in it.
func New(t T) *Scene {
	t.Helper()
	server, err := standin.Start(standin.Options{KeepUnknownFields: true})
	if err != nil {
		t.Fatalf("start the stand-in: %v", err)
	}
	t.Cleanup(server.Close)
	s := &Scene{EdgeLB: server, Now: time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC), t: t}
	s.LoseStore()
	return s
}

// LoseStore starts again from an empty log, and leaves Edge-LB as it is.
func (s *Scene) LoseStore() {
	s.State = projector.New()
	s.last = map[string]*edgelbclient.Pool{}
	s.Record(events.Event{Type: events.SettingsChanged, Settings: &Settings})
}

// Record folds in one event.
func (s *Scene) Record(e events.Event) {
	s.Now = s.Now.Add(time.Second)
	e.Seq = s.State.Seq() + 1
	e.Time = s.Now
	s.State.Apply(&e)
}

// Apply adds or changes objects. One that is new is the youngest, unless it has
// a creation time.
func (s *Scene) Apply(objects ...Object) {
	for _, o := range objects {
		typ := events.ObjectAdded
		created := s.Now
		uid := fmt.Sprintf("uid-%d", s.Now.Unix())
		if old := s.State.Object(o.Ref); old != nil {
			typ = events.ObjectChanged
			created = old.Created
			uid = old.UID
		}
		o.Created, o.UID = cmp.Or(o.Created, created), cmp.Or(o.UID, uid)
		s.Record(events.Event{Type: typ, Object: &o.Object, Via: events.ViaWatch})
	}
}

// Delete deletes objects.
func (s *Scene) Delete(objects ...Object) {
	for _, o := range objects {
		s.Record(events.Event{Type: events.ObjectDeleted, Object: &events.Object{Ref: o.Ref}, Via: events.ViaWatch})
	}
}

// Put stores a pool as an operator would.
func (s *Scene) Put(doc string) {
	s.t.Helper()
	if err := s.EdgeLB.Put([]byte(doc)); err != nil {
		s.t.Fatalf("Edge-LB refuses %s: %v", doc, err)
	}
}

// Edit changes pool "web" as an operator would.
func (s *Scene) Edit(edit func(*edgelbclient.Pool)) {
	s.t.Helper()
	pool := s.Pool("web")
	edit(pool)
	s.Put(s.encode(pool))
}

func (s *Scene) encode(pool *edgelbclient.Pool) string {
	doc, err := pool.MarshalJSON()
	if err != nil {
		s.t.Fatalf("encode: %v", err)
	}
	return string(doc)
}

// Text returns a pool's stored JSON, or "".
func (s *Scene) Text(name string) string {
	doc, _ := s.EdgeLB.Pool(name)
	return string(doc)
}

// Pool returns a stored pool, or nil.
func (s *Scene) Pool(name string) *edgelbclient.Pool {
	doc, exists := s.EdgeLB.Pool(name)
	if !exists {
		return nil
	}
	pool := new(edgelbclient.Pool)
	if err := pool.UnmarshalJSON(doc); err != nil {
		s.t.Fatalf("decode: %v", err)
	}
	return pool
}

// Observe records and returns a pool as Edge-LB has it, in an event of that type.
func (s *Scene) Observe(name string, typ events.Type) *edgelbclient.Pool {
	live := s.Pool(name)
	holdings, secrets := plan.Holdings(model.NamesFor(Settings), live, s.State.UIDs)
	e := events.Event{Type: typ, Pool: name, Live: &events.Version{Holdings: s.State.HoldingsChange(name, holdings, secrets)}}
	if live != nil {
		s.last[name] = live
		e.Live.Document = new(events.Document)
		e.Live.Revision = redact.Revision(live, "")
	}
	if typ == events.WriteSettled {
		e.Outcome = &events.Outcome{Result: events.Applied}
	}
	s.Record(e)
	return live
}

// Sync plans and writes until every pool is in step, and returns the number of
// writes. It ends the test if Edge-LB refuses one, or if they do not end.
func (s *Scene) Sync() (writes int) {
	s.t.Helper()
	for _, name := range slices.Concat(s.EdgeLB.PoolNames(), s.State.Pools()) {
		s.Observe(name, events.PoolObserved)
	}
	for range 4 {
		before := writes
		for _, name := range s.State.Pools() {
			if s.step(name) {
				writes++
			}
		}
		if writes == before {
			return writes
		}
	}
	s.t.Fatalf("the pools do not come to rest; web is %s", s.Text("web"))
	return writes
}

// Desired returns a pool's desired state, ready to be planned.
func (s *Scene) Desired(name string) *model.Pool {
	desired := s.State.Desired(name)
	if desired.Lost != 0 {
		desired.LostDocument, _ = redact.Text(s.last[name]) // it was decoded from JSON
	}
	return desired
}

func (s *Scene) step(name string) (wrote bool) {
	s.t.Helper()
	live := s.Pool(name)
	next := plan.Make(s.Desired(name), live, nil)
	if live != nil && s.encode(live) != s.encode(s.Pool(name)) {
		s.t.Fatalf("planning modified the live pool")
	}
	if findings := s.State.FindingsChange(name, next.Problems); findings != nil {
		s.Record(events.Event{Type: events.PoolChecked, Pool: name, Findings: findings})
	}
	relaunches := s.EdgeLB.Relaunches(name)
	switch next.Action {
	case "":
		return false
	case events.Delete:
		s.EdgeLB.Delete(name)
	default:
		s.Put(s.encode(next.Next))
	}
	if relaunched := s.EdgeLB.Relaunches(name) > relaunches; relaunched != next.Relaunch {
		s.t.Fatalf("the plan says relaunch=%t, but Edge-LB did otherwise for %s", next.Relaunch, s.Text(name))
	}
	s.Observe(name, events.WriteSettled)
	return true
}

// Frontend returns the frontend on a port of pool "web", or nil.
func (s *Scene) Frontend(port int) *edgelbclient.Frontend {
	if pool := s.Pool("web"); pool != nil {
		for _, f := range pool.HAProxy.Frontends {
			if f.Port() == port {
				return &f
			}
		}
	}
	return nil
}

// Backend returns a backend of pool "web", or nil.
func (s *Scene) Backend(name string) *edgelbclient.Backend {
	if pool := s.Pool("web"); pool != nil {
		for _, b := range pool.HAProxy.Backends {
			if b.Name == name {
				return &b
			}
		}
	}
	return nil
}

// Route returns the backend that takes "HOST/PATH" on a port of pool "web",
// less "c:ns:" and ":80", or "" if none does.
func (s *Scene) Route(port int, url string) string {
	f := s.Frontend(port)
	if f == nil {
		return ""
	}
	host, path, _ := strings.Cut(url, "/")
	name := f.LinkBackend.DefaultBackend
	var matcher routing.Matcher
	for _, rule := range f.LinkBackend.Map {
		if matcher.Host(f.Protocol, &rule, host) && matcher.Path(f.Protocol, &rule, "/"+path) {
			name = rule.Backend
			break
		}
	}
	return strings.TrimSuffix(strings.TrimPrefix(name, "c:ns:"), ":80")
}

// Problems returns the reasons of an object's problems, notices aside, and
// their messages as one text.
func (s *Scene) Problems(o Object) (reasons []string, text string) {
	status, _ := s.State.Status(o.Ref)
	problems := status.Problems
	for _, name := range s.State.Pools() {
		problems = append(problems, s.State.Findings(name)...) // an orphan has no status
	}
	for _, p := range problems {
		if p.Owner == o.Ref && !model.IsNotice(p) {
			reasons = append(reasons, p.Reason)
			text = text + p.Message + "\n"
		}
	}
	slices.Sort(reasons)
	return slices.Compact(reasons), text
}
