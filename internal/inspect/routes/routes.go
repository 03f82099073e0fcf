// Package routes describes the entries of a pool in Kubernetes' terms: whose each
// one is, and to which Service it leads.
package routes

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/diff"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/text/display"
)

// Frontend names a frontend of a pool.
type Frontend struct {
	Name     string                `json:"name"`
	Protocol edgelbclient.Protocol `json:"protocol"`
	// Port is 0 for any free port.
	Port    int  `json:"port"`
	Managed bool `json:"managed"`
}

// Route is an entry of a frontend, and where it leads.
type Route struct {
	Step routing.Step `json:"step,omitempty"`
	// Rule is a rule's place in the frontend's map, counted from 1.
	Rule int `json:"rule,omitempty"`
	// Match says which requests it takes, or is the line itself.
	Match   string `json:"match,omitempty"`
	Managed bool   `json:"managed"`
	// Owner is the Ingress or Service whose name the line or backend bears.
	Owner   events.Ref `json:"owner,omitzero"`
	Backend string     `json:"backend,omitempty"`
	// Service is the one that gets the requests, and ServicePort its port as the
	// owner wrote it.
	Service     events.Ref `json:"service,omitzero"`
	ServicePort string     `json:"servicePort,omitempty"`
	// Ordinal is that of the one pod that gets them, on a per-pod port.
	Ordinal *int `json:"ordinal,omitempty"`
	// Companion is the Service of edgesync's own that has the node port, if one does.
	Companion events.Ref `json:"companion,omitzero"`
	// InPlaceOf is the Service that the owner names, if another gets the requests.
	InPlaceOf events.Ref `json:"inPlaceOf,omitzero"`
	NodePort  int        `json:"nodePort,omitempty"`
	// Servers describes what an unmanaged backend selects.
	Servers []string `json:"servers,omitempty"`
	// Disabled says that no server of the backend takes requests.
	Disabled bool `json:"disabled,omitempty"`
	// Split, if it is not empty, shares out the requests for Service.
	Split []Share `json:"split,omitempty"`
	// Sources, if there are any, are the only clients that get through.
	Sources model.Sources `json:"sources,omitempty"`
	// Policy says in words how servers are chosen, checked and spoken to.
	Policy []string `json:"policy,omitempty"`
}

// Target names what the route leads to, or returns "" if it has no backend.
func (r Route) Target() string {
	switch {
	case r.Backend == "":
		return ""
	case len(r.Split) > 0:
		return r.splitTarget()
	case r.Service == events.Ref{}:
		return fmt.Sprintf("backend %q", r.Backend)
	case r.ServicePort == "":
		return r.Service.String()
	case r.Ordinal != nil:
		return fmt.Sprintf("pod %d of %s port %s", *r.Ordinal, r.Service, r.ServicePort)
	}
	return r.Service.String() + " port " + r.ServicePort
}

// Legend maps the parts of a pool's documents to the objects behind them.
type Legend struct {
	names   model.Names
	desired *model.Pool
	owners  map[events.Ref]*model.Owner
	// substitute is the node port of the daemon's default backend, or 0.
	substitute int
	lender     func(service events.Ref, nodePort int) (events.Ref, bool)
}

// NewLegend returns the Legend of a pool at a moment.
func NewLegend(m *moment.Moment, pool string) *Legend {
	desired := m.State().Desired(pool)
	l := &Legend{names: model.NamesFor(desired.Settings), desired: desired, owners: map[events.Ref]*model.Owner{}}
	l.lender = m.State().CompanionWithNodePort
	for i := range desired.Owners {
		l.owners[desired.Owners[i].Ref] = &desired.Owners[i]
	}
	to := desired.Settings.DefaultBackend
	if obj := m.State().Object(to.Service); obj != nil && obj.Service != nil {
		for _, port := range obj.Service.Ports {
			if to.Port.Name == port.Name && port.Name != "" || to.Port.Number == port.Port {
				l.substitute = port.NodePort
			}
		}
	}
	return l
}

// Owner returns the desired state of an owner in the pool, or nil.
func (l *Legend) Owner(ref events.Ref) *model.Owner { return l.owners[ref] }

// Frontend describes a frontend.
func (l *Legend) Frontend(f *edgelbclient.Frontend) Frontend {
	_, ours := l.names.FrontendOwner(f.Name)
	return Frontend{Name: f.EffectiveName(), Protocol: f.Protocol, Port: f.Port(), Managed: ours}
}

