package routes

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/sandbox/diary"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestACacheAnswersAsTheCommandDoes(t *testing.T) {
	d := diary.New(t, t.TempDir())
	var cache Cache
	for i, step := range []func(){
		func() { d.Apply(scene.NodePort("a", 30001), scene.Ingress("shop", "shop.test / a")) },
		func() { d.Sync() },
		// No version follows this, yet the route leads to another Service.
		func() { d.Apply(scene.NodePort("a", 30002), scene.NodePort("b", 30001)) },
		func() { d.Apply(scene.Ingress("shop", "shop.test /v2 b")) },
		func() { d.Sync() },
	} {
		step()
		m, err := moment.Now(d.Reader)
		if err != nil {
			t.Fatal(err)
		}
		got, err := cache.Reachable(t.Context(), m, time.Now(), "")
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(brief(rowsOf(t, d, "now", "now", false)), brief(got.Routes)); diff != "" {
			t.Errorf("after step %d (-want +got):\n%s", i, diff)
		}
	}
	if len(cache.cases) != 1 {
		t.Errorf("the cache holds %d frontends, want the last version's only one", len(cache.cases))
	}
}
