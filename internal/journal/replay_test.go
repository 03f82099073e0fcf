package journal_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/core/redact"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/sandbox/diary"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
	"github.com/edgesync/edgesync/store"
)

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// churn is the log of a cluster whose Ingresses, ten to a pool, keep changing.
// Each change is followed by its write's intent and outcome.
type churn struct {
	sites int
	seq   events.Seq
	texts map[string]string
	last  map[string]events.Seq
}

func (c *churn) change(n int) []events.Event {
	site := n % c.sites
	name, pool := fmt.Sprint("site-", site), fmt.Sprint("pool-", site/10)
	o := scene.Ingress(name, fmt.Sprintf("%s.test /v%d web", name, n)).Config("name: " + pool)
	o.UID = fmt.Sprintf("%x", sha256.Sum256([]byte(name)))[:36]
	base := c.texts[pool]
	text := fmt.Sprintf(`{"name":%q,"v":%d,"rest":[%s{}]}`, pool, n, strings.Repeat(`{"name":"cluster:namespace:service:80","port":30001},`, 60))
	doc := events.Whole(text)
	if n/c.sites%3+site%10 != 0 {
		doc = events.Difference(c.last[pool], base, text)
	}
	c.seq += 3
	c.texts[pool], c.last[pool] = text, c.seq
	return []events.Event{
		{Type: events.ObjectChanged, Object: &o.Object, Via: events.ViaWatch},
		{Type: events.WriteIntended, Pool: pool, Intent: &events.Intent{Action: events.Update, Basis: c.seq - 2, Causes: []events.Cause{{Owner: o.Ref, Seq: c.seq - 2}}, Document: doc}},
		{Type: events.WriteSettled, Pool: pool, Outcome: &events.Outcome{Intent: c.seq - 1, Result: events.Applied}, Live: &events.Version{
			Document: events.Difference(c.seq-1, text, text),
			Holdings: events.Holdings{Set: []events.Holding{{Owner: o.Ref, Frontends: []string{"http"}, NodePorts: []int{30001}}}},
		}},
	}
}

// churned returns a store of that many changes, as a daemon would leave it.
func churned(t testing.TB, dir string, sites, changes int) *store.Store {
	s, err := store.Open(dir)
	ok(t, err)
	t.Cleanup(func() { ok(t, s.Close()) })
	j, err := journal.Open(s)
	ok(t, err)
	c := &churn{sites: sites, seq: 1, texts: map[string]string{}, last: map[string]events.Seq{}}
	batch := []events.Event{{Type: events.SettingsChanged, Settings: &scene.Settings}}
	for n := range changes {
		batch = append(batch, c.change(n)...)
		if len(batch) > 600 || n == changes-1 {
			_, err := j.Append(nil, batch...)
			ok(t, errors.Join(err, j.Save()))
			batch = nil
		}
	}
	return s
}

func encoded(t *testing.T, state *projector.State) []byte {
	t.Helper()
	data, err := state.Snapshot().Encode()
	ok(t, err)
	return data
}

func TestStateIsTheSameFromNothingFromASnapshotAndFromACheckpoint(t *testing.T) {
	t.Parallel()
	const last = 1 + 3*20
	s := churned(t, t.TempDir(), 12, 20)
	folds, state := map[events.Seq][]byte{}, projector.New()
	for record, err := range s.Records(1, last) {
		ok(t, err)
		state.Apply(&record.Event)
		folds[record.Seq] = encoded(t, state)
	}
	ok(t, s.PutSnapshots(
		store.Projection{Seq: 10, Projector: projector.Version, Data: folds[10]},
		store.Projection{Seq: 40, Projector: projector.Version, Data: folds[40]},
		store.Projection{Seq: 45, Projector: projector.Version + 1, Data: folds[1]},
		store.Projection{Seq: 50, Projector: projector.Version, Data: folds[1]}))

	for _, first := range []events.Seq{1, 7, 31, last} {
		cut, err := journal.Cut(t.Context(), s.Reader, first)
		ok(t, err)
		_, err = s.Compact(t.Context(), cut)
		ok(t, err)
		for seq := events.Seq(1); seq <= last; seq++ {
			state, at, err := journal.State(s.Reader, seq)
			if seq < first-1 {
				if !errors.Is(err, store.ErrCompacted) {
					t.Fatalf("kept from %d: %d gives %v, want %v", first, seq, err, store.ErrCompacted)
				}
			} else if err != nil || at.IsZero() || !state.Snapshot().Matches(folds[seq]) {
				t.Fatalf("kept from %d: the fold at %d, of %s, is wrong (%v)", first, seq, at, err)
			}
		}
	}
}

