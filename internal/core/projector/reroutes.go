package projector

import (
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/feature"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// addSpareRoutes adds the routes that redirects need and the rules lack: a host
// that has no paths, its root, and its other name. They give way to every rule
// for that host.
func (t *ingressTranslator) addSpareRoutes() {
	redirects := t.config.Traffic.Redirects
	add := func(host, spare string) {
		t.Routes = append(t.Routes, model.Route{Host: host, Type: events.ImplementationSpecific, Pattern: spare, Backend: t.names.Fallback(t.Ref)})
	}
	for _, host := range slices.Clone(t.Hosts) {
		if host == "" || pattern.IsWildcard(host) {
			continue
		}
		hasPaths := func(r model.Route) bool { return r.Host == host }
		if redirects.URL != "" && t.Default == "" && !slices.ContainsFunc(t.Routes, hasPaths) {
			add(host, pattern.SpareHost)
		} else if redirects.AppRoot != "" && !t.takesRoot(host) {
			add(host, pattern.SpareRoot)
		}
		other := feature.OtherWWW(host)
		if redirects.WWW && !slices.Contains(t.Hosts, other) && pattern.CheckHost(other) == nil {
			t.Hosts = append(t.Hosts, other)
			add(other, pattern.SpareHost)
		}
	}
}

// takesRoot reports whether the Ingress gets a host's requests for "/".
func (t *ingressTranslator) takesRoot(host string) bool {
	return t.Default != "" || slices.ContainsFunc(t.Routes, func(r model.Route) bool {
		return r.Host == host && pattern.Canonical(r.Pattern) == pattern.AnyPath
	})
}
