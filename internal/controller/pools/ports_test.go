package pools_test

import (
	"strings"
	"testing"

	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestBackOutGuardsNodePortsThatOnlyTheOldVersionUses(t *testing.T) {
	for _, reused := range []bool{false, true} {
		r := newRig(t, true)
		r.Apply(scene.Ingress("shop", "shop.test / a"))
		r.sync()
		r.Apply(scene.Ingress("shop", "shop.test / b", "poison.test / b"))
		if reused {
			r.Delete(scene.NodePort("a", 30001))
			r.Apply(scene.NodePort("stranger", 30001))
		}
		backOuts := 0
		r.check = func() {
			if b := r.Backend("c:ns:shop:a:80"); b != nil {
				backOuts++
				if strings.Contains(b.Services[0].Endpoint.MiscStr, "disabled") != reused {
					t.Errorf("reused %t: a write has the server %+v", reused, b.Services[0].Endpoint)
				}
			}
		}
		r.sync()
		if backOuts == 0 {
			t.Errorf("reused %t: nothing was backed out", reused)
		}
	}
}
