package store

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/migrations"
)

func flip(t *testing.T, tx *bolt.Tx, bucket string, key []byte, at int) {
	t.Helper()
	value := bytes.Clone(tx.Bucket([]byte(bucket)).Get(key))
	value[at] ^= 1
	ok(t, tx.Bucket([]byte(bucket)).Put(key, value))
}

func wantBad(t *testing.T, err error, seq events.Seq, what string) {
	t.Helper()
	if damage := new(DamageError); !errors.As(err, &damage) || damage.Seq != seq {
		t.Fatalf("%s: got %v, want damage at %d", what, err, seq)
	}
}

func TestVerifyFindsOneChangedByteInAnyRecord(t *testing.T) {
	t.Parallel()
	s := openIn(t, t.TempDir())
	newWriter(3).write(t, s, 5)
	data := fileOf(t, s)
	path := filepath.Join(folderWith(t, data), fileName)
	file := must(os.OpenFile(path, os.O_WRONLY, 0))(t)
	defer file.Close()
	for _, r := range collect(t, s.Records(1, 5)) {
		stored := slices.Concat(seqKey(r.Seq), r.Hash[:], r.JSON)
		start := bytes.Index(data, stored)
		for at := start; at < start+len(stored); at++ {
			must(file.WriteAt([]byte{data[at] ^ 0x20}, int64(at)))(t)
			if err := verifyFile(path); at < start+8 {
				wantError(t, err, ErrDamaged) // a key can upset the whole page
			} else {
				wantBad(t, err, r.Seq, fmt.Sprint("byte ", at-start))
			}
			must(file.WriteAt(data[at:at+1], int64(at)))(t)
		}
	}
	ok(t, verifyFile(path))
}

func TestVerifyNamesTheFirstBadSequence(t *testing.T) {
	t.Parallel()
	s := openIn(t, t.TempDir())
	newWriter(4).write(t, s, 699)
	s.now = func() time.Time { return time.Unix(0, 0) }
	must(s.Append(nil, note("the clock steps back")))(t)
	must(s.Compact(t.Context(), cutBefore(t, s.Reader, 100)))(t)
	data := fileOf(t, s)
	version := collect(t, s.Versions("web", 300, 400))[0].Seq
	carried := keySeq(must(s.query(query{Bucket: carriedBucket}))(t)[0].Key)

	remove := func(bucket string, keys ...[]byte) func(*bolt.Tx) error {
		return func(tx *bolt.Tx) (err error) {
			for _, key := range keys {
				err = errors.Join(err, tx.Bucket([]byte(bucket)).Delete(key))
			}
			return err
		}
	}
	put := func(bucket string, key, value []byte) func(*bolt.Tx) error {
		return func(tx *bolt.Tx) error { return tx.Bucket([]byte(bucket)).Put(key, value) }
	}
	change := func(bucket string, key []byte, at int) func(*bolt.Tx) error {
		return func(tx *bolt.Tx) error { flip(t, tx, bucket, key, at); return nil }
	}
	for name, c := range map[string]struct {
		change func(*bolt.Tx) error
		bad    events.Seq
	}{
		"the first record is removed": {remove(logBucket, seqKey(100)), 100},
		"a record is removed":         {remove(logBucket, seqKey(500)), 500},
		"the last records are gone":   {remove(logBucket, seqKey(699), seqKey(700)), 699},
		"two records change places": {func(tx *bolt.Tx) error {
			log := tx.Bucket([]byte(logBucket))
			a, b := bytes.Clone(log.Get(seqKey(200))), bytes.Clone(log.Get(seqKey(201)))
			return errors.Join(log.Put(seqKey(200), b), log.Put(seqKey(201), a))
		}, 200},
		"the last record is hashed anew": {func(tx *bolt.Tx) error {
			log := tx.Bucket([]byte(logBucket))
			text := bytes.Replace(log.Get(seqKey(700))[32:], []byte("back"), []byte("on"), 1)
			hash := Hash(log.Get(seqKey(699))).next(text)
			return log.Put(seqKey(700), append(hash[:], text...))
		}, 700},
		"a record hides a carried one": {func(tx *bolt.Tx) error {
			return tx.Bucket([]byte(logBucket)).Put(seqKey(carried), bytes.Clone(tx.Bucket([]byte(carriedBucket)).Get(seqKey(carried))))
		}, carried},
		"a record comes before the first": {put(logBucket, seqKey(0), []byte("made up")), 0},
		"an index entry is removed":       {remove(poolBucket, poolKey("web", version)), version},
		"an index entry is wrong":         {change(poolBucket, poolKey("web", version), 0), version},
		"an index entry is made up":       {put(poolBucket, poolKey("other", 300), []byte{1}), 0},
		"a clock step is forgotten":       {remove(clockBucket, seqKey(700)), 700},
		"a clock step is made up":         {put(clockBucket, seqKey(9000), []byte{}), 0},
		"the checkpoint is changed":       {change(metaBucket, []byte(checkpointKey), 20), 0},
		"the checkpoint is removed":       {remove(metaBucket, []byte(checkpointKey)), 0},
		"its fold is changed":             {change(checkpointBucket, []byte(foldKey), 0), 0},
		"a record that it carries, too":   {change(carriedBucket, seqKey(carried), 0), 0},
	} {
		dir := folderWith(t, data)
		edit(t, dir, c.change)
		wantBad(t, verifyFile(dir), c.bad, name)
	}
}

