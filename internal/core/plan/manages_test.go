package plan_test

import (
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/plan"
)

func TestWhoseARuleOnAHandMadeFrontendIs(t *testing.T) {
	names, ref := model.NamesOf("dev"), events.Ref{Kind: events.KindIngress, Namespace: "shop", Name: "store"}
	frontend := &edgelbclient.Frontend{Name: "public", Protocol: edgelbclient.HTTP, BindPort: new(80)}
	ours, handMade := edgelbclient.Rule{HostEq: "a.test", PathReg: "^/"}, edgelbclient.Rule{PathBeg: "/old"}
	for name, c := range map[string]struct {
		used []int
		rule edgelbclient.Rule
		want bool
	}{
		"on a port that the owner uses":         {[]int{80}, handMade, true},
		"on a port that it never used":          {[]int{81}, ours, false},
		"an orphan's, of our shape":             {nil, ours, true},
		"an operator's, to an orphan's backend": {nil, handMade, false},
	} {
		if got := plan.Manages(names, frontend, &c.rule, &model.Owner{Ref: ref, UsedPorts: c.used}); got != c.want {
			t.Errorf("%s: managed is %t", name, got)
		}
	}
}
