package store

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/events"
)

func TestCompactionKeepsEveryAnswerFromTheCheckpointOn(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		s, w := openIn(t, t.TempDir()), newWriter(seed)
		ok(t, s.Bind(Cluster{Name: "c"}))
		for first := events.Seq(1); first < 80; {
			w.write(t, s, 40)
			head, cursors := must(s.Head())(t), must(s.Cursors())(t)
			desired := Desired{Seq: head.Seq, Projector: 1, Pools: map[string][]byte{"web": []byte("desired")}}
			ok(t, s.PutDesired(desired))
			before := first + 1 + events.Seq(w.IntN(int(head.Seq-first)))
			ok(t, s.PutSnapshots(Projection{Seq: before - 1, Projector: 1, Data: []byte("goes")}, Projection{Seq: before, Projector: 1, Data: []byte("stays")}))

			cut := cutBefore(t, s.Reader, before)
			if got := must(s.Compact(t.Context(), cut))(t); got.Removed != int64(before-first) || got.First != before {
				t.Fatalf("seed %d: %+v, want the records from %d to %d removed", seed, got, first, before-1)
			}
			first = before
			w.check(t, s.Reader, first-1)
			checkpoint, fold, err := s.Checkpoint()
			ok(t, err)
			got := []any{must(verify(s.Reader))(t), must(s.First())(t).Seq, checkpoint.Head, fold, must(s.Cursors())(t), must(s.Desired())(t), collect(t, s.Snapshots(1, first))}
			want := []any{head, first, cut.Last, cut.Fold, cursors, desired, []Projection{{Seq: before, Projector: 1, Data: []byte("stays")}}}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Fatalf("seed %d (-want +got):\n%s", seed, diff)
			}
			ok(t, s.Holds(cut.Last))
			wantError(t, s.Bind(Cluster{Name: "other"}), ErrOtherCluster)

			// What is gone is refused, and never answered wrongly.
			for _, err := range s.Records(first-1, head.Seq) {
				wantError(t, err, ErrCompacted, fmt.Sprint("kept is ", first))
			}
			for seq := range first - 1 {
				if v, err := s.Live("web", seq); !errors.Is(err, ErrCompacted) && (err != nil || v.Text != w.live[seq]["web"]) {
					t.Fatalf("seed %d: at %d the pool is %q (%v), want %q", seed, seq, v.Text, err, w.live[seq]["web"])
				}
			}
		}
	}
}

func TestCompactionKeepsTheVersionsThatItIsAskedTo(t *testing.T) {
	t.Parallel()
	s, w := openIn(t, t.TempDir()), newWriter(7)
	w.write(t, s, 300)
	old := must(s.Live("web", 50))(t)
	for _, before := range []events.Seq{200, 250} {
		cut := cutBefore(t, s.Reader, before)
		cut.Versions = []events.Seq{old.Event.Seq}
		must(s.Compact(t.Context(), cut))(t)
		if diff := cmp.Diff(old, must(s.Live("web", old.Event.Seq))(t)); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
		must(verify(s.Reader))(t)
	}
}

func TestCompactionGivesTheDiskBack(t *testing.T) {
	t.Parallel()
	s := openIn(t, t.TempDir())
	must(s.Append(nil, notes(800, 8000)...))(t)
	cut := cutBefore(t, s.Reader, 790)
	preview := must(s.PreviewCompaction(t.Context(), 790))(t)
	ok(t, s.Close())

	done := must(CompactDir(t.Context(), dirOf(s), cut))(t)
	size := must(os.Stat(s.path))(t).Size()
	if done.SizeAfter != size || size > done.SizeBefore/10 || preview.Removed != done.Removed || preview.SizeAfter > 2*size || preview.SizeAfter < size/2 {
		t.Errorf("the preview was %+v, the result is %+v, and the file has %d bytes", preview, done, size)
	}
	if again := must(CompactDir(t.Context(), dirOf(s), cut))(t); again.Removed != 0 || !slices.Equal(namesIn(t, dirOf(s)), []string{fileName}) {
		t.Errorf("a second time gives %+v and leaves %q", again, namesIn(t, dirOf(s)))
	}
}

func TestRefusedCompactionChangesNothing(t *testing.T) {
	t.Parallel()
	s, w := openIn(t, t.TempDir()), newWriter(8)
	w.write(t, s, 30)
	good := cutBefore(t, s.Reader, 10)
	ended, cancel := context.WithCancel(t.Context())
	cancel()

	_, err := s.Compact(ended, good)
	wantError(t, err, context.Canceled)
	_, err = s.Compact(t.Context(), cutBefore(t, s.Reader, 31))
	wantError(t, err, nil, "last record always stays")
	_, err = s.Compact(t.Context(), Cut{Last: Head{Seq: 9}, Fold: good.Fold})
	wantError(t, err, ErrReplaced)
	s.measureDisk = func(string) (disk, error) { return disk{free: 1 << 20, total: 1 << 30}, nil }
	_, err = s.Compact(t.Context(), good)
	wantError(t, err, syscall.ENOSPC, "1 MiB free")
	s.measureDisk = measureDisk

	w.write(t, s, 1)
	w.check(t, s.Reader, 1)
	if names := namesIn(t, dirOf(s)); !slices.Equal(names, []string{fileName}) {
		t.Errorf("the folder has %q", names)
	}
}

