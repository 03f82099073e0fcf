package store

import (
	"path/filepath"
	"testing"
	"time"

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
	ok(t, s.Probe())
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
