package web

import (
	"net/http"
	"testing"
	"time"

	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/sandbox/diary"
	"github.com/edgesync/edgesync/store"
)

var viewsOfTime = []string{"", "routes", "routes.csv", "changes", "why?url=shop.example/cart"}

func TestViewsOfAnEmptyLog(t *testing.T) {
	t.Parallel()
	empty, err := store.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer empty.Close()
	s := &site{Diary: &diary.Diary{Store: empty}, t: t}
	s.Handler = s.newHandler()
	for _, view := range viewsOfTime {
		s.expect(view, http.StatusOK)
	}
}

func TestViewsOutlastACompaction(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for _, view := range viewsOfTime {
		s.expect(view, http.StatusOK)
	}
	// The first kept record settles a write whose intent goes.
	cut, err := journal.Cut(t.Context(), s.Reader, s.writes[1])
	if err == nil {
		_, err = s.Compact(t.Context(), cut)
	}
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		for _, view := range append(viewsOfTime, "pool?pool=web", "changes?pool=web&seq="+sequence(s.writes[1])) {
			s.expect(view, http.StatusOK)
		}
		s.Handler = s.newHandler()
	}
	s.expect("changes?from="+sequence(s.writes[0]), http.StatusBadRequest, "before the first kept record")
}

func TestARelativeMomentIsRedirectedBelowAnyPrefix(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for url, want := range map[string]string{
		"routes?at=now&filter=x":                    "?filter=x",
		"routes?at=" + s.Pin("web").Revision:        "?at=" + sequence(s.writes[2]+1),
		"routes?at=" + sequence(s.writes[0]):        "",
		"changes?slider-from=2000&slider-to=1000.5": address("", "from", fixedTime(time.Unix(1, 0)), "to", fixedTime(time.Unix(2, 0))),
	} {
		if got := s.get(url).Header().Get("Location"); got != want {
			t.Errorf("%s leads to %q, want %q", url, got, want)
		}
	}
	s.expect("routes?at=9999+weeks+ago", http.StatusBadRequest, "before the first kept record")
	s.expect("routes?zoom=7", http.StatusBadRequest, "it must be 5m")
}
