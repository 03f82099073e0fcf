package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestARestrictionThatIsRewrittenToTheRootIsReported(t *testing.T) {
	s := newStage(t)
	admin := scene.Ingress("admin", "a.test ~/admin(/|$)(.*) a").Annotate(annotation.SourceRangesKey, "10.0.0.0/8").
		Annotate(annotation.PathsKey, "regex").Annotate("nginx.ingress.kubernetes.io/rewrite-target", "/$2")
	s.sync(admin, scene.Ingress("other-service", "a.test /b b"), scene.Ingress("other-host", "b.test / a"))
	s.wantProblems(admin)

	open := scene.Ingress("open", "a.test / a")
	s.sync(open)
	s.wantProblems(admin, "PathWarning")
	s.wantProblems(open, "PathWarning")

	s.sync(open.Annotate(annotation.SourceRangesKey, "10.1.0.0/16"))
	s.wantProblems(admin)
}

func TestALongDenyListTakesLittleRoomAndIsReadBack(t *testing.T) {
	s := newStage(t)
	var denied []string
	for i := range 500 {
		denied = append(denied, fmt.Sprintf("%d.%d.1.1", i%200, i/2))
	}
	site := scene.Ingress("site", "a.test / a").Annotate("nginx.ingress.kubernetes.io/denylist-source-range", strings.Join(denied, ","))
	s.sync(site)
	s.wantProblems(site)
	if size := len(s.Text("web")); size > 16<<10 {
		t.Errorf("the pool has %d bytes", size)
	}
	s.wantNoWrite(s.restartEmpty(site))
}
