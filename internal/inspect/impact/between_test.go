package impact

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func (s shop) since(from *moment.Moment) *Report {
	r, err := Between(s.t.Context(), End{Moment: from}, End{Moment: s.now()}, "")
	must(s.t, err)
	return r
}

func TestEachClassHasTheEventThatChangedItsFate(t *testing.T) {
	s := newShop(t)
	blog := scene.Ingress("blog", "b.test / b")
	s.Apply(scene.Ingress("shop", "a.test / a"), blog, scene.Ingress("docs", "d.test / a"))
	s.Sync()
	from := s.now()

	// One write carries out all of these.
	cart := s.Apply(scene.Ingress("shop", "a.test / a", "a.test /cart b"))
	api := s.Apply(scene.Ingress("shop", "a.test / a", "a.test /cart b", "a.test /api c"))
	deleted := s.Delete(blog)
	added := s.Apply(scene.Ingress("news", "n.test / c"))
	s.Sync()
	// Neither a new node port nor a change that is undone is a cause.
	s.Apply(scene.NodePort("b", 30009), scene.Ingress("docs", "d.test / c"))
	s.Sync()
	s.Apply(scene.Ingress("docs", "d.test / a"))
	s.Sync()

	got := map[string]string{}
	for _, c := range s.since(from).Classes {
		got[c.Example] = fmt.Sprint(c.Changes, c.Since.Cause.Seq)
	}
	want := map[string]string{
		"http://a.test/cart": fmt.Sprint("[rerouted] ", cart),
		"http://a.test/api":  fmt.Sprint("[rerouted] ", api),
		"http://b.test/":     fmt.Sprint("[no-longer-served] ", deleted),
		"http://n.test/":     fmt.Sprint("[newly-served] ", added),
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAHandEditIsSomeoneElsesAndItsMomentUnsure(t *testing.T) {
	s := newShop(t)
	s.Apply(scene.Ingress("shop", "a.test / a"))
	s.Sync()
	from := s.now()
	s.Edit("web", func(p *edgelbclient.Pool) {
		link := &p.HAProxy.Frontends[0].LinkBackend
		link.Map = append(link.Map, edgelbclient.Rule{PathBeg: "/x", Backend: link.Map[0].Backend})
	})
	r := s.since(from)
	if text := spelt(r.Classes...); !strings.Contains(text, "someone else changed the pool") {
		t.Errorf("got:\n%s", text)
	}
	if len(r.Unsure) != 1 || !strings.Contains(r.Unsure[0], "may already have had") {
		t.Errorf("the doubts are %q", r.Unsure)
	}
}

func TestAMomentThatNobodyWatchedIsUnsure(t *testing.T) {
	s := newShop(t)
	s.Apply(scene.Ingress("shop", "a.test / a"))
	s.Sync()
	from := s.now()
	s.Add(events.Event{Type: events.DaemonStarted})
	r := s.since(from)
	if !strings.Contains(strings.Join(r.Unsure, "\n"), "not watched") {
		t.Errorf("the doubts are %q", r.Unsure)
	}
}
