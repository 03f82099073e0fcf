package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
	"github.com/edgesync/edgesync/store"
)

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *Journal {
	t.Helper()
	s, err := store.Open(dir)
	ok(t, err)
	t.Cleanup(func() { ok(t, s.Close()) })
	j, err := Open(s)
	ok(t, err)
	return j
}

// grow appends changes of about 4 kB each to ten Ingresses.
func grow(t *testing.T, j *Journal, changes int) {
	t.Helper()
	var batch []events.Event
	for i := range changes {
		path := fmt.Sprint("/", j.head.Seq, strings.Repeat("x", 4000))
		o := scene.Ingress(fmt.Sprint("site-", i%10), "h.test "+path+" web")
		batch = append(batch, events.Event{Type: events.ObjectChanged, Object: &o.Object})
	}
	_, err := j.Append(nil, batch...)
	ok(t, err)
}

func snapshotsOf(t *testing.T, j *Journal) (all []store.Projection) {
	t.Helper()
	for snapshot, err := range j.Snapshots(1, math.MaxUint64) {
		ok(t, err)
		all = append(all, snapshot)
	}
	return all
}

// checkSound requires that the fold, and all that is stored, is the log's.
func checkSound(t *testing.T, j *Journal) *Verdict {
	t.Helper()
	verdict, err := Verify(t.Context(), j.Reader)
	ok(t, err)
	if !verdict.OK {
		t.Fatalf("faults: %+v", verdict.Faults)
	}
	state, err := Origin(j.Reader)
	ok(t, err)
	for record, err := range j.Records(state.Seq()+1, verdict.Head.Seq) {
		ok(t, err)
		state.Apply(&record.Event)
	}
	data, err := state.Snapshot().Encode()
	ok(t, err)
	if !Ask(j, (*projector.State).Snapshot).Matches(data) {
		t.Fatal("the journal's fold is not that of the log")
	}
	return verdict
}

func TestRestartFoldsOnlyWhatFollowsTheLastSnapshot(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	j := open(t, dir)
	for range 10 {
		grow(t, j, 50)
		ok(t, j.Save())
	}
	if verdict := checkSound(t, j); verdict.Snapshots != 3 || verdict.Pools != 1 {
		t.Errorf("2 MB in ten steps leave %d snapshots and %d desired pools, want 3 and 1", verdict.Snapshots, verdict.Pools)
	}
	tail := j.sinceSnapshot
	ok(t, j.Close())

	j = open(t, dir)
	checkSound(t, j)
	if j.sinceSnapshot != tail || tail >= snapshotGap {
		t.Errorf("the restart folded %d bytes, want the %d after the snapshot", j.sinceSnapshot, tail)
	}
}

func TestSnapshotsOfAnotherProjectorAreMadeAgain(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	j := open(t, dir)
	grow(t, j, 400)
	empty, err := projector.New().Snapshot().Encode()
	ok(t, err)
	ok(t, j.PutSnapshots(
		store.Projection{Seq: 100, Projector: projector.Version + 1, Data: empty},
		store.Projection{Seq: 399, Projector: projector.Version, Data: []byte("no fold")}))
	ok(t, j.PutDesired(store.Desired{Seq: 400, Projector: projector.Version + 1, Pools: map[string][]byte{"stale": []byte("{}")}}))
	ok(t, j.Close())

	j = open(t, dir)
	ok(t, j.Save())
	if verdict := checkSound(t, j); verdict.Snapshots == 0 || verdict.Snapshots != len(snapshotsOf(t, j)) || verdict.Pools != 1 {
		t.Errorf("got %+v, want only snapshots and pools of this projector", verdict)
	}
}

// inBackground runs a part of the journal until the returned function is called.
func inBackground(t *testing.T, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(ctx); err != nil {
			t.Error(err)
		}
	})
	return func() { cancel(); running.Wait() }
}

func TestHeadIsLoggedOnlyWhenItHasMoved(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		j, out := open(t, t.TempDir()), new(bytes.Buffer)
		stop := inBackground(t, func(ctx context.Context) error { return j.Run(ctx, zerolog.New(out)) })
		time.Sleep(3 * headEvery)
		grow(t, j, 1)
		time.Sleep(3 * headEvery)
		stop()
		j.LogHead(zerolog.New(out))

		verdict := checkSound(t, j)
		if want := fmt.Sprintf(`{"level":"info","head":"%s","message":"log head"}`+"\n", verdict.Head); out.String() != want || verdict.Pools != 1 {
			t.Errorf("logged %q, want %q; %d pools are stored", out, want, verdict.Pools)
		}
	})
}

func TestRetentionStopsAtWhatIsNotArchived(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		j := open(t, t.TempDir())
		ok(t, j.SetArchiveMark(store.ArchiveMark{Series: "a", Segment: 1, Seq: 2}))
		grow(t, j, 10)
		stop := inBackground(t, func(ctx context.Context) error { return j.Retain(ctx, time.Hour, zerolog.Nop()) })
		defer stop()
		time.Sleep(2 * time.Hour)
		synctest.Wait()
		if first, err := j.First(); err != nil || first.Seq != 3 {
			t.Errorf("the log starts at %d (%v), want 3", first.Seq, err)
		}
	})
}

func TestRetentionKeepsEachMomentOfItsPeriod(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		const period = 8 * time.Hour
		dir := t.TempDir()
		j, out, start := open(t, dir), new(bytes.Buffer), time.Now()
		stop := inBackground(t, func(ctx context.Context) error { return j.Retain(ctx, period, zerolog.New(out)) })
		defer stop()
		for range 20 {
			grow(t, j, 2)
			time.Sleep(time.Hour)
			synctest.Wait()
			first, err := j.First()
			ok(t, err)
			if age := time.Since(first.Time); age < min(period, time.Since(start)) || age > period*5/4+time.Hour {
				t.Fatalf("after %s the log reaches back %s", time.Since(start), age)
			}
		}
		stop()
		if n := strings.Count(out.String(), "log compacted"); n < 3 || n > 6 {
			t.Errorf("%d compactions in twenty hours:\n%s", n, out)
		}
		if _, _, err := State(j.Reader, 1); !errors.Is(err, store.ErrCompacted) {
			t.Errorf("the first moment gives %v, want %v", err, store.ErrCompacted)
		}
		ok(t, j.Close())
		checkSound(t, open(t, dir))
	})
}
