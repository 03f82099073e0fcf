package projector

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"testing"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
)

// eventSource makes logs from the vocabulary itself, so a new type of event or
// a new field is in them without a change here. Values come from small sets, so
// that events meet.
type eventSource struct {
	*rand.Rand
	types []events.Type
	seq   events.Seq
	now   time.Time
}

func declaredTypes(t *testing.T) (types []events.Type) {
	files, _ := filepath.Glob("../../../events/*.go")
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, m := range regexp.MustCompile(`\w Type = "(.+)"`).FindAllSubmatch(text, -1) {
			types = append(types, events.Type(m[1]))
		}
	}
	if len(types) == 0 {
		t.Fatal("found no types of event")
	}
	// These make the state that the others act on.
	for range 5 {
		types = append(types, events.ObjectChanged, events.PoolObserved, events.WriteIntended, events.WriteSettled)
	}
	return append(types, events.ObjectDeleted, events.ObjectReleased, events.PoolAddressed, events.OperatorDecided, events.MoveArrived)
}

var (
	sourcePools = []string{"web", "other"}
	sourcePorts = []int{80, 30001, 30002}
	sourceRefs  = []events.Ref{
		{Kind: events.KindIngress, Namespace: "ns", Name: "a"}, {Kind: events.KindIngress, Namespace: "ns", Name: "b"},
		{Kind: events.KindService, Namespace: "ns", Name: "a"}, {Kind: events.KindSecret, Namespace: "ns", Name: "a"},
	}
	// sourceWords has the values of strings, by their type's or their field's name.
	sourceWords = map[string][]string{
		"Pool": sourcePools, "Protocol": {"TCP"}, "Host": {"h.test"}, "Path": {"/", "/x"}, "Type": {"LoadBalancer", "NodePort"},
		"Service": {"a"}, "Secret": {"a"}, "LoadBalancerClass": {""}, "Resource": {""}, "Invalid": {""},
		"Via": {"list", "list", "watch"}, "File": {""},
		"PathType": {"Prefix"}, "Action": {"create", "update", "delete"}, "Result": {"applied", "applied", "applied", "refused", "not-applied"},
		"HealthState": {"healthy", "unhealthy", "flapping"}, "RolloutState": {"in-sync", "tainted"}, "Verb": {"rollback", "resume", "rollback-object", "resume-object", "retry", "approve", "prune"},
	}
)

func pickOne[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func (g *eventSource) next() *events.Event {
	e := new(events.Event)
	fields := reflect.ValueOf(e).Elem()
	g.fill(fields, "")
	g.seq, g.now = g.seq+1, g.now.Add(time.Duration(g.IntN(72))*time.Hour)
	e.Seq, e.Time, e.Type = g.seq, g.now, pickOne(g.Rand, g.types...)

	o := e.Object
	o.Annotations = map[string]string{annotation.ConfigKey: pickOne(g.Rand, "name: web", "name: web", "name: other", "{", "")}
	if e.Seq%3 == 0 {
		o.Annotations[annotation.SourceRangesKey] = "10.0.0.0/8"
	}
	if o.Ingress != nil { // a path on which a canary can meet its main Ingress
		path := events.Path{Path: "/both", Type: events.Prefix, Backend: events.Backend{Service: "a", Port: events.PortRef{Name: o.Name}}}
		o.Ingress.Rules = append(o.Ingress.Rules, events.Rule{Host: "both.test", Paths: []events.Path{path}})
	}
	if e.Seq%2 == 1 && o.Name == "b" {
		o.Annotations[annotation.CanaryKey] = "true"
		o.Annotations[annotation.CanaryKey+"-by-header"] = "H"
	}
	for _, ref := range sourceRefs[:3] { // few made-up causes are in the write's pool
		e.Intent.Causes = append(e.Intent.Causes, events.Cause{Owner: ref, BackedOut: e.Seq%2 == 0})
	}
	o.Terminating = g.IntN(8) == 0
	if g.IntN(4) == 0 {
		e.Live.Document = nil
	}
	if g.IntN(8) > 0 {
		e.Live.Holdings.Dropped = nil
	}
	// What the event can do without goes.
	for _, v := range []reflect.Value{reflect.ValueOf(o).Elem(), fields} {
		typ := e.Type
		if v != fields {
			e.Type = events.ObjectAdded
		}
		for _, field := range v.Fields() {
			if field.Kind() == reflect.Pointer {
				old := field.Interface()
				field.SetZero()
				if e.Validate() != nil {
					field.Set(reflect.ValueOf(old))
				}
			}
		}
		e.Type = typ
	}
	return e
}

// taintsInForce follows a made-up taint, whose version is nobody's, with real
// ones for the owners in each pool.
func (g *eventSource) taintsInForce(s *State, after *events.Event) (batch []*events.Event) {
	if after.Type != events.OwnerTainted {
		return nil
	}
	for _, pool := range sourcePools {
		for _, ref := range s.Owners(pool) {
			g.seq++
			batch = append(batch, &events.Event{
				Seq: g.seq, Time: g.now, Type: events.OwnerTainted, Pool: pool, Object: &events.Object{Ref: ref},
				Taint: &events.Taint{Version: s.OwnerVersion(ref), Revision: after.Taint.Revision},
			})
		}
	}
	return batch
}

func (g *eventSource) fill(v reflect.Value, name string) {
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[events.Ref]() && name == "Service":
		v.Set(reflect.ValueOf(sourceRefs[2]))
	case name == "DefaultCertificate":
		v.Set(reflect.ValueOf(sourceRefs[3]))
	case v.Type() == reflect.TypeFor[events.Ref]():
		v.Set(reflect.ValueOf(pickOne(g.Rand, sourceRefs...)))
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(g.now))
	case v.Type() == reflect.TypeFor[events.Seq]():
		v.SetUint(uint64(g.seq) - uint64(g.IntN(3)))
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			g.fill(value, field.Name)
		}
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		g.fill(v.Elem(), name)
	case kind == reflect.Slice:
		for range g.IntN(3) {
			v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
			g.fill(v.Index(v.Len()-1), name)
		}
	case kind == reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		g.fill(key, name)
		g.fill(value, name)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case kind == reflect.String:
		words := []string{"x", "y"}
		for _, key := range []string{name, v.Type().Name()} {
			if sourceWords[key] != nil {
				words = sourceWords[key]
			}
		}
		v.SetString(pickOne(g.Rand, words...))
	case kind == reflect.Bool:
		v.SetBool(g.IntN(2) == 0)
	case v.CanInt():
		v.SetInt(int64(pickOne(g.Rand, sourcePorts...)))
	case v.CanUint():
		v.SetUint(uint64(g.IntN(3)))
	case v.CanFloat():
		v.SetFloat(float64(g.IntN(3)))
	default:
		panic(fmt.Sprintf("cannot make up a %s for %s", v.Type(), name))
	}
}
