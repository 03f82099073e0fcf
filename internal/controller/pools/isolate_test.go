package pools_test

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/pools"
	"github.com/edgesync/edgesync/internal/core/redact"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
	"github.com/edgesync/edgesync/internal/sandbox/seeded"
	"github.com/edgesync/edgesync/sync"
)

// rig plays the syncer and the instances for pool "web". Whatever mentions
// "poison" is refused, by Edge-LB or, if byProxy is set, by the instances.
type rig struct {
	*scene.Scene
	t        scene.T
	isolator pools.Isolator
	byProxy  bool
	versions map[events.Seq]*edgelbclient.Pool
	// check is called after each write that took effect.
	check    func()
	problems []events.Problem
	// wedged says that one instance loads no config but the last good one.
	wedged bool
	// deaf says that no instance fetches a config any more.
	deaf bool
	// staysAway, if set, says whether an instance cannot start with a version.
	staysAway func(*edgelbclient.Pool) bool
	// hiccups is how many of the next writes Edge-LB refuses, whatever they hold.
	hiccups int
}

func newRig(t scene.T, byProxy bool) *rig {
	r := &rig{Scene: scene.New(t), t: t, byProxy: byProxy, versions: map[events.Seq]*edgelbclient.Pool{}, check: func() {}}
	r.Apply(scene.NodePort("a", 30001), scene.NodePort("b", 30002))
	return r
}

func (r *rig) observe(typ events.Type) {
	live := r.Observe("web", typ)
	if live == nil {
		return
	}
	rollout := r.State.Sync("web").Rollout
	r.versions[rollout.Version], rollout.State = live, events.InSync
	if good := r.State.Sync("web").Good; r.byProxy && strings.Contains(r.Text("web"), "poison") || r.deaf && !live.Equal(r.versions[good]) {
		rollout.State, rollout.StuckAt = events.Tainted, good
	} else if r.staysAway != nil && r.staysAway(live) {
		rollout.State, rollout.StuckAt, rollout.Away = events.Tainted, good, 1
	} else if r.wedged && !live.Equal(r.versions[good]) {
		rollout.State, rollout.Instances, rollout.Running, rollout.Refusing = events.Partial, 3, 2, 1
	}
	r.Record(events.Event{Type: events.RolloutChecked, Pool: "web", Rollout: &rollout})
}

// sync returns the number of writes, refused ones included.
func (r *rig) sync() (writes int) {
	r.observe(events.PoolObserved)
	return r.resume()
}

// resume is sync for a pool that nobody else has changed.
func (r *rig) resume() (writes int) {
	for writes < 200 {
		out, err := r.isolator.Plan(pools.Input{
			Desired: r.Desired("web"), Live: r.Pool("web"), Sync: r.State.Sync("web"), Version: r.State.OwnerVersion,
			Now: r.Now, Deleted: r.State.Deleted("web"),
			Recorded: func(seq events.Seq) (*edgelbclient.Pool, error) { return r.versions[seq], nil },
		})
		if err != nil {
			r.t.Fatalf("%v", err)
		}
		for _, e := range out.Taints {
			r.Record(e)
		}
		r.problems = out.Problems
		if len(out.Taints) > 0 {
			continue
		} else if out.Action == "" {
			return writes
		}

		writes++
		text, _ := redact.Text(out.Next)
		revision := redact.Revision(out.Next, text)
		if r.hiccups > 0 || !r.byProxy && strings.Contains(text, "poison") {
			r.hiccups = max(0, r.hiccups-1)
			if !r.isolator.Settled(&out, sync.Outcome{Result: events.Refused, Revision: revision, Err: errors.New("no poison")}) {
				return writes
			}
			continue
		}
		r.Put(text)
		r.observe(events.WriteSettled)
		r.check()
		r.isolator.Settled(&out, sync.Outcome{Result: events.Applied, Revision: revision, Err: nil})
	}
	r.t.Fatalf("the search does not end")
	return writes
}

func (r *rig) tainted() (names []string) {
	for ref := range r.State.Taints("web") {
		names = append(names, ref.Name)
	}
	slices.Sort(names)
	return names
}

func (r *rig) blamesUnmanaged() bool {
	return slices.ContainsFunc(r.problems, func(p events.Problem) bool { return p.Reason == "UnmanagedFault" })
}

func site(n int, path, service string) scene.Object {
	return scene.Ingress(fmt.Sprintf("s%02d", n), fmt.Sprintf("h%d.test / %s", n, service), fmt.Sprintf("h%d.test %s a", n, path))
}