func TestVerifyChecksPoolDocuments(t *testing.T) {
	t.Parallel()
	for name, doc := range map[string]*events.Document{
		"wrong digest": {Digest: "0", Pieces: []events.Piece{{Text: "{}"}}},
		"wrong base":   events.Difference(7, "{}", "{}"),
		"outside base": {Base: 1, Pieces: []events.Piece{{At: 1, Len: 2}}},
	} {
		s := openIn(t, t.TempDir())
		for _, d := range []*events.Document{events.Whole("{}"), doc} {
			must(s.Append(nil, events.Event{Type: events.PoolObserved, Pool: "web", Live: &events.Version{Document: d}}))(t)
		}
		_, err := verify(s.Reader)
		wantBad(t, err, 2, name)
	}
}

func TestDaemonRefusesALogThatHasLostItsEnd(t *testing.T) {
	t.Parallel()
	s := openIn(t, t.TempDir())
	must(s.Append(nil, notes(3, 1)...))(t)
	ok(t, s.Close())
	edit(t, dirOf(s), func(tx *bolt.Tx) error { return tx.Bucket([]byte(logBucket)).Delete(seqKey(3)) })
	_, err := Open(dirOf(s))
	wantBad(t, err, 3, "open")
}

func TestVerifyPassesWhileTheLogGrows(t *testing.T) {
	t.Parallel()
	s, w := openIn(t, t.TempDir()), newWriter(5)
	serve(t, s)
	r := must(OpenReader(dirOf(s)))(t)
	var appending sync.WaitGroup
	defer appending.Wait()
	for range 10 {
		appending.Wait()
		appending.Go(func() {
			for range 30 {
				if _, err := s.Append(nil, w.next()); err != nil {
					t.Error(err)
				}
			}
		})
		must(verify(r))(t)
	}
}

// TestNoDamageMakesItPanic also requires that whatever passes Verify still has
// the same records.
func TestNoDamageMakesItPanic(t *testing.T) {
	t.Parallel()
	s := openIn(t, t.TempDir())
	newWriter(6).write(t, s, 120)
	ok(t, s.PutSnapshots(Projection{Seq: 100, Projector: 1, Data: make([]byte, 9000)}))
	must(s.Compact(t.Context(), cutBefore(t, s.Reader, 20)))(t)
	sound, head := fileOf(t, s), must(s.Head())(t)
	size := os.Getpagesize()
	dir, found := t.TempDir(), 0

	const rounds = 600
	for seed := range uint64(rounds) {
		random, data := rand.New(rand.NewPCG(seed, 0)), bytes.Clone(sound)
		page := func() []byte { return data[random.IntN(len(data)/size)*size:][:size] }
		switch p := page(); seed % 8 {
		case 0:
			data = data[:random.IntN(len(data))]
		case 1:
			clear(p[random.IntN(64):])
		case 2:
			copy(p[8*random.IntN(2):], page()[8:])
		case 3: // a branch that leads back to itself
			native.PutUint16(p[8:], branchPage)
			copy(p[pageHeader+8:], p[:8])
		case 4:
			p[8+random.IntN(8)] = 0xff
		case 5:
			for range 20 {
				data[random.IntN(len(data))] = byte(random.Uint32())
			}
		default:
			p[random.IntN(128)] ^= 1 << random.IntN(8)
		}
		ok(t, os.WriteFile(filepath.Join(dir, fileName), data, 0o600))

		expected := func(err error) bool {
			if err != nil && !errors.Is(err, ErrDamaged) && !errors.Is(err, migrations.ErrForeign) && !errors.Is(err, migrations.ErrNewer) {
				t.Fatalf("seed %d: %v is not told as damage", seed, err)
			}
			return err == nil
		}
		r, err := OpenReader(dir)
		if expected(err) {
			var got Head
			if got, err = verify(r); expected(err) && got != head {
				t.Fatalf("seed %d: the store passes with head %v, want %v", seed, got, head)
			}
			_, failed := r.Live("web", theEnd)
			expected(failed)
			_, _, failed = r.SeqAt(head.Time)
			expected(failed)
			_, failed = r.Desired()
			expected(failed)
		}
		if err != nil {
			found++
		}
		if s, err := Open(dir); expected(err) {
			s.db.NoSync, s.db.NoGrowSync = true, true
			_, err = s.Append(events.Cursors{events.KindService: "1"}, events.Event{Type: events.PoolObserved, Pool: "db", Live: new(events.Version)})
			expected(err)
			expected(s.PutSnapshots(Projection{Seq: 110, Projector: 1, Data: []byte("x")}))
			ok(t, s.Close())
		}
	}
	if found < rounds/2 {
		t.Errorf("only %d of %d files were found damaged", found, rounds)
	}
}
