package routes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/inspect/moment"
)

// Query selects some of a pool's routes.
type Query struct {
	// Words must each occur in a route or its frontend, in any case.
	Words []string
	// Object, if set, selects the routes that it owns or that lead to it.
	Object      events.Ref
	Skip, Limit int
}

// FrontendRoutes is a frontend with those of its entries that were asked for.
type FrontendRoutes struct {
	Frontend
	Routes []Route
}

// List returns a live pool's entries in the order in which HAProxy tries
// them, and how many the words select. A frontend that has none counts as one.
func List(m *moment.Moment, pool string, q Query) (frontends []FrontendRoutes, total int, err error) {
	live, err := m.Document(pool, true)
	if live == nil {
		return nil, 0, err
	}
	l := NewLegend(m.State(), pool)
	backends := make(map[string]*edgelbclient.Backend, len(live.HAProxy.Backends))
	for i := range live.HAProxy.Backends {
		backends[live.HAProxy.Backends[i].Name] = &live.HAProxy.Backends[i]
	}
	for i := range live.HAProxy.Frontends {
		f := &live.HAProxy.Frontends[i]
		shown := FrontendRoutes{Frontend: l.Frontend(f)}
		for _, entry := range entries(f, backends) {
			if len(q.Words) > 0 && !mentions(shown.Frontend, l.LiveRoute(f, entry), q.Words) {
				continue
			}
			if q.Object != (events.Ref{}) && !l.LiveRoute(f, entry).Involves(q.Object) {
				continue
			}
			total++
			if total > q.Skip && total <= q.Skip+q.Limit {
				shown.Routes = append(shown.Routes, l.LiveRoute(f, entry))
			}
		}
		if len(shown.Routes) > 0 {
			frontends = append(frontends, shown)
		}
	}
	return frontends, total, nil
}

func entries(f *edgelbclient.Frontend, backends map[string]*edgelbclient.Backend) []routing.Decision {
	var all []routing.Decision
	for _, line := range f.MiscStrs {
		// Source ranges show with the backend, which has them too.
		text, _, _ := strings.Cut(model.Respace(line), " #")
		isRoutine := model.IsSourceLine(text) || model.IsForwardingLine(text) || model.IsFrontendGuard(text) || model.IsCanaryLine(text)
		if !strings.HasPrefix(text, "#") && !isRoutine {
			all = append(all, routing.Decision{Step: routing.ByFrontendLine, Line: line})
		}
	}
	if f.RedirectToHTTPS != nil {
		all = append(all, routing.Decision{Step: routing.ByFrontendRedirect})
	}
	for i := range f.LinkBackend.Map {
		if model.IsOverride(f.LinkBackend.Map[i].Backend) {
			continue // it shows with the rule that it repeats
		}
		all = append(all, routing.Decision{Step: routing.ByRule, Rule: i, Backend: backends[f.LinkBackend.Map[i].Backend]})
	}
	if name := f.LinkBackend.DefaultBackend; name != "" || len(all) == 0 {
		all = append(all, routing.Decision{Step: routing.ByDefault, Backend: backends[name]})
	}
	return all
}

func mentions(f Frontend, r Route, words []string) bool {
	text := strings.ToLower(fmt.Sprintln(f.Protocol, f.Port, r.Match, r.Owner, r.Backend, r.Service, r.NodePort, r.Servers, r.Split))
	if !r.Managed {
		text += "unmanaged"
	}
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, strings.ToLower(word)) })
}