func TestGuarantee6RefusedChangesHoldNobodyUp(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		r := newRig(t, rapid.Bool().Draw(t, "byProxy"))
		n := rapid.IntRange(1, 12).Draw(t, "owners")
		for i := range n {
			r.Apply(site(i, "/x", "a"))
		}
		r.sync()
		r.check = func() {
			for i := range n {
				if r.Route(80, fmt.Sprintf("h%d.test/", i)) == "" {
					t.Fatalf("a write lacks the route of h%d.test", i)
				}
			}
		}

		var guilty []string
		bad := rapid.SliceOfNDistinct(rapid.IntRange(0, n), 1, 2, rapid.ID).Draw(t, "guilty")
		for i := range n + 1 {
			r.Apply(site(i, "/y", "b"))
			if slices.Contains(bad, i) {
				r.Apply(site(i, "/poison", "b"))
				guilty = append(guilty, site(i, "/", "a").Name)
			}
		}
		if writes, most := r.sync(), len(bad)*(bits.Len(uint(n))+5); writes > most {
			t.Fatalf("%d writes, want at most %d", writes, most)
		}
		if got := r.tainted(); !slices.Equal(got, guilty) {
			t.Fatalf("%q are tainted, want %q", got, guilty)
		}
		for i := range n {
			want := map[bool]string{false: ":b", true: ":a"}[slices.Contains(bad, i)]
			if got := r.Route(80, fmt.Sprintf("h%d.test/", i)); !strings.HasSuffix(got, want) || strings.Contains(r.Text("web"), "poison") {
				t.Fatalf("h%d.test goes to %q, want %q", i, got, want)
			}
		}

		r.isolator = pools.Isolator{}
		if writes := r.sync(); writes > 0 {
			t.Fatalf("%d writes after a restart", writes)
		}
		for _, i := range bad {
			r.Apply(site(i, "/mended", "b"))
		}
		if writes := r.sync(); writes != 1 || len(r.tainted()) > 0 {
			t.Fatalf("after an edit, %d writes and taints on %q", writes, r.tainted())
		}
	})
}

func TestRouteThatPassesBetweenOwnersIsInEveryTrial(t *testing.T) {
	r := newRig(t, false)
	r.Apply(scene.Ingress("a", "a.test / a", "moves.test / a"), scene.Ingress("z", "z.test / a"))
	r.sync()
	r.check = func() {
		if r.Route(80, "moves.test/") == "" {
			t.Errorf("a write lacks the route: %s", r.Text("web"))
		}
	}
	r.Apply(scene.Ingress("a", "a.test / a"), scene.Ingress("m", "poison.test / a"), scene.Ingress("z", "z.test / a", "moves.test / b"))
	r.sync()
	if r.Route(80, "moves.test/") != "z:b" || !slices.Equal(r.tainted(), []string{"m"}) {
		t.Errorf("the route goes to %q, and %q are tainted", r.Route(80, "moves.test/"), r.tainted())
	}
}

func TestSearchEndsAlthoughOneInstanceLoadsNothing(t *testing.T) {
	r := newRig(t, true)
	r.Apply(site(0, "/x", "a"), site(1, "/x", "a"))
	r.sync()
	r.wedged = true
	r.Apply(site(0, "/y", "b"), site(1, "/poison", "b"))
	r.sync()
	if r.Route(80, "h0.test/") != "s00:b" || !slices.Equal(r.tainted(), []string{"s01"}) {
		t.Errorf("%q are tainted, and the pool is %s", r.tainted(), r.Text("web"))
	}
}

func TestFaultInTheUnmanagedPartTaintsNobody(t *testing.T) {
	for _, byProxy := range []bool{false, true} {
		r := newRig(t, byProxy)
		r.Apply(site(0, "/x", "a"), site(1, "/x", "a"))
		r.sync()
		r.Edit(func(p *edgelbclient.Pool) { p.HAProxy.Frontends[0].MiscStrs = []string{"poison"} })
		r.Apply(site(0, "/y", "b"), site(1, "/y", "b"))
		r.sync()
		if len(r.tainted()) > 0 || !r.blamesUnmanaged() {
			t.Errorf("by proxy %t: %q are tainted, and the problems are %v", byProxy, r.tainted(), r.problems)
		}

		r.Edit(func(p *edgelbclient.Pool) { p.HAProxy.Frontends[0].MiscStrs = nil })
		r.sync()
		if r.Route(80, "h1.test/") != "s01:b" || r.blamesUnmanaged() {
			t.Errorf("by proxy %t: once mended, the pool is %s with %v", byProxy, r.Text("web"), r.problems)
		}
	}
}

func TestRefusedOwnerDoesNotKeepAPoolFromBeingCreated(t *testing.T) {
	for _, owners := range []int{1, 4} {
		r := newRig(t, false)
		r.Apply(site(0, "/poison", "a"))
		for i := 1; i < owners; i++ {
			r.Apply(site(i, "/x", "a"))
		}
		r.sync()
		if !slices.Equal(r.tainted(), []string{"s00"}) || (r.Route(80, "h3.test/") != "") != (owners > 1) {
			t.Errorf("of %d owners, %q are tainted, and the pool is %s", owners, r.tainted(), r.Text("web"))
		}
	}
}

func TestNameOfAPoolThatWasJustDeletedTaintsNobody(t *testing.T) {
	r := newRig(t, false)
	r.Apply(site(0, "/x", "a"))
	r.sync()
	r.EdgeLB.Delete("web")
	r.Apply(site(0, "/poison", "a"))
	if writes := r.sync(); writes != 1 || len(r.tainted()) > 0 {
		t.Errorf("%d writes, and %q are tainted", writes, r.tainted())
	}
}
