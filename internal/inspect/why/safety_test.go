package why

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

var frontToB = scene.Ingress("front", "shop.example /cart b")

// served is a shop whose instances run front.
func served(t *testing.T) shop {
	t.Parallel()
	s := newShop(t)
	s.Apply(front)
	s.Sync()
	s.Check("web", events.InSync, "")
	return s
}

// revision returns the one that ends at seq, which must read the same on its own
// as in the whole history.
func (s shop) revision(seq events.Seq, state events.RolloutState, parts ...string) history.Revision {
	s.t.Helper()
	alone, err := history.Revisions(s.t.Context(), s.Reader, history.Query{Pool: "web", Until: seq, Limit: 1, Reach: 50})
	must(s.t, err)
	all, err := history.Revisions(s.t.Context(), s.Reader, history.Query{Pool: "web"})
	must(s.t, err)
	r := alone[0]
	for _, other := range all {
		if diff := cmp.Diff(other, r, cmp.AllowUnexported(r)); other.Seq == seq && diff != "" {
			s.t.Errorf("revision %d (-among all +alone):\n%s", seq, diff)
		}
	}
	if r.Seq != seq || r.State != state {
		s.t.Errorf("revision %d is %q, want %d and %q", r.Seq, r.State, seq, state)
	}
	holds(s.t, fmt.Sprintln(r.Causes, r.Remarks()), parts...)
	return r
}

func (s shop) applied() events.Outcome {
	return events.Outcome{Result: events.Applied, Acknowledged: time.Now().UTC()}
}

func TestARefusalByTheInstancesIsToldFromStartToEnd(t *testing.T) {
	s := served(t)
	good := s.Pool("web")
	s.expect(cart, "every instance was seen to run it at")
	edit, bad := s.Apply(frontToB), s.Sync()
	s.revision(bad, events.Published, "published at", "!in sync")
	s.expect(cart, "the instances have not been seen to run revision")
	s.Check("web", events.Unreachable, "no route")
	s.revision(bad, events.Unreachable, "unreachable at", "no route")
	s.expect(cart, "the pool is unreachable: no route")
	s.Check("web", events.Partial, "")
	s.revision(bad, events.Partial, "running on 1 of 2 instances", "!no route")
	s.Check("web", events.Tainted, "all refuse")
	s.expect(cart, "/cart goes to Service/ns/a", "not served: the instances refuse revision", "it goes to Service/ns/b")
	s.expect("shop.example/other", "!refuse")

	trial := s.Send("web", good, events.Intent{Probe: true, Causes: []events.Cause{{Owner: front.Ref, Seq: edit, BackedOut: true}}})(s.applied())
	s.expect(cart, "goes to Service/ns/a", "not-yet-live: changes are left out")
	s.Check("web", events.InSync, "")
	s.expect(cart, "cause: Ingress/ns/front backed out", "not-yet-live: changes are left out")
	s.Taint("web", front.Ref, s.revision(bad, events.Tainted, "!was tainted").ID, "HAProxy said no")
	s.revision(bad, events.Tainted, "tainted at", "all refuse", "Ingress/ns/front was tainted for it: HAProxy said no", "!trial")
	s.revision(trial, events.InSync, "a trial", "Ingress/ns/front backed out", "in sync at", "!changed", "!tainted")
	s.expect(cart, "to b: tainted: HAProxy said no", "kept: Ingress/ns/front: Tainted", "edgesync retry web --object ingress/ns/front")

	s.Decide(events.Decision{Verb: events.Retry, Pool: "web", By: "root", Reason: "new HAProxy", Owners: []events.Ref{front.Ref}})
	s.revision(s.Sync(), events.Published, `made for the retry by root ("new HAProxy")`, "!tainted")
	s.revision(bad, events.Tainted, "was tainted for it")
}

func TestAVerdictThatAWriteOvertookGoesToItsOwnRevision(t *testing.T) {
	s := served(t)
	s.Apply(frontToB)
	first := s.Sync()
	s.Apply(scene.Ingress("blog", "blog.example / c"))
	second := s.Sync()
	s.Add(events.Event{Type: events.RolloutChecked, Pool: "web", Rollout: &events.Rollout{Version: first, State: events.InSync}})
	s.revision(first, events.InSync, "in sync at")
	s.revision(second, events.Published, "!in sync")
	s.expect(cart, "every instance was seen")
	s.expect("blog.example", "have not been seen")
}

