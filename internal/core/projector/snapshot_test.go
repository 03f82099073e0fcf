package projector

import (
	"bytes"
	"compress/flate"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/edgesync/edgesync/events"
)

// notFacts are the fields that a snapshot need not bring back.
var notFacts = []string{
	"State.changedPools", "State.changedOwners", "State.checkedPools", "State.quotas", "State.parsed", "State.worklist", "owner.translation",
	"State.changedGuards", "hostIndex.due", "hostIndex.changed",
	// No made-up pin has entries. TestARollbackGetsItsTwinBack restores these.
	"State.pinnedTo", "pool.pinned",
}

var sameFold = cmp.Options{
	cmp.Exporter(func(reflect.Type) bool { return true }),
	cmpopts.EquateEmpty(),
	cmp.FilterPath(func(p cmp.Path) bool {
		field, ok := p.Last().(cmp.StructField)
		return ok && slices.Contains(notFacts, p.Index(-2).Type().Name()+"."+field.Name())
	}, cmp.Ignore()),
}

// TestRestoredSnapshotIsTheFoldFromNothing compares every field of State, and
// fails for one that its logs never set. So a fact that Snapshot or Restore
// forgets cannot go unnoticed.
func TestRestoredSnapshotIsTheFoldFromNothing(t *testing.T) {
	t.Parallel()
	types, set := declaredTypes(t), map[string]bool{}
	for seed := range uint64(60) {
		// Each log passes a sweep of the tombstones.
		g := &eventSource{rand.New(rand.NewPCG(seed, 0)), types, sweepEvery - 60, time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)}
		whole, resumed := New(), New()
		whole.settings.DefaultPool = "web" // made-up settings seldom leave an object in scope
		for range 5 {
			snapshot := whole.Snapshot()
			data, err := snapshot.Encode()
			if err == nil {
				resumed, err = Restore(data)
			}
			if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			if text, _ := snapshot.text(); !bytes.Equal(text, mustMarshal(t, snapshot)) {
				t.Fatalf("seed %d: the text is not what encoding/json makes: %s", seed, text)
			}
			noteSetFields(reflect.ValueOf(whole), set)
			if diff := cmp.Diff(whole, resumed, sameFold); diff != "" {
				t.Fatalf("seed %d: add this to Snapshot and Restore (-folded +restored):\n%s", seed, diff)
			}
			for range 25 {
				e := g.next()
				whole.Apply(e)
				resumed.Apply(e)
				for _, e := range g.taintsInForce(whole, e) {
					whole.Apply(e)
					resumed.Apply(e)
				}
			}
			if diff := cmp.Diff(allAnswers(whole, g.now), allAnswers(resumed, g.now)); diff != "" {
				t.Fatalf("seed %d: the answers at %d differ (-folded +restored):\n%s", seed, g.seq, diff)
			}
			if !snapshot.Matches(data) {
				t.Fatalf("seed %d: later events changed a Snapshot; it must copy what is modified in place", seed)
			}
			if whole.Snapshot().Matches(data) {
				t.Fatalf("seed %d: a later fold matches an earlier snapshot", seed)
			}
		}
	}
	for _, field := range slices.Sorted(maps.Keys(set)) {
		if !set[field] {
			t.Errorf("no log sets %s, so nothing shows that a snapshot keeps it; teach eventSource, or list it in notFacts", field)
		}
	}
}

// noteSetFields records, for each field of this package's types under v,
// whether it has ever had a value.
func noteSetFields(v reflect.Value, set map[string]bool) {
	switch v.Kind() {
	case reflect.Pointer:
		noteSetFields(v.Elem(), set)
	case reflect.Map, reflect.Slice:
		for _, element := range v.Seq2() {
			noteSetFields(element, set)
		}
	case reflect.Struct:
		if v.Type().PkgPath() != reflect.TypeFor[State]().PkgPath() {
			return
		}
		for field, value := range v.Fields() {
			if name := v.Type().Name() + "." + field.Name; !slices.Contains(notFacts, name) {
				empty := value.IsZero() || (value.Kind() == reflect.Map || value.Kind() == reflect.Slice) && value.Len() == 0
				set[name] = set[name] || !empty
				noteSetFields(value, set)
			}
		}
	}
}

// allAnswers asks each method of State that takes only names, ports and times.
func allAnswers(s *State, now time.Time) map[string]string {
	var values []reflect.Value
	for _, list := range []any{sourcePools, sourcePorts, sourceRefs, []time.Time{now}} {
		for _, v := range reflect.ValueOf(list).Seq2() {
			values = append(values, v)
		}
	}
	answers := map[string]string{}
	var ask func(name string, method reflect.Value, args []reflect.Value)
	ask = func(name string, method reflect.Value, args []reflect.Value) {
		if len(args) == method.Type().NumIn() {
			for _, result := range method.Call(args) {
				text, err := json.Marshal(result.Interface())
				if err != nil {
					text = fmt.Append(nil, result.Interface())
				}
				answers[name] += string(text)
			}
			return
		}
		for _, v := range values {
			if v.Type() == method.Type().In(len(args)) {
				ask(fmt.Sprint(name, " ", v), method, append(slices.Clip(args), v))
			}
		}
	}
	for method, bound := range reflect.ValueOf(s).Methods() {
		if method.Name != "TakeChanges" && method.Name != "Snapshot" {
			ask(method.Name, bound, nil)
		}
	}
	return answers
}

