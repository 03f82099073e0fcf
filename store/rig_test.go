package store

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/edgesync/edgesync/events"
)

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		ok(t, err)
		return v
	}
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, kind error, parts ...string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) {
		t.Fatalf("got error %v, want %v", err, kind)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %q, want %q in it", err, part)
		}
	}
}

func openIn(t testing.TB, dir string) *Store {
	t.Helper()
	s := must(Open(dir))(t)
	s.db.NoSync = true
	t.Cleanup(func() { ok(t, s.Close()) })
	return s
}

func dirOf(s *Store) string { return filepath.Dir(s.path) }

// serve answers on the socket until the returned function or the test's end.
func serve(t *testing.T, s *Store) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := s.Serve(ctx); err != nil {
			t.Error(err)
		}
	}()
	stop = func() { cancel(); <-done }
	t.Cleanup(stop)
	return stop
}

func note(reason string) events.Event { return events.Event{Type: events.ViewLost, Reason: reason} }

func notes(n, size int) []events.Event {
	batch := make([]events.Event, n)
	for i := range batch {
		batch[i] = note(strings.Repeat("x", size))
	}
	return batch
}

var poolNames = []string{"web", "web-2", "db"}

// writer appends versions of pools as a daemon would, and remembers them.
type writer struct {
	*rand.Rand
	last map[string]document
	open map[string]bool
	// live and latest have each pool's text after each sequence.
	live, latest []map[string]string
}

func newWriter(seed uint64) *writer {
	return &writer{rand.New(rand.NewPCG(seed, 1)), map[string]document{}, map[string]bool{}, []map[string]string{{}}, []map[string]string{{}}}
}

func (w *writer) write(t testing.TB, s *Store, n int) {
	t.Helper()
	var batch []events.Event
	for range n {
		batch = append(batch, w.next())
	}
	must(s.Append(events.Cursors{events.KindIngress: fmt.Sprint(len(w.live) - 1)}, batch...))(t)
}

func (w *writer) next() events.Event {
	seq, pool := events.Seq(len(w.live)), poolNames[w.IntN(len(poolNames))]
	live, latest := maps.Clone(w.live[seq-1]), maps.Clone(w.latest[seq-1])
	w.live, w.latest = append(w.live, live), append(w.latest, latest)
	if w.IntN(3) == 0 {
		return note("idle")
	}

	text := fmt.Sprintf(`{"name":%q,"backends":[{"name":"the same in every version of it"},{"port":%d}]}`, pool, seq)
	var doc *events.Document
	switch last := w.last[pool]; {
	case w.IntN(12) == 0:
		text = ""
	case last.text == "" || w.IntN(8) == 0:
		doc = events.Whole(text)
	default:
		doc = events.Difference(last.seq, last.text, text)
	}
	w.last[pool], latest[pool] = document{seq, text}, text
	w.open[pool] = !w.open[pool] && w.IntN(2) == 0
	if w.open[pool] {
		return events.Event{Type: events.WriteIntended, Pool: pool, Intent: &events.Intent{Document: doc}}
	}
	live[pool] = text
	return events.Event{Type: events.PoolObserved, Pool: pool, Live: &events.Version{Document: doc}}
}

// check requires each pool's right text at each sequence from one on.
func (w *writer) check(t testing.TB, r *Reader, from events.Seq) {
	t.Helper()
	for seq := from; int(seq) < len(w.live); seq++ {
		for _, pool := range poolNames {
			if got := must(r.Live(pool, seq))(t).Text; got != w.live[seq][pool] {
				t.Fatalf("pool %q at %d is live as %q, want %q", pool, seq, got, w.live[seq][pool])
			}
			if got := must(r.Latest(pool, seq))(t).Text; got != w.latest[seq][pool] {
				t.Fatalf("pool %q at %d is last %q, want %q", pool, seq, got, w.latest[seq][pool])
			}
		}
	}
}

func cutBefore(t testing.TB, r *Reader, seq events.Seq) Cut {
	t.Helper()
	last := must(r.Record(seq - 1))(t)
	return Cut{Last: last.head(), Fold: fmt.Appendf(nil, "fold at %d", last.Seq)}
}

func verify(r *Reader) (Head, error) {
	return r.Verify(context.Background(), func(*Record) error { return nil })
}

func verifyFile(path string) error {
	r, err := OpenReader(path)
	if err == nil {
		_, err = verify(r)
	}
	return err
}

// fileOf returns the bytes of a backup.
func fileOf(t testing.TB, s *Store) []byte {
	t.Helper()
	path := filepath.Join(t.TempDir(), "backup")
	must(s.Backup(t.Context(), path, false))(t)
	return must(os.ReadFile(path))(t)
}

// folderWith returns a data folder whose store has these bytes.
func folderWith(t testing.TB, data []byte) string {
	t.Helper()
	dir := t.TempDir()
	ok(t, os.WriteFile(filepath.Join(dir, fileName), data, 0o600))
	return dir
}

// edit changes the file in dir through bbolt, behind the store's back.
func edit(t testing.TB, dir string, change func(*bolt.Tx) error) {
	t.Helper()
	db := must(bolt.Open(filepath.Join(dir, fileName), 0o600, &bolt.Options{NoSync: true}))(t)
	ok(t, errors.Join(db.Update(change), db.Close()))
}

func namesIn(t testing.TB, dir string) (names []string) {
	t.Helper()
	for _, entry := range must(os.ReadDir(dir))(t) {
		names = append(names, entry.Name())
	}
	return names
}

func collect[T any](t testing.TB, all iter.Seq2[T, error]) (list []T) {
	t.Helper()
	for v, err := range all {
		ok(t, err)
		list = append(list, v)
	}
	return list
}

const theEnd = events.Seq(math.MaxUint64)

type document struct {
	seq  events.Seq
	text string
}
