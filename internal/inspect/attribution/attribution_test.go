package attribution

import (
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/sandbox/diary"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
	"github.com/edgesync/edgesync/internal/source/auditlog"
	"github.com/edgesync/edgesync/store"
)

// rig is a log of one Ingress, with the audit log of the requests for it.
type rig struct {
	*diary.Diary
	t      *testing.T
	object events.Object
	writes []*auditlog.Write
}

func withRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{Diary: diary.New(t, t.TempDir()), t: t, object: scene.Ingress("front-x7k2p", "shop.example / a").Object}
		r.object.UID = "u"
		r.object.Created = time.Now().UTC()
		test(r)
	})
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// send adds a request, as the level Metadata has it.
func (r *rig) send(user, verb string) *auditlog.Write {
	w := &auditlog.Write{Object: r.object.Ref, Request: events.Request{User: user, Verb: verb, Code: http.StatusOK, Received: time.Now().UTC()}}
	if verb == "create" {
		w.Code = http.StatusCreated
	}
	time.Sleep(time.Millisecond)
	w.Completed = time.Now().UTC()
	time.Sleep(time.Millisecond)
	r.writes = append(r.writes, w)
	return w
}

// sendReturning adds a request with its response.
func (r *rig) sendReturning(user, verb, version string) *auditlog.Write {
	w := r.send(user, verb)
	w.UID = r.object.UID
	w.ResourceVersion = version
	return w
}

// log appends an event, with a Mutation if it has a version.
func (r *rig) log(t events.Type, version string) events.Seq {
	e := events.Event{Type: t, Via: r.Via, Object: new(r.object)}
	if version != "" {
		e.Mutation = &events.Mutation{ResourceVersion: version, Creation: t == events.ObjectAdded}
	}
	return r.Add(e)
}

// exists logs the creation, whose request the audit log no longer has.
func (r *rig) exists() {
	r.log(events.ObjectAdded, "1")
	time.Sleep(time.Hour)
}

func (r *rig) attribute() int {
	m, err := NewMatcher(r.t.Context(), r.Reader)
	r.must(err)
	for _, w := range r.writes {
		m.Add(*w)
	}
	batch, _ := m.Result()
	r.Add(batch...)
	return len(batch)
}

func (r *rig) expect(seq events.Seq, want string) {
	r.t.Helper()
	record, err := r.Record(seq)
	r.must(err)
	actor, err := history.NewActors(r.Reader).Of(&record.Event)
	r.must(err)
	if got := actor.Phrase(); got != want {
		r.t.Errorf("the actor is %q, want %q", got, want)
	}
}

