package history

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/diff"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func (s shop) history(q Query) (text string) {
	s.t.Helper()
	revisions, err := Revisions(s.t.Context(), s.Reader, q)
	must(s.t, err)
	for _, r := range revisions {
		text += fmt.Sprintln(r.Action, r.Outcome, r.Causes, r.Remarks())
	}
	return text
}

func TestHistoryTellsEachStepAndOutlivesThePool(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.Apply(front)
	s.Sync()
	s.Apply(scene.Ingress("front", "shop.example /cart b"))
	s.Intend("web")(events.Outcome{Result: events.Refused, Error: "no thanks"})
	s.Apply(front)
	edit := s.Edit("web", func(p *edgelbclient.Pool) { p.HAProxy.Backends[0].Balance = "first" })
	s.Sync()
	s.Delete(front)
	settle := s.Intend("web")
	holds(t, s.history(Query{Pool: "web", Limit: 1}), "delete open", "may or may not")
	settle(events.Outcome{Result: events.Applied})

	lines := strings.Split(strings.TrimSpace(s.history(Query{Pool: "web"})), "\n")
	want := [][]string{
		{"create applied", "Ingress/ns/front added at"},
		{"update refused", "Ingress/ns/front changed", "no thanks"},
		{"update observed", "updated by someone else", "(Edge-LB does not tell when)"},
		{"update applied", fmt.Sprint("undoes the change observed at sequence ", edit)},
		{"delete applied", "Ingress/ns/front deleted", "not acknowledged"},
	}
	if len(lines) != len(want) {
		t.Fatalf("the history is %q", lines)
	}
	revisions, err := Revisions(t.Context(), s.Reader, Query{Pool: "web"})
	must(t, err)
	for i, r := range revisions {
		holds(t, lines[i], want[i]...)
		if alone := s.history(Query{Pool: "web", Until: r.Seq, Limit: 1}); alone != lines[i]+"\n" {
			t.Errorf("on its own, %q is %q", lines[i], alone)
		}
	}
	if revisions[0].ID != revisions[3].ID || revisions[0].ID == revisions[1].ID {
		t.Errorf("the revisions do not follow the content: %+v", revisions)
	}
	before, after, err := revisions[1].Step(s.Reader, "web")
	must(t, err)
	holds(t, fmt.Sprint(diff.Pools(before, after)), "c:ns:front:a:80 c:ns:front:b:80")
}

func TestFiltersFollowCausesAndOutcomes(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	from := s.Apply(front)
	s.Apply(scene.Ingress("far", "far.example / c").Config("name: far"))
	s.Sync()
	s.Apply(scene.NodePort("a", 30008))
	s.Apply(scene.NodePort("a", 30009), scene.NodePort("b", 30007))
	s.Sync()
	s.Delete(front)
	to := s.Sync()

	const write = " write.intended write.settled"
	for filter, want := range map[Filter]string{
		{Pool: "web"}:                        "front" + write + " a a" + write + " front" + write,
		{Pool: "far"}:                        "far" + write,
		{Object: front.Ref}:                  "front" + write + write + " front" + write,
		{Object: scene.NodePort("a", 0).Ref}: "a a" + write,
		{Object: front.Ref, Pool: "far"}:     "",
	} {
		var got []string
		follower := filter.Follow(s.Reader)
		for seq := from; seq <= to; seq++ { // as someone who follows the log gets them
			for record, err := range follower.Records(t.Context(), seq, seq) {
				must(t, err)
				if record.Object != nil {
					got = append(got, record.Object.Name)
				} else if record.Findings == nil {
					got = append(got, string(record.Type))
				}
			}
		}
		if !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%+v (-want +got):\n%s", filter, cmp.Diff(strings.Fields(want), got))
		}
	}
}
