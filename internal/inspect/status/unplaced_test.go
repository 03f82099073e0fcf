package status

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestAnUnreadablePoolNameMakesUpNoPool(t *testing.T) {
	s := newShop(t)
	served := scene.Ingress("served", "served.example / a")
	s.Apply(served)
	s.Sync()
	s.Apply(served.Config("name: [what"), scene.Ingress("odd", "odd.example / a").Config("name: [what"))
	s.Sync()

	st, err := Of(s.now(), time.Now())
	must(t, err)
	var got []string
	for _, pool := range st.Pools {
		for _, o := range pool.Objects {
			got = append(got, fmt.Sprintf("%s is in %s", o.Ref, pool.Name))
		}
	}
	for _, p := range st.Problems {
		got = append(got, fmt.Sprintf("%s has %s", p.Owner, p.Reason))
	}
	want := []string{"Ingress/ns/served is in web", "Ingress/ns/odd has TranslationError"}
	if diff := cmp.Diff(want, got); diff != "" || len(st.Pools) != 1 {
		t.Errorf("there are %d pools (-want +got):\n%s", len(st.Pools), diff)
	}
}