func TestGuarantee13AnActorIsProvenOrMarkedUnsure(t *testing.T) {
	const byTime = "probably by user alice (matched by time alone)"
	const either = "probably by user alice or bob (several requests fit; matched by time alone)"
	for title, c := range map[string]struct {
		want string
		play func(*rig) events.Seq
	}{
		"with no response, time decides": {byTime, func(r *rig) events.Seq {
			r.exists()
			r.send("early", "patch")
			time.Sleep(time.Minute)
			r.send("alice", "patch")
			r.send("edgesync", "patch").Status = true
			return r.log(events.ObjectChanged, "2")
		}},
		"two edits at once": {either, func(r *rig) events.Seq {
			r.exists()
			r.send("alice", "patch")
			r.send("bob", "update")
			return r.log(events.ObjectChanged, "2")
		}},
		"a response tells them apart": {"by user bob", func(r *rig) events.Seq {
			r.exists()
			r.sendReturning("alice", "patch", "2")
			r.sendReturning("bob", "patch", "3")
			r.sendReturning("carol", "patch", "3")
			return r.log(events.ObjectChanged, "3")
		}},
		"an annotation changed through the status": {"by user bob", func(r *rig) events.Seq {
			r.exists()
			r.sendReturning("bob", "patch", "2").Status = true
			return r.log(events.ObjectChanged, "2")
		}},
		"a later request that changed nothing": {"", func(r *rig) events.Seq {
			r.exists()
			seq := r.log(events.ObjectChanged, "2")
			time.Sleep(time.Minute)
			r.sendReturning("bob", "patch", "2")
			return seq
		}},
		"a replayed edit": {"probably by user alice (the first request to return this version)", func(r *rig) events.Seq {
			r.exists()
			r.sendReturning("alice", "patch", "2")
			r.sendReturning("bob", "patch", "2")
			r.Add(events.Event{Type: events.DaemonStarted})
			r.Via = events.ViaReplay
			return r.log(events.ObjectChanged, "2")
		}},
		"edits that a list sums up": {either, func(r *rig) events.Seq {
			r.exists()
			r.sendReturning("alice", "patch", "2")
			r.sendReturning("bob", "patch", "3")
			time.Sleep(time.Hour)
			r.Add(events.Event{Type: events.DaemonStarted})
			r.Via = events.ViaList
			return r.log(events.ObjectChanged, "")
		}},
		"another object of the name": {"", func(r *rig) events.Seq {
			r.sendReturning("bob", "create", "1").UID = "other"
			return r.log(events.ObjectAdded, "1")
		}},
		"a generated name with no response": {byTime, func(r *rig) events.Seq {
			r.send("alice", "create").Object.Name = ""
			r.send("bob", "patch")
			return r.log(events.ObjectAdded, "1")
		}},
		"an object that is found, whose creation is not in the files": {"", func(r *rig) events.Seq {
			time.Sleep(time.Hour)
			r.sendReturning("bob", "patch", "2")
			return r.log(events.ObjectAdded, "")
		}},
		"an object that is found after an edit": {either, func(r *rig) events.Seq {
			r.sendReturning("alice", "create", "1")
			time.Sleep(time.Hour)
			r.sendReturning("bob", "patch", "2")
			return r.log(events.ObjectAdded, "")
		}},
		"a deletion that waits for a finalizer": {byTime, func(r *rig) events.Seq {
			r.exists()
			r.send("alice", "deletecollection").Object.Name = ""
			r.object.Terminating = true
			r.log(events.ObjectChanged, "2")
			time.Sleep(time.Hour)
			r.send("bob", "delete")
			r.send("bob", "patch")
			return r.log(events.ObjectDeleted, "")
		}},
		"a release for another object's sake": {"", func(r *rig) events.Seq {
			r.exists()
			r.send("bob", "patch")
			return r.log(events.ObjectReleased, "")
		}},
		"an earlier release's manager of an edit": {"", func(r *rig) events.Seq {
			r.exists()
			r.object.Manager = "helm"
			return r.log(events.ObjectChanged, "")
		}},
		"an earlier release's manager of a creation": {`by a client that calls itself "helm"`, func(r *rig) events.Seq {
			r.object.Manager = "helm"
			return r.log(events.ObjectAdded, "")
		}},
	} {
		t.Run(title, func(t *testing.T) {
			withRig(t, func(r *rig) {
				seq := c.play(r)
				r.attribute()
				r.expect(seq, c.want)
				slices.Reverse(r.writes)
				if again := r.attribute(); again != 0 {
					t.Errorf("a second run appends %d", again)
				}
			})
		})
	}
}

func TestAnotherServersFileAddsToAnAttribution(t *testing.T) {
	withRig(t, func(r *rig) {
		r.exists()
		r.send("alice", "patch")
		seq := r.log(events.ObjectChanged, "2")
		r.attribute()
		r.writes = nil
		r.send("bob", "patch")
		r.attribute()
		r.expect(seq, "probably by user alice or bob (several requests fit; matched by time alone)")
	})
}

func TestAttributionOfALastingCauseOutlivesCompactionAndARebuild(t *testing.T) {
	withRig(t, func(r *rig) {
		r.Apply(scene.NodePort("a", 30001))
		r.sendReturning("alice", "create", "1")
		seq := r.log(events.ObjectAdded, "1")
		r.attribute()
		for range 2 {
			cut, err := journal.Cut(t.Context(), r.Reader, r.Add(events.Event{Type: events.ViewSynced}))
			r.must(err)
			_, err = r.Compact(t.Context(), cut)
			r.must(err)
			r.expect(seq, "by user alice")
			verdict, err := journal.Verify(t.Context(), r.Reader)
			r.must(err)
			if !verdict.OK {
				t.Errorf("verify finds %+v", verdict.Faults)
			}
		}
		origin, err := r.Origin(t.Context())
		r.must(err)
		builder, err := store.NewBuilder(t.TempDir(), origin)
		r.must(err)
		rebuilt, err := builder.Finish(store.Cluster{})
		r.must(err)
		found, _, err := rebuilt.Attributions(seq, 1)
		if err != nil || found[seq] == nil {
			t.Errorf("a store that is made from the records has %v (%v)", found, err)
		}
	})
}
