package pools

import (
	"strings"
	"testing"

	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestRemovalsDoNotWaitForTheRangesOfAnInvalidObject(t *testing.T) {
	s := newPacedScene(t)
	s.Apply(scene.Ingress("site", "site.test / a").Annotate(annotation.SourceRangesKey, "10.9.0.0/16").Annotate(annotation.PathsKey, "prefx"))
	s.Delete(scene.Balancer("db", 7000, 30003))
	in := Input{Desired: s.Desired("web"), Live: s.Pool("web"), Now: s.now}
	out := Output{Plan: plan.Make(in.Desired, in.Live, nil), in: &in}
	out.Touched = plan.Touched(in.Desired, in.Live, out.Next)
	full := room{failures: failuresBeforeControl}
	full.holdBackUnfit(&in, &out)
	doc, _ := out.Next.MarshalJSON() // without it, the frontend is missed below
	if text := string(doc); !strings.Contains(text, "site:http") || strings.Contains(text, "10.9.0.0/16") || strings.Contains(text, ":db:") {
		t.Errorf("the control is %s", text)
	}
}
