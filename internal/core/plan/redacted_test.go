package plan_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/core/redact"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func checkedAt(o scene.Object, path string) scene.Object {
	return o.Annotate("edgesync.dcos.io/health-check-path", path)
}

// backOut writes the trial that gives an owner the entries that it had in a
// version which is read from the log.
func backOut(t *testing.T, s *scene.Scene, owner events.Ref, to *edgelbclient.Pool) {
	t.Helper()
	base, err := redact.Pool(to)
	if err != nil {
		t.Fatal(err)
	}
	trial := plan.Trial{Back: map[events.Ref]bool{owner: true}, Base: base}
	doc, err := plan.Try(s.State.Desired("web"), s.Pool("web"), nil, trial).Next.MarshalJSON()
	if err != nil {
		t.Fatal(err)
	}
	s.Put(string(doc))
}

func TestEarlierEntriesComeBackWithoutAMarker(t *testing.T) {
	const path = "/health?token=abc&deep=1"
	before, after := scene.Ingress("shop", "h.test /old a"), scene.Ingress("shop", "h.test /new b")
	for name, c := range map[string]struct {
		before, after scene.Object
		// line is added by hand to the earlier version's backend.
		line string
		// check is that backend's health check afterwards.
		check string
		// lost says that the entries cannot come back, and warns that a rollback
		// says what it leaves out.
		lost, warns bool
	}{
		"the object still has the value": {before: checkedAt(before, path), after: checkedAt(after, path), check: "GET " + path},
		"a health check's value is gone": {before: checkedAt(before, path), after: checkedAt(after, "/health?token=def"), warns: true},
		"a line's value is gone":         {before: before, after: after, line: "http-request deny unless { query token=abc }", lost: true, warns: true},
	} {
		for _, how := range []string{"back-out", "rollback"} {
			t.Run(how+" when "+name, func(t *testing.T) {
				s := newStage(t)
				// Another owner's value is never borrowed, even if it is the same.
				s.sync(c.before, checkedAt(scene.Ingress("other", "o.test / c"), path))
				old := s.Pool("web")
				if c.line != "" {
					at := slices.IndexFunc(old.HAProxy.Backends, func(b edgelbclient.Backend) bool { return b.Name == "c:ns:shop:a:80" })
					old.HAProxy.Backends[at].MiscStrs = []string{c.line}
				}
				s.sync(c.after)

				if how == "back-out" {
					backOut(t, s.Scene, before.Ref, old)
				} else {
					rollBack(t, s.Scene, old)
					warns := slices.ContainsFunc(s.State.Findings("web"), func(p events.Problem) bool {
						return strings.Contains(p.Message, "Ingress/ns/shop") && strings.Contains(p.Message, "credential")
					})
					if warns != c.warns {
						t.Errorf("the problems are %v", s.State.Findings("web"))
					}
				}
				if text := s.Text("web"); strings.Contains(text, redact.Marker) {
					t.Fatalf("Edge-LB has a marker: %s", text)
				}
				s.wantRoutes(80, "o.test/", "other:c")
				switch {
				case c.lost && how == "back-out":
					s.wantRoutes(80, "h.test/old", "", "h.test/new", "")
				case c.lost:
					s.wantRoutes(80, "h.test/old", "", "h.test/new", "shop:b")
				default:
					s.wantRoutes(80, "h.test/old", "shop:a", "h.test/new", "")
					var check string
					if custom := s.Backend("c:ns:shop:a:80").CustomCheck; custom != nil {
						check = custom.HTTPChkMiscStr
					}
					if check != c.check {
						t.Errorf("the health check is %q, want %q", check, c.check)
					}
				}
			})
		}
	}
}

func TestRollbackTakesAValueThatOnlyEdgeLBHas(t *testing.T) {
	s := newStage(t)
	shop := scene.Ingress("shop", "h.test / a")
	s.sync(shop)
	s.sync(shop.Paused())
	s.Edit(func(p *edgelbclient.Pool) {
		p.HAProxy.Backends[0].MiscStrs = []string{`http-request set-header Authorization "Bearer s3cret"`}
	})
	old := s.Pool("web")
	s.sync(scene.Ingress("late", "l.test / b"))

	rollBack(t, s.Scene, old)
	if entries := s.State.Pin("web").Pin.Entries; strings.Contains(entries, "s3cret") {
		t.Errorf("the pin has the credential: %s", entries)
	}
	if !s.Pool("web").Equal(old) {
		t.Errorf("the pool is %s, want the pinned revision", s.Text("web"))
	}
}
