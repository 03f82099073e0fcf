package sync_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	gosync "sync"
	"testing"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/redact"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
	"github.com/edgesync/edgesync/store"
	"github.com/edgesync/edgesync/sync"
)

// rig is a Syncer between a real store and the stand-in. As its Planner, it
// wants each pool to have some number of instances, and 0 for no pool.
type rig struct {
	t      *testing.T
	store  *store.Store
	edgeLB *standin.Server
	syncer *sync.Syncer
	stop   func()
	// onPlan, if set, is called between a read and its plan.
	onPlan   func()
	onListed func(bool)
	// onCommit, if set, is called for each event before its Append returns.
	onCommit func(events.Event)
	others   func(apiVersion string) sync.Others
	// redacts makes the mistake of planning from the pool as the log has it.
	redacts bool

	mu     gosync.Mutex
	permit sync.Permit
	counts map[string]int
	log    []events.Event
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{t: t, permit: sync.Write, counts: map[string]int{}}
	var err error
	if r.store, err = store.Open(t.TempDir()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.store.Close() })
	if r.edgeLB, err = standin.Start(standin.Options{}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.edgeLB.Close)
	if err := r.store.Follow(0, func(records []store.Record) {
		for _, record := range records {
			r.locked(func() { r.log = append(r.log, record.Event) })
			if r.onCommit != nil {
				r.onCommit(record.Event)
			}
		}
	}); err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *rig) locked(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

func (r *rig) start() {
	client, err := edgelbclient.New(edgelbclient.Config{BaseURL: r.edgeLB.URL()})
	if err != nil {
		r.t.Fatal(err)
	}
	r.syncer = sync.New(sync.Config{Store: r.store, Client: client, Planner: r, Permit: r.Permit, OnListed: r.onListed, Others: r.others, Resync: time.Hour})
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- r.syncer.Run(ctx) }()
	r.stop = gosync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			r.t.Error(err)
		}
	})
	r.t.Cleanup(r.stop)
}

func (r *rig) want(pool string, count int) {
	r.locked(func() { r.counts[pool] = count })
	if r.syncer != nil {
		r.syncer.Wake(pool)
	}
}

func (r *rig) put(doc string) {
	if err := r.edgeLB.Put([]byte(doc)); err != nil {
		r.t.Error(err)
	}
}

// history returns a pool's events in short.
func (r *rig) history(pool string) string {
	var words []string
	r.locked(func() {
		for _, e := range r.log {
			switch {
			case e.Pool != pool || e.Addresses != nil:
			case e.Intent != nil:
				words = append(words, string(e.Intent.Action))
			case e.Outcome != nil:
				words = append(words, string(e.Outcome.Result))
			default:
				words = append(words, strings.TrimPrefix(string(e.Type), "pool."))
			}
		}
	})
	return strings.Join(words, " ")
}

func (r *rig) await(what string, done func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("no %s; the history of web is %q", what, r.history("web"))
		}
	}
}

func (r *rig) awaitHistory(pool, want string) {
	r.t.Helper()
	r.await(fmt.Sprintf("history %q", want), func() bool {
		got := r.history(pool)
		if !strings.HasPrefix(want, got) {
			r.t.Fatalf("the history of %s is %q, want %q", pool, got, want)
		}
		return got == want
	})
}

func (r *rig) Permit() (permit sync.Permit) {
	r.locked(func() { permit = r.permit })
	return permit
}

func (r *rig) Pools([]*edgelbclient.Pool) (pools []string) {
	r.locked(func() { pools = slices.Sorted(maps.Keys(r.counts)) })
	return pools
}

func (r *rig) Holdings(string, *edgelbclient.Pool) events.Holdings { return events.Holdings{} }

func (r *rig) Recorded(pool string) (recorded sync.Recorded) {
	recorded.Needed = slices.Contains(r.Pools(nil), pool)
	r.locked(func() {
		for _, e := range r.log {
			if e.Pool == pool && (e.Type == events.PoolFailing || e.Type == events.PoolRecovered) {
				recorded.Failing = e.Reason
			}
		}
	})
	return recorded
}

func (r *rig) ForPool(pool string) sync.PoolPlanner { return poolRig{r, pool} }

type poolRig struct {
	*rig
	pool string
}

func (poolRig) Reset() {}

func (poolRig) Settled(sync.Outcome) bool { return false }

func (r poolRig) Plan(live *edgelbclient.Pool) (step sync.Step) {
	pool := r.pool
	if r.onPlan != nil {
		r.onPlan()
	}
	if r.redacts {
		text, _ := redact.Text(live)
		live, _ = redact.Parse(text)
	}
	var count int
	r.locked(func() { count = r.counts[pool] })
	switch {
	case live == nil && count > 0:
		step.Intent.Action, step.Next = events.Create, &edgelbclient.Pool{Name: pool, Namespace: new("p"), Count: &count}
	case live != nil && count == 0:
		step.Intent.Action = events.Delete
	case live != nil && *live.Count != count:
		step.Intent.Action, step.Next = events.Update, new(*live)
		step.Next.Count = &count
	}
	return step
}