func TestCompactionBesideAppendsAndReadersLosesNothing(t *testing.T) {
	t.Parallel()
	s, w := openIn(t, t.TempDir()), newWriter(9)
	w.write(t, s, 100)
	serve(t, s)
	r := must(OpenReader(dirOf(s)))(t)
	ctx, stop := context.WithCancel(t.Context())
	var busy sync.WaitGroup
	repeat := func(step func() error) {
		busy.Go(func() {
			for ctx.Err() == nil {
				if err := step(); err != nil && ctx.Err() == nil {
					t.Error(err)
					return
				}
			}
		})
	}
	repeat(func() error { _, err := s.Append(nil, w.next()); return err })
	repeat(func() error { _, err := r.Live("web", theEnd); return err })
	repeat(func() error { _, err := r.BackupTo(ctx, io.Discard); return err })
	for before := events.Seq(10); before <= 100; before += 15 {
		if _, err := CompactDir(t.Context(), dirOf(s), cutBefore(t, r, before)); err != nil {
			t.Error(err)
		}
	}
	stop()
	busy.Wait()

	if head := must(verify(r))(t); int(head.Seq) != len(w.live)-1 || must(r.First())(t).Seq != 100 {
		t.Errorf("the log ends at %d after %d appends", head.Seq, len(w.live)-1)
	}
	w.check(t, s.Reader, events.Seq(max(100, len(w.live)-50)))
	_, err := Open(dirOf(s))
	wantError(t, err, ErrInUse) // the new file is locked too
}

const victimDir = "STORE_TEST_VICTIM_DIR"

func TestMain(m *testing.M) {
	if dir := os.Getenv(victimDir); dir != "" {
		fmt.Fprintln(os.Stderr, appendAndCompact(dir))
		os.Exit(1)
	}
	m.Run()
}

// appendAndCompact prints each sequence once it is durable, until it is killed.
func appendAndCompact(dir string) error {
	s, err := Open(dir)
	if err != nil {
		return err
	}
	failed := make(chan error)
	go func() {
		for {
			head, err := s.Head()
			var last Record
			if err == nil && head.Seq > 4 {
				if last, err = s.Record(head.Seq - 4); err == nil {
					_, err = s.Compact(context.Background(), Cut{Last: last.head(), Fold: []byte("fold")})
				}
			}
			if err != nil && !errors.Is(err, ErrCompacted) {
				failed <- err
			}
		}
	}()
	go func() {
		for {
			seq, err := s.Append(events.Cursors{events.KindIngress: fmt.Sprint(s.head.Seq + 2)}, notes(2, 100)...)
			if err != nil {
				failed <- err
			}
			fmt.Println(seq)
		}
	}()
	return <-failed
}

func TestKillDuringCompactionLosesNoAppend(t *testing.T) {
	t.Parallel()
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 0))
	var first events.Seq
	for round := 0; round < 25 || first <= 1; round++ {
		victim := exec.Command(os.Args[0])
		victim.Env, victim.Stderr = append(os.Environ(), victimDir+"="+dir), os.Stderr
		lines := bufio.NewScanner(must(victim.StdoutPipe())(t))
		ok(t, victim.Start())
		var durable int
		for left := 1 + random.IntN(30+round); lines.Scan(); left-- {
			durable = must(strconv.Atoi(lines.Text()))(t)
			if left == 1 {
				time.AfterFunc(time.Duration(random.IntN(2000))*time.Microsecond, func() { _ = victim.Process.Kill() })
			}
		}
		_ = victim.Wait()
		if victim.ProcessState.Exited() {
			t.Fatalf("round %d: the writer ended by itself", round)
		}

		s := openIn(t, dir)
		head, cursor := must(verify(s.Reader))(t), must(s.Cursors())(t)[events.KindIngress]
		if int(head.Seq) < durable || cursor != fmt.Sprint(head.Seq) || !slices.Equal(namesIn(t, dir), []string{fileName}) {
			t.Fatalf("round %d: %d was durable; the log ends at %d with cursor %s, beside %q", round, durable, head.Seq, cursor, namesIn(t, dir))
		}
		first = must(s.First())(t).Seq
		ok(t, s.Close())
	}
}
