package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/text/display"
)

// smuggling names the frontends that lack HAProxy's work-arounds. One that is not
// ours counts too, since it shares its pool with this cluster's backends.
func (d *checker) smuggling(context.Context) []Result {
	pools, err := d.ourPools()
	if err != nil {
		return skip(needsEdgeLB)
	}
	var results []Result
	for _, pool := range pools {
		for i := range pool.HAProxy.Frontends {
			f := &pool.HAProxy.Frontends[i]
			missing := missingGuards(f)
			if len(missing) == 0 {
				continue
			}
			fix := "add to its miscStrs: " + strings.Join(missing, "; ")
			if _, ours := model.NamesFor(d.Settings).FrontendOwner(f.Name); ours {
				fix = "edgesync adds them once it runs, and an Ingress on that frontend is valid and not paused"
			}
			detail := fmt.Sprintf("frontend %q of pool %q lacks HAProxy's work-arounds against request smuggling", f.EffectiveName(), pool.Name)
			results = append(results, warn(detail, fix)...)
		}
	}
	if len(results) > 0 {
		return results
	}
	return pass("the HTTP frontends of %s have HAProxy's work-arounds", display.Count(len(pools), "pool"))
}

func missingGuards(f *edgelbclient.Frontend) []string {
	if f.Protocol != edgelbclient.HTTP && f.Protocol != edgelbclient.HTTPS {
		return nil
	}
	missing := slices.Clone(model.SmugglingGuards)
	for _, text := range f.MiscStrs {
		for line := range strings.Lines(text) {
			line, _, _ = strings.Cut(line, "#")
			line = strings.Join(strings.Fields(line), " ")
			missing = slices.DeleteFunc(missing, func(guard string) bool { return guard == line })
		}
	}
	return missing
}