func TestDerivedDataThatIsNotTheLogsIsFoundAndDroppedByARestore(t *testing.T) {
	t.Parallel()
	s := churned(t, t.TempDir(), 30, 30)
	head, err := s.Head()
	ok(t, err)
	verify := func() *journal.Verdict {
		verdict, err := journal.Verify(t.Context(), s.Reader, head)
		ok(t, err)
		return verdict
	}
	if v := verify(); !v.OK || v.Pools != 3 || v.Documents != 60 {
		t.Fatalf("a sound store gives %+v", v)
	}

	stored, err := s.Desired()
	ok(t, err)
	stored.Pools["made-up"] = stored.Pools["pool-2"]
	stored.Pools["pool-0"] = nil
	stored.Pools["pool-1"] = []byte(strings.Replace(string(stored.Pools["pool-1"]), "/v13", "/v0", 1))
	ok(t, s.PutDesired(stored))
	rebuilt, err := journal.Rebuild(t.Context(), s.Reader, 0)
	ok(t, err)
	want := []journal.Difference{
		{Pool: "made-up", Reason: "it is stored, but the log has no object for it"},
		{Pool: "pool-0", Reason: "the log has it, but it is not stored"},
		{Pool: "pool-1", Reason: "Ingress/ns/site-13 is not stored as the log has it"},
	}
	if diff := cmp.Diff(want, rebuilt.Differences); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if early, err := journal.Rebuild(t.Context(), s.Reader, 5); err != nil || early.NotCompared == "" || len(early.Differences) > 0 {
		t.Errorf("an earlier moment gives %+v (%v), want no comparison", early, err)
	}

	state, _, err := journal.State(s.Reader, 9)
	ok(t, err)
	state.Apply(&events.Event{Seq: 10, Type: events.ViewLost, Reason: "never happened"})
	ok(t, s.PutSnapshots(store.Projection{Seq: 10, Projector: projector.Version, Data: encoded(t, state)}))
	if v := verify(); v.OK || len(v.Faults) != 4 || v.Faults[0] != (journal.Fault{Part: journal.InDerived, Seq: 10, Reason: "the snapshot at 10 is not the fold of the log"}) {
		t.Errorf("faults: %+v", v.Faults)
	}

	if _, err := journal.Accept(t.Context(), s, store.Head{Seq: head.Seq}); err == nil {
		t.Error("a backup with another head than the expected one is accepted")
	}
	_, err = journal.Accept(t.Context(), s)
	ok(t, err)
	if !verify().OK {
		t.Errorf("faults after the restore: %+v", verify().Faults)
	}
}

// The checkpoint would lack, for good, the facts that only that release knows.
func TestStoreOfALaterProjectorIsNotCut(t *testing.T) {
	t.Parallel()
	s := churned(t, t.TempDir(), 2, 4)
	ok(t, s.PutDesired(store.Desired{Seq: 13, Projector: projector.Version + 1}))
	if _, err := journal.Cut(t.Context(), s.Reader, 10); err == nil || !strings.Contains(err.Error(), "later release") {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestRebuiltPoolIsRedacted(t *testing.T) {
	t.Parallel()
	d := diary.New(t, t.TempDir())
	d.Apply(scene.NodePort("a", 30001), scene.Ingress("shop", "h.test / a").Annotate("edgesync.dcos.io/health-check-path", "/health?token=abc"))
	d.Sync()
	rebuilt, err := journal.Rebuild(t.Context(), d.Reader, 0)
	ok(t, err)
	pool, err := rebuilt.Pool("web")
	ok(t, err)
	text, err := pool.MarshalJSON()
	ok(t, err)
	if !strings.Contains(string(text), "token="+redact.Marker) {
		t.Errorf("the pool is %s", text)
	}
}
