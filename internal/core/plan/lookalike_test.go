package plan_test

import (
	"testing"

	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestLookalikeIsOneSlipAway(t *testing.T) {
	existing := []string{"public", "web1", "c--abcde"}
	for name, want := range map[string]string{
		"publc": "public", "publics": "public", "pubLic": "public", "pubilc": "public",
		"public": "", "pubic-": "", "web2": "", "web": "", "c--abcdf": "",
	} {
		if got := plan.Lookalike(&model.Pool{Name: name, Settings: scene.Settings}, existing); got != want {
			t.Errorf("%q looks like %q, want %q", name, got, want)
		}
	}
}