// Route describes an entry of a frontend. The decision's Outcome plays no part.
func (l *Legend) Route(f *edgelbclient.Frontend, d routing.Decision) Route {
	r := Route{Step: d.Step}
	switch d.Step {
	case routing.ByRule:
		r.Rule = d.Rule + 1
		r.Match = diff.Route(&f.LinkBackend.Map[d.Rule])
	case routing.ByDefault:
		r.Match = "everything else"
	case routing.ByFrontendRedirect:
		r.Match = "redirectToHttps"
		r.Managed = l.Frontend(f).Managed
		for _, e := range f.RedirectToHTTPS.Except {
			r.Match += ", except " + e.Host + e.PathBeg
		}
	case routing.ByFrontendLine:
		r.Owner, r.Match, r.Managed = l.names.LineOwner(d.Line)
		if !r.Managed {
			r.Match, r.Managed = l.names.CutFrontendLine(d.Line)
		}
	}
	if d.Backend != nil {
		l.describeBackend(&r, d.Backend)
		if r.Owner != (events.Ref{}) && !r.Managed {
			var rule *edgelbclient.Rule
			if d.Step == routing.ByRule {
				rule = &f.LinkBackend.Map[d.Rule]
			}
			r.Managed = plan.Manages(l.names, f, rule, cmp.Or(l.owners[r.Owner], &model.Owner{Ref: r.Owner}))
		}
	}
	return r
}

func (l *Legend) describeBackend(r *Route, b *edgelbclient.Backend) {
	r.Backend = b.Name
	r.Disabled = !slices.ContainsFunc(b.Services, func(s edgelbclient.Service) bool { return !routing.Disabled(&s) })
	owner, named, ours := l.names.BackendOwner(b.Name)
	if !ours || len(b.Services) != 1 {
		r.Servers = Servers(b)
	}
	if !ours {
		return
	}
	r.Owner = owner
	if !model.IsFallback(b.Name) {
		r.Service, r.ServicePort = named, b.Name[strings.LastIndex(b.Name, ":")+1:]
	}
	l.describeTraffic(r, b)
	if len(r.Split) == 0 && len(b.Services) == 1 && b.Services[0].Endpoint.Type != edgelbclient.FixedAddress {
		r.NodePort = max(0, b.Services[0].Endpoint.Port)
	}
	if port, ordinal, ok := l.names.PodOf(b.Name); ok {
		r.ServicePort = strconv.Itoa(port)
		r.Ordinal = &ordinal
	}
	if companion, ok := l.lender(r.Service, r.NodePort); ok {
		r.Companion = companion
	}
	if to := l.desired.Settings.DefaultBackend; r.NodePort != 0 && r.NodePort == l.substitute && r.Service != to.Service {
		r.InPlaceOf, r.Service, r.ServicePort = r.Service, to.Service, to.Port.String()
	}
}

// LiveRoute is Route for the version that is live, whose node port may have
// passed to another Service before a write could follow.
func (l *Legend) LiveRoute(f *edgelbclient.Frontend, d routing.Decision) Route {
	r := l.Route(f, d)
	if holder, taken := l.desired.NodePorts[r.NodePort]; taken && !r.Disabled && holder != r.Service {
		r.InPlaceOf, r.Service, r.ServicePort = r.Service, holder, ""
	}
	return r
}

// Servers describes what each server line of a backend selects.
func Servers(b *edgelbclient.Backend) []string {
	var all []string
	for i := range b.Services {
		s := &b.Services[i]
		end, mesos := &s.Endpoint, &s.Mesos
		text := display.Join(
			display.Labelled("Marathon app", s.Marathon.ServiceID+s.Marathon.ServiceIDPattern),
			display.Labelled("container", s.Marathon.ContainerName+s.Marathon.ContainerNamePattern),
			display.Labelled("framework", mesos.FrameworkName+mesos.FrameworkNamePattern+mesos.FrameworkID+mesos.FrameworkIDPattern),
			display.Labelled("tasks", mesos.TaskName+mesos.TaskNamePattern+mesos.TaskID+mesos.TaskIDPattern),
		)
		port := end.PortName
		if end.Port > 0 {
			port = strconv.Itoa(end.Port)
		}
		text = display.Join(cmp.Or(end.Address, text), display.Labelled("port", port))
		if routing.Disabled(s) {
			text += " (disabled)"
		}
		all = append(all, text)
	}
	return all
}

// Query selects some of a pool's routes.
type Query struct {
	// Words must each occur in a route or its frontend, in any case.
	Words       []string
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
	l := NewLegend(m, pool)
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
		text, _, _ := strings.Cut(line, " #")
		if !strings.HasPrefix(line, "#") && !model.IsSourceLine(text) && !model.IsForwardingLine(text) {
			all = append(all, routing.Decision{Step: routing.ByFrontendLine, Line: line})
		}
	}
	if f.RedirectToHTTPS != nil {
		all = append(all, routing.Decision{Step: routing.ByFrontendRedirect})
	}
	for i := range f.LinkBackend.Map {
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
