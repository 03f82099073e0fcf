package archive

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgesync/edgesync/store"
)

// flaky is a bucket that can be down, or lose its answers.
type flaky struct {
	bucket
	down, mute atomic.Bool
}

func (f *flaky) put(ctx context.Context, name string, data []byte) error {
	if f.down.Load() {
		return errors.New("down")
	}
	err := f.bucket.put(ctx, name, data)
	if f.mute.Load() {
		return errors.New("no answer")
	}
	return err
}

func (f *flaky) list(context.Context, func(string)) error { panic("a shipper must not list") }

func (r *rig) unreliable() *flaky {
	f := &flaky{bucket: r.bucket}
	r.bucket = f
	return f
}

func TestRunShipsInTimeSealsWhenIdleAndCatchesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		archive := r.unreliable()
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { _ = r.Run(ctx) })
		defer running.Wait()
		defer stop()
		after := func(d time.Duration) Series {
			time.Sleep(d)
			synctest.Wait()
			return r.read()[0]
		}

		synctest.Wait()
		for _, reason := range []string{"a", "b", "c"} {
			r.add(reason)
		}
		if s := after(5 * time.Second); s.Segments != 1 || s.Head.Seq != 3 || r.Lag() != 0 {
			t.Errorf("after a burst: %+v, with a lag of %s", s, r.Lag())
		}
		if s := after(time.Hour); s.Segments != 2 || time.Since(s.Sealed) > 10*time.Minute {
			t.Errorf("after an idle hour: %+v", s)
		}

		archive.down.Store(true)
		after(time.Hour)
		if r.Lag() < 5*time.Minute {
			t.Errorf("a head is overdue, and the lag is %s", r.Lag())
		}
		archive.down.Store(false)
		after(5 * time.Second)
		archive.down.Store(true)
		r.add("d")
		after(time.Minute)
		if r.Lag() != time.Minute {
			t.Errorf("a record has waited a minute, and the lag is %s", r.Lag())
		}
		archive.down.Store(false)
		after(5 * time.Second)
		if r.Lag() != 0 {
			t.Errorf("the archive is back, and the lag is %s", r.Lag())
		}
		r.want("a b c d")
	})
}

func TestLongLogIsCutIntoSegments(t *testing.T) {
	r := newRig(t)
	r.add(slices.Repeat([]string{strings.Repeat("x", segmentSize/2)}, 5)...)
	ok(t, r.Ship(t.Context()))
	if s := r.read()[0]; s.Segments != 3 || s.Head.Seq != 5 {
		t.Errorf("got %+v", s)
	}
}

func TestSeriesGoesOnAfterAnUploadThatWasNotRemembered(t *testing.T) {
	for name, next := range map[string]func(*rig){"a crash": (*rig).restart, "a retry": func(*rig) {}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			for _, reason := range []string{"a", "b"} {
				archive := r.unreliable()
				archive.mute.Store(true)
				r.add(reason)
				if r.Ship(t.Context()) == nil {
					t.Fatal("the lost answer gave no error")
				}
				archive.mute.Store(false)
				next(r)
			}
			r.shipEach("c")
			r.want("a b c")
		})
	}
}

// copyOf returns a data folder with the store as it is now.
func (r *rig) copyOf() string {
	dir := r.t.TempDir()
	_, err := r.Store.Backup(r.t.Context(), filepath.Join(dir, "edgesync.db"), false)
	ok(r.t, err)
	return dir
}

func TestDaemonThatCannotGoOnStartsASeriesAndReplacesNothing(t *testing.T) {
	t.Run("a restore", func(t *testing.T) {
		r := newRig(t)
		r.shipEach("a")
		backup, err := os.Open(filepath.Join(r.copyOf(), "edgesync.db"))
		ok(t, err)
		defer backup.Close()
		dir := t.TempDir()
		_, err = store.Restore(t.Context(), dir, backup, false, func(*store.Store) error { return nil })
		ok(t, err)
		r.open(dir)
		r.shipEach("b")
		r.want("a", "a b")
	})
	t.Run("a copy that runs beside its original", func(t *testing.T) {
		r := newRig(t)
		r.shipEach("a")
		twin := &rig{t: t, Config: r.Config}
		twin.open(r.copyOf())
		ok(t, twin.Ship(t.Context()))
		r.shipEach("b")
		twin.shipEach("x")
		r.shipEach("c")
		r.want("a b c", "a x")
	})
	t.Run("a lost store, or a replica of the same name", func(t *testing.T) {
		r := newRig(t)
		r.shipEach("a")
		r.open(t.TempDir())
		r.shipEach("x")
		r.want("a", "x")
	})
	t.Run("a lost key", func(t *testing.T) {
		r := newRig(t)
		r.shipEach("a")
		ok(t, os.Remove(r.KeyFile))
		r.shipEach("b")
		r.restart()
		r.shipEach("c")
		r.want("a b", "a b c")
	})
	t.Run("another archive", func(t *testing.T) {
		r := newRig(t)
		r.shipEach("a")
		r.Location = t.TempDir()
		r.restart()
		r.shipEach("b")
		r.want("a b")
	})
}

func TestCompactionKeepsWhatIsNotShipped(t *testing.T) {
	r := newRig(t)
	r.shipEach("a", "b")
	r.add("c", "d", "e")
	for range 2 { // a compaction keeps the mark
		if err := r.compactBefore(4); err == nil || !strings.Contains(err.Error(), "from 3 on are not in the archive") {
			t.Fatalf("cutting record 3 gives %v", err)
		}
		if first, _ := r.Store.First(); first.Seq == 1 {
			ok(t, r.compactBefore(3))
		}
	}
	r.restart()
	ok(t, r.Ship(t.Context()))
	ok(t, r.compactBefore(5))
	r.want("a b c d e")
}

func TestCompactedLogIsShippedWithItsCheckpoint(t *testing.T) {
	r := newRig(t)
	ok(t, r.Store.Bind(store.Cluster{Name: "dev"}))
	r.add("a", "b", "c")
	ok(t, r.compactBefore(3))
	r.shipEach("d")
	r.want("c d")
	rebuilt := r.read()[0].Log
	want, _, _ := r.Store.Checkpoint()
	if got, _, err := rebuilt.Checkpoint(); err != nil || got != want {
		t.Errorf("the checkpoint is %+v (%v), want %+v", got, err, want)
	}
	if cluster, _ := rebuilt.Cluster(); cluster.Name != "dev" {
		t.Errorf("the cluster is %s", cluster)
	}
}
