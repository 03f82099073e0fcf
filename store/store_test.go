package store

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	bolt "go.etcd.io/bbolt"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/migrations"
)

func TestConcurrentAppendsLeaveNoGapAndReachTheFollowerInOrder(t *testing.T) {
	t.Parallel()
	s := openIn(t, t.TempDir())
	must(s.Append(nil, notes(3, 1)...))(t)
	var followed []events.Seq
	ok(t, s.Follow(1, func(records []Record) {
		for _, r := range records {
			followed = append(followed, r.Seq)
		}
	}))
	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() {
			for range 20 {
				if _, err := s.Append(nil, notes(2, 1)...); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()

	const total = 3 + 8*20*2
	var stored []events.Seq
	for _, r := range collect(t, s.Records(2, total)) {
		stored = append(stored, r.Seq)
	}
	if head := must(verify(s.Reader))(t); head.Seq != total || len(stored) != total-1 || !slices.Equal(followed, stored) {
		t.Errorf("the log ends at %d and has %v; the follower had %v", head.Seq, stored, followed)
	}
}

func TestGuarantee1EventsAndTheirCursorCommitTogether(t *testing.T) {
	t.Parallel()
	s := openIn(t, t.TempDir())
	must(s.Append(events.Cursors{events.KindService: "1"}, note("kept")))(t)
	tooLong := events.Event{Type: events.PoolObserved, Pool: strings.Repeat("p", bolt.MaxKeySize), Live: new(events.Version)}
	for _, bad := range []events.Event{{Type: events.ObjectAdded}, tooLong} {
		_, err := s.Append(events.Cursors{events.KindService: "2"}, note("lost"), bad)
		wantError(t, err, nil)
	}
	must(s.Append(events.Cursors{events.KindIngress: "3"}))(t)
	ok(t, s.Close())

	s = openIn(t, dirOf(s))
	want := events.Cursors{events.KindService: "1", events.KindIngress: "3"}
	if diff := cmp.Diff(want, must(s.Cursors())(t)); diff != "" {
		t.Errorf("cursors (-want +got):\n%s", diff)
	}
	if seq := must(s.Append(nil, note("next")))(t); seq != 2 {
		t.Errorf("the next event is %d, want 2", seq)
	}
}

func TestBindRefusesAnotherCluster(t *testing.T) {
	t.Parallel()
	s := openIn(t, t.TempDir())
	ok(t, s.Bind(Cluster{Name: "a", UID: "1"}))
	s = openIn(t, folderWith(t, fileOf(t, s)))
	ok(t, s.Bind(Cluster{Name: "a", UID: "1"}))
	wantError(t, s.Bind(Cluster{Name: "a", UID: "2"}), ErrOtherCluster, "UID 1", "UID 2")
	wantError(t, s.Bind(Cluster{Name: "a"}), ErrOtherCluster, "manifests")
}

func TestSecondWriterIsRefused(t *testing.T) {
	t.Parallel()
	s := openIn(t, t.TempDir())
	_, err := Open(dirOf(s))
	wantError(t, err, ErrInUse, s.path)
}

func TestFilesThatAreNotOursAreRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	sound := fileOf(t, openIn(t, t.TempDir()))
	foreign := func(options *bolt.Options) []byte {
		path := filepath.Join(t.TempDir(), "db")
		db := must(bolt.Open(path, 0o600, options))(t)
		ok(t, db.Update(func(tx *bolt.Tx) error {
			_, err := must(tx.CreateBucket([]byte("meta")))(t).CreateBucket([]byte("nested"))
			return err
		}))
		ok(t, db.Close())
		return must(os.ReadFile(path))(t)
	}
	newer := folderWith(t, sound)
	edit(t, newer, func(tx *bolt.Tx) error {
		return tx.Bucket([]byte(metaBucket)).Put([]byte("edgesync-format"), binary.BigEndian.AppendUint32(nil, uint32(migrations.Current()+1)))
	})
	for name, c := range map[string]struct {
		data []byte
		want error
	}{
		"empty":                      {nil, ErrDamaged},
		"text":                       {[]byte(strings.Repeat("not a database\n", 1000)), ErrDamaged},
		"cut short":                  {sound[:len(sound)-1], ErrDamaged},
		"another program's":          {foreign(nil), migrations.ErrForeign},
		"with no list of free pages": {foreign(&bolt.Options{NoFreelistSync: true}), migrations.ErrForeign},
		"of a later release":         {must(os.ReadFile(filepath.Join(newer, fileName)))(t), migrations.ErrNewer},
	} {
		t.Run(name, func(t *testing.T) {
			dir := folderWith(t, c.data)
			_, err := Open(dir)
			wantError(t, err, c.want, dir)
			_, err = OpenReader(dir)
			wantError(t, err, c.want, dir)
			if !slices.Equal(must(os.ReadFile(filepath.Join(dir, fileName)))(t), c.data) {
				t.Error("the file was changed")
			}
		})
	}
	_, err := OpenReader(t.TempDir())
	wantError(t, err, ErrNoStore)
}

func TestReaderAnswersBesideTheDaemonAndWithoutIt(t *testing.T) {
	t.Parallel()
	for name, dir := range map[string]string{"short path": t.TempDir(), "long path": filepath.Join(t.TempDir(), strings.Repeat("long", 40))} {
		t.Run(name, func(t *testing.T) {
			s, w := openIn(t, dir), newWriter(1)
			w.write(t, s, 20)
			stop := serve(t, s)
			r := must(OpenReader(dir))(t)
			w.check(t, r, 15)
			if mode := must(os.Stat(filepath.Join(dir, socketName)))(t).Mode().Perm(); mode != 0o600 || !r.InUse() {
				t.Errorf("the socket has mode %o, and in use is %t", mode, r.InUse())
			}
			beside := must(verify(r))(t)

			stop()
			ok(t, s.Close())
			w.check(t, r, 15)
			if alone := must(verify(r))(t); alone != beside || r.InUse() {
				t.Errorf("the head is %v, was %v, and in use is %t", alone, beside, r.InUse())
			}
			// A reader in mid-walk does not keep a daemon from starting.
			for range r.Records(1, 20) {
				openIn(t, dir)
				break
			}
		})
	}
}

func TestVersionsAreWalkedBothWays(t *testing.T) {
	t.Parallel()
	s, w := openIn(t, t.TempDir()), newWriter(2)
	w.write(t, s, 2600) // more than one batch of the index
	all := collect(t, s.Records(1, 2600))
	for _, span := range [][2]events.Seq{{0, theEnd}, {100, 200}, {7, 7}, {9, 3}, {2590, 5000}} {
		want := slices.DeleteFunc(slices.Clone(all), func(r Record) bool { return r.Pool != "web" || r.Seq < span[0] || r.Seq > span[1] })
		back := collect(t, s.VersionsBackward("web", span[0], span[1]))
		slices.Reverse(back)
		for _, got := range [][]Record{collect(t, s.Versions("web", span[0], span[1])), back} {
			if !slices.EqualFunc(got, want, func(a, b Record) bool { return a.Hash == b.Hash }) {
				t.Errorf("%v has %d versions, want %d", span, len(got), len(want))
			}
		}
	}
}

func TestSeqAtFindsEachPassOfAClockThatStepsBack(t *testing.T) {
	t.Parallel()
	for seed := range uint64(8) {
		random, s := rand.New(rand.NewPCG(seed, 0)), openIn(t, t.TempDir())
		clock := []int64{0} // by sequence
		for now := int64(100); len(clock) <= 40; now += random.Int64N(4) {
			if random.IntN(8) == 0 {
				now -= random.Int64N(20)
			}
			s.now, clock = func() time.Time { return time.Unix(now, 0) }, append(clock, now)
			must(s.Append(nil, note("")))(t)
		}
		for _, first := range []int{1, 15} {
			if first > 1 {
				must(s.Compact(t.Context(), cutBefore(t, s.Reader, events.Seq(first))))(t)
			}
			for at := slices.Min(clock[1:]) - 1; at <= slices.Max(clock)+1; at++ {
				var want []events.Seq
				for seq := first; seq < len(clock); seq++ {
					if clock[seq] <= at && (seq == len(clock)-1 || clock[seq+1] > at) {
						want = append(want, events.Seq(seq))
					}
				}
				seq, got, err := s.SeqAt(time.Unix(at, 0))
				if seq != 0 {
					got = append(got, seq)
				}
				if err != nil || !slices.Equal(got, want) {
					t.Fatalf("seed %d: time %d from %d of %v is at %v (%v), want %v", seed, at, first, clock, got, err, want)
				}
			}
			must(verify(s.Reader))(t)
		}
	}
}

func TestDamagedProjectionsComeBackEmpty(t *testing.T) {
	t.Parallel()
	s := openIn(t, t.TempDir())
	must(s.Append(nil, notes(9, 1)...))(t)
	ok(t, s.PutSnapshots(Projection{Seq: 2, Projector: 1, Data: []byte("two")}, Projection{Seq: 4, Projector: 1, Data: []byte("four")}, Projection{Seq: 6, Projector: 1, Data: []byte("six")}, Projection{Seq: 8, Projector: 1, Data: []byte("8")}))
	ok(t, s.PutSnapshots(Projection{Seq: 8}))
	ok(t, s.PutDesired(Desired{Seq: 5, Projector: 1, Pools: map[string][]byte{"a": []byte("a"), "b": []byte("b"), "c": []byte("c")}}))
	ok(t, s.PutDesired(Desired{Seq: 6, Projector: 1, Pools: map[string][]byte{"c": nil}}))
	ok(t, s.Close())
	edit(t, dirOf(s), func(tx *bolt.Tx) error {
		flip(t, tx, snapshotBucket, seqKey(4), 17)
		flip(t, tx, desiredBucket, []byte("b"), 16)
		return nil
	})

	r := must(OpenReader(dirOf(s)))(t)
	if diff := cmp.Diff([]Projection{{Seq: 6, Projector: 1, Data: []byte("six")}, {Seq: 4}}, collect(t, r.Snapshots(3, 9))); diff != "" {
		t.Errorf("snapshots (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(Desired{Seq: 6, Projector: 1, Pools: map[string][]byte{"a": []byte("a"), "b": nil}}, must(r.Desired())(t)); diff != "" {
		t.Errorf("desired pools (-want +got):\n%s", diff)
	}
}

func TestHoldsNoticesALogThatWasReplacedOrShortened(t *testing.T) {
	t.Parallel()
	s := openIn(t, t.TempDir())
	must(s.Append(nil, notes(3, 1)...))(t)
	early, older := must(s.Head())(t), openIn(t, folderWith(t, fileOf(t, s)))
	must(s.Append(nil, note("one future")))(t)
	late := must(s.Head())(t)

	ok(t, older.Holds(early))
	wantError(t, older.Holds(late), ErrReplaced, "ends at 3")
	must(older.Append(nil, note("another"), note("future")))(t)
	wantError(t, older.Holds(late), ErrReplaced, fmt.Sprint("not ", late.Hash))
}