func packFold(t *testing.T, text string) []byte {
	t.Helper()
	var packed bytes.Buffer
	w, _ := flate.NewWriter(&packed, flate.BestSpeed)
	if _, err := w.Write([]byte(text)); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	return packed.Bytes()
}

func mustMarshal(t *testing.T, snapshot *Snapshot) []byte {
	t.Helper()
	text, err := json.Marshal(snapshot)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// checkpointFields are in stores that cannot be made again. Lines are only ever
// added.
const checkpointFields = `
Projector Seq Settings Daemon.version Daemon.stale Daemon.held Objects
Owners.UIDs Owners.UsedPorts Owners.Cause Owners.Served Owners.Target Owners.Arrived Owners.Drained Owners.Left
Owners.Withdraw.hostname Owners.Withdraw.ip Owners.Fate Owners.Taint Owners.Tombstone
Owners.Home Owners.Written.BackedOut Pools.Sync.unconfirmed
Owners.Written.Seq Owners.Written.At Owners.Written.Revision
Pools.Name Pools.Holdings Pools.Addresses Pools.Findings Pools.Secrets Pools.Compared
Pools.Sync.exists Pools.Sync.openIntent Pools.Sync.written Pools.Sync.writtenAt Pools.Sync.failing
Pools.Sync.rollout Pools.Sync.publishedAt Pools.Sync.good Pools.Sync.relaunched
Pools.Safety.Writing Pools.Safety.Relaunching Pools.Safety.Pin Pools.Safety.PruneIfEmpty Pools.Safety.PinInDoubt
Secrets.Path Secrets.Pool Secrets.Since Secrets.PoolGone Probes.Service Probes.Port Probes.TLS
Decided.ID Decided.Made Decided.Pool
Pools.Safety.Deleting Pools.Troubled
ObjectPins.Decision ObjectPins.InDoubt Decided.Object Decided.ObjectPool
`

func TestCheckpointsKeepTheirFields(t *testing.T) {
	t.Parallel()
	for path := range strings.FieldsSeq(checkpointFields) {
		typ := reflect.TypeFor[Snapshot]()
		for name := range strings.SplitSeq(path, ".") {
			for typ.Kind() != reflect.Struct {
				typ = typ.Elem()
			}
			fields := reflect.VisibleFields(typ)
			i := slices.IndexFunc(fields, func(f reflect.StructField) bool {
				tag, _, _ := strings.Cut(f.Tag.Get("json"), ",")
				return f.IsExported() && (tag == name || tag == "" && f.Name == name)
			})
			if i < 0 {
				t.Fatalf("a Snapshot no longer has %s, which checkpoints hold", path)
			}
			typ = fields[i].Type
		}
	}
}

func TestCheckpointOfAnotherProjectorIsPlacedAfresh(t *testing.T) {
	t.Parallel()
	s, err := Restore(packFold(t, `{"Projector":99,"Seq":7,"Unknown":true,
		"Objects":[{"kind":"Ingress","namespace":"ns","name":"a","annotations":{"kubernetes.dcos.io/dklb-config":"name: web"},"ingress":{}}],
		"Owners":[{"kind":"Ingress","namespace":"ns","name":"a","Cause":3,"Target":"as-it-saw-it"}]}`))
	if err != nil {
		t.Fatal(err)
	}
	if got := s.Pools(); !slices.Equal(got, []string{"web"}) || s.Cause(sourceRefs[0]) != 3 || s.Seq() != 7 {
		t.Errorf("pools %q and cause %d at %d, want web and 3 at 7", got, s.Cause(sourceRefs[0]), s.Seq())
	}
}

func TestRestoreRefusesWhatIsNoFold(t *testing.T) {
	t.Parallel()
	for _, data := range [][]byte{
		nil, []byte("not deflate"), packFold(t, `[`), packFold(t, `{"Objects":[null]}`),
		packFold(t, `{"Owners":[{"kind":"Ingress","name":"a"}]}`), packFold(t, `{"Pools":[{"Name":"web","Safety":{"Pin":{}}}]}`),
	} {
		if _, err := Restore(data); err == nil {
			t.Errorf("%q is restored", data)
		}
	}
}

func TestSnapshotMatchesTheLogDespiteBytesThatAreNotText(t *testing.T) {
	t.Parallel()
	live, replayed := New(), New()
	live.Apply(&events.Event{Seq: 1, Type: events.ViewLost, Reason: "\xff"})
	replayed.Apply(&events.Event{Seq: 1, Type: events.ViewLost, Reason: "\ufffd"})
	if data, err := live.Snapshot().Encode(); err != nil || !replayed.Snapshot().Matches(data) {
		t.Errorf("no match (%v)", err)
	}
}
