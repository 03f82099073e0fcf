package status

import (
	"testing"

	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/sandbox/diary"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

// shop is a log with the Services a, b and c, on node ports 30001 to 30003.
type shop struct {
	*diary.Diary
	t *testing.T
}

func newShop(t *testing.T) shop {
	s := shop{diary.New(t, t.TempDir()), t}
	s.Apply(scene.NodePort("a", 30001), scene.NodePort("b", 30002), scene.NodePort("c", 30003))
	return s
}

func (s shop) now() *moment.Moment {
	s.t.Helper()
	m, err := moment.Now(s.Reader)
	must(s.t, err)
	return m
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