func TestHistoryTellsRefusedAndRepeatedWrites(t *testing.T) {
	s := served(t)
	s.Apply(frontToB)
	refused := s.Intend("web")(events.Outcome{Result: events.Refused, Error: "422"})
	s.Taint("web", front.Ref, s.revision(refused, events.Tainted).ID, "Edge-LB refused it")
	s.revision(refused, events.Tainted, "was tainted for it", "!published")

	s.Apply(scene.Ingress("blog", "blog.example / c"))
	failed := s.Intend("web")(events.Outcome{Result: events.Applied, Error: "500"})
	s.revision(failed, events.Published, "!repeats")
	s.revision(s.Send("web", s.Pool("web"), events.Intent{})(s.applied()), events.Published, "repeats a write")

	s.Edit("web", func(p *edgelbclient.Pool) { p.HAProxy.Backends[0].Balance = "first" })
	s.revision(s.Sync(), events.Published, "!repeats")
}

func TestRollbackAndResumeAreNamed(t *testing.T) {
	s := served(t)
	pin := s.Pin("web")
	s.Apply(frontToB)
	s.Sync()
	s.Decide(events.Decision{Verb: events.Rollback, Pool: "web", By: "root", Reason: "503s", Pin: pin})
	s.expect(cart, "the write for the rollback to revision "+pin.Revision+" by root is due")
	rollback := "rollback to revision " + pin.Revision + ` by root ("503s")`
	s.revision(s.Intend("web")(events.Outcome{Result: events.NotApplied}), "", "made for the "+rollback)
	s.revision(s.Sync(), events.Published, "made for the "+rollback, "rollback by root, for Ingress/ns/front")
	s.Check("web", events.InSync, "")
	s.expect(cart, "goes to Service/ns/a", "cause: "+rollback, "pinned: pool web is pinned", "to b: pinned", "edgesync resume web")

	s.Decide(events.Decision{Verb: events.Resume, Pool: "web", By: "core"})
	s.revision(s.Sync(), events.Published, "made for the resume by core at", "!rollback")
	s.Check("web", events.InSync, "")
	s.expect(cart, "cause: resume by core", "!pinned")

	// A decision that needs no write gets no credit for the next.
	s.Decide(events.Decision{Verb: events.Resume, Pool: "web", By: "core"})
	s.Apply(front)
	s.revision(s.Sync(), events.Published, "!resume")
}

func TestLeftoversKeepTheirRoutesUntilADecision(t *testing.T) {
	for loss, verb := range map[Loss]events.Verb{Retained: events.Prune, Held: events.Approve} {
		t.Run(string(loss), func(t *testing.T) {
			s := served(t)
			decision := events.Decision{Verb: verb, By: "root", Owners: []events.Ref{front.Ref}}
			if loss == Retained {
				s.Apply(scene.Ingress("front", "shop.example /cart a").Annotate(annotation.ReclaimPolicyKey, "retain"))
			}
			s.Delete(front)
			if loss == Held {
				s.Add(events.Event{Type: events.RemovalsHeld, Owners: decision.Owners})
			}
			s.Apply(scene.Ingress("rival", "shop.example /cart b"))
			s.Sync()
			s.expect(cart, "goes to Service/ns/a", "kept: Ingress/ns/front", "to b: "+string(loss)+": Ingress/ns/front is gone", "edgesync "+string(verb))

			seq := s.Decide(decision)
			s.revision(s.Sync(), events.Published, "made for the "+string(verb)+" by root")
			s.Check("web", events.InSync, "")
			s.expect(cart, "goes to Service/ns/b", "!kept")
			for _, filter := range []history.Filter{{Pool: "web"}, {Object: front.Ref}} {
				found := false
				for _, err := range filter.Follow(s.Reader).Records(t.Context(), seq, seq) {
					must(t, err)
					found = true
				}
				if !found {
					t.Errorf("%+v leaves the decision out", filter)
				}
			}
		})
	}
}
