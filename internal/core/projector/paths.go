package projector

import (
	"strings"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// PathStyle returns what an Ingress of ours means by its paths.
func (s *State) PathStyle(ref events.Ref) pattern.Style {
	if !s.Owns(ref) {
		return pattern.Common
	}
	return s.owners[ref].config.Paths
}

// reviewPaths warns of each path that probably misses its author's aim.
func (t *ingressTranslator) reviewPaths(ing *events.Ingress) {
	if t.State != model.Active {
		return
	}
	// Beside "/api/.*", the path "/api" is meant to be just that.
	opened := map[[2]string]bool{}
	for _, route := range t.Routes {
		if base, found := strings.CutSuffix(route.Path, ".*"); found && route.Type == events.ImplementationSpecific {
			opened[[2]string{route.Host, strings.TrimRight(base, "/")}] = true
		}
	}
	told := map[string]bool{}
	for _, rule := range ing.Rules {
		for _, path := range rule.Paths {
			if told[path.Path] || opened[[2]string{rule.Host, strings.TrimRight(path.Path, "/")}] {
				continue
			}
			if doubt := t.config.Paths.Doubt(ing, path); doubt != "" {
				told[path.Path] = true
				t.warn(model.PathWarning, "path %q probably misses requests that it is meant for: %s", model.Clip(path.Path), doubt)
			}
		}
	}
}
