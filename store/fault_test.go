package store

import (
	"errors"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgesync/edgesync/events"
)

func TestFailedAppendMovesNoCursorAndIsAFaultUntilAProbePasses(t *testing.T) {
	s := openIn(t, t.TempDir())
	must(s.Append(events.Cursors{events.KindIngress: "1"}, note("first")))(t)
	_, err := s.Append(nil, events.Event{})
	wantError(t, err, nil)
	ok(t, s.Fault()) // a bad event is not the disk's fault

	s.db.MaxSize = 2 * growth
	_, err = s.Append(events.Cursors{events.KindIngress: "2"}, notes(40, 100<<10)...)
	wantError(t, err, nil)
	if cursors, head := must(s.Cursors())(t), must(s.Head())(t); cursors[events.KindIngress] != "1" || head.Seq != 1 || s.FailedAppends() != 1 {
		t.Errorf("the cursors are %v, the head is %d, and %d appends have failed", cursors, head.Seq, s.FailedAppends())
	}
	must(s.Append(nil, note("a small one still fits")))(t)
	wantError(t, s.Fault(), err)

	s.db.MaxSize = 0
	ok(t, s.TryWrite())
	ok(t, s.Fault())
	if left := must(filepath.Glob(filepath.Join(dirOf(s), scratchPattern)))(t); len(left) > 0 {
		t.Errorf("the probe has left %q", left)
	}
}

func TestWriteThatHangsIsAFault(t *testing.T) {
	s := openIn(t, t.TempDir())
	s.writingSince.Store(new(time.Now().Add(-2 * stuckAfter)))
	wantError(t, s.Fault(), nil, "has not ended")
}

func TestAppendThatFailedAndShowsIsNoDamage(t *testing.T) {
	dir := t.TempDir()
	s := openIn(t, dir)
	must(s.Append(nil, note("first"), note("second")))(t)
	cut := cutBefore(t, s.Reader, 2)

	// bbolt has written its meta page by the last fsync, so that commit shows.
	records := must(s.makeRecords([]events.Event{note("third")}))(t)
	ok(t, s.db.Update(func(tx *bolt.Tx) error {
		_, err := putRecords(tx, s.head, records)
		return err
	}))
	_, err := s.Compact(t.Context(), cut)
	wantError(t, err, ErrDamaged) // while no failure accounts for it
	s.faults.note(syscall.EIO, records)

	_, compacting := s.Compact(t.Context(), cut)
	_, appending := s.Append(nil, note("refused"))
	for _, err := range []error{compacting, appending, s.Fault()} {
		if !errors.Is(err, ErrInDoubt) || errors.Is(err, ErrDamaged) {
			t.Errorf("got %v, want %v", err, ErrInDoubt)
		}
	}

	ok(t, s.Close())
	s = openIn(t, dir)
	must(s.Append(nil, note("fourth")))(t)
	if head := must(verify(s.Reader))(t); head.Seq != 4 {
		t.Errorf("after a restart the log ends at %d, want 4", head.Seq)
	}
}
