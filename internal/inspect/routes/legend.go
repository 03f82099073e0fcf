package routes

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/diff"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/text/display"
)

// Legend maps the parts of a pool's documents to the objects behind them.
type Legend struct {
	names   model.Names
	desired *model.Pool
	owners  map[events.Ref]*model.Owner
	// substitute is the node port of the daemon's default backend, or 0.
	substitute int
	// companionFor returns the companion Service that has a node port for a Service.
	companionFor func(service events.Ref, nodePort int) (events.Ref, bool)
	object       func(events.Ref) *events.Object
}

// NewLegend returns the Legend of a pool in a state.
func NewLegend(state *projector.State, pool string) *Legend {
	desired := state.Desired(pool)
	l := &Legend{names: model.NamesFor(desired.Settings), desired: desired, owners: map[events.Ref]*model.Owner{}}
	l.companionFor = state.CompanionWithNodePort
	l.object = state.Object
	for i := range desired.Owners {
		l.owners[desired.Owners[i].Ref] = &desired.Owners[i]
	}
	to := desired.Settings.DefaultBackend
	if obj := state.Object(to.Service); obj != nil && obj.Service != nil {
		for _, port := range obj.Service.Ports {
			byName := port.Name != "" && to.Port.Name == port.Name
			if byName || to.Port.Number == port.Port {
				l.substitute = port.NodePort
			}
		}
	}
	return l
}

// Owner returns the desired state of an owner in the pool, or nil.
func (l *Legend) Owner(ref events.Ref) *model.Owner { return l.owners[ref] }

// BackendOwner returns the owner that a backend is named after, if it is ours.
func (l *Legend) BackendOwner(backend string) (owner events.Ref, ours bool) {
	owner, _, ours = l.names.BackendOwner(backend)
	return owner, ours
}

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
		if len(d.Sources) > 0 {
			r.Sources = d.Sources.Within(r.Sources)
		}
		if guarded, text, ours := l.names.LineOwner(d.Line); ours && model.IsSiblingLine(text) {
			r.RestrictedBy = guarded
		}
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
	r.Sources = model.EnforcedSources(b.MiscStrs)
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
	if companion, ok := l.companionFor(r.Service, r.NodePort); ok {
		r.Companion = companion
	}
	if to := l.desired.Settings.DefaultBackend; r.NodePort != 0 && r.NodePort == l.substitute && r.Service != to.Service {
		r.InPlaceOf, r.Service, r.ServicePort = r.Service, to.Service, to.Port.String()
	}
}

// IsErrorPage reports whether a route leads to the daemon's default backend for want
// of anything else.
func (l *Legend) IsErrorPage(r Route) bool {
	isSubstitute := model.IsFallback(r.Backend) || r.InPlaceOf != events.Ref{}
	return isSubstitute && r.NodePort != 0 && r.NodePort == l.substitute
}

// LiveRoute is Route for the version that is live, whose node port may have
// passed to another Service before a write could follow.
func (l *Legend) LiveRoute(f *edgelbclient.Frontend, d routing.Decision) Route {
	r := l.Route(f, d)
	l.followNodePort(&r)
	return r
}

func (l *Legend) followNodePort(r *Route) {
	if holder, taken := l.desired.NodePorts[r.NodePort]; taken && !r.Disabled && holder != r.Service {
		r.InPlaceOf, r.Service, r.ServicePort = r.Service, holder, ""
	}
}

// Reassigned returns the names of a pool's backends whose node ports belong to
// other Services by another Legend.
func (l *Legend) Reassigned(other *Legend, pool *edgelbclient.Pool) (backends []string) {
	if pool == nil {
		return nil
	}
	isReassigned := func(s edgelbclient.Service) bool {
		return l.desired.NodePorts[s.Endpoint.Port] != other.desired.NodePorts[s.Endpoint.Port]
	}
	for i := range pool.HAProxy.Backends {
		if b := &pool.HAProxy.Backends[i]; slices.ContainsFunc(b.Services, isReassigned) {
			backends = append(backends, b.Name)
		}
	}
	return backends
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
		} else if _, weight := routing.ServerOptions(s); len(b.Services) > 1 {
			text = display.Join(text, display.Labelled("weight", weight))
		}
		all = append(all, text)
	}
	return all
}
