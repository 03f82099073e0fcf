package plan

import (
	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// keepBacktracking keeps the owners that would add a pattern which can stall
// HAProxy. One that is live already is only warned of: to keep its owner would not
// remove it, and would stop that owner's renewals.
func (e *exclusions) keepBacktracking(desired *model.Pool, live *edgelbclient.Pool) (warnings []events.Problem) {
	if desired.Pin != nil {
		return nil // a pinned pool ignores every spec
	}
	var isLive map[ownedPattern]bool
	for i := range desired.Owners {
		o := &desired.Owners[i]
		if !o.FollowsSpec() {
			continue
		}
		for _, route := range o.Routes {
			if route.Backtracks == "" {
				continue
			}
			if isLive == nil {
				isLive = livePatterns(model.NamesFor(desired.Settings), live)
			}
			if !isLive[ownedPattern{o.Ref, pattern.Canonical(route.Pattern)}] {
				e.keep(model.TranslationError.Problem(o.Ref, "%s (meanwhile its entries in Edge-LB stay as they are)", route.Refusal()))
				break
			}
			warnings = append(warnings, model.PathWarning.Problem(o.Ref,
				"path %q is served only because it was already: %s", model.Clip(route.Path), route.Backtracks))
		}
	}
	return warnings
}

type ownedPattern struct {
	owner   events.Ref
	pattern string
}

// livePatterns returns the paths of our rules, whether we or dklb wrote them.
func livePatterns(names model.Names, live *edgelbclient.Pool) map[ownedPattern]bool {
	found := map[ownedPattern]bool{}
	if live == nil {
		return found
	}
	for i := range live.HAProxy.Frontends {
		for _, r := range live.HAProxy.Frontends[i].LinkBackend.Map {
			owner, _, ours := names.BackendOwner(r.Backend)
			if !ours || r.PathReg == "" {
				continue
			}
			_, _, respelt, _ := pattern.ParsePath(r.PathReg)
			found[ownedPattern{owner, pattern.Canonical(r.PathReg)}] = true
			found[ownedPattern{owner, pattern.Canonical(respelt)}] = true
		}
	}
	return found
}
