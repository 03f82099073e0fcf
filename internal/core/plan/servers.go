package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/feature"
	"github.com/edgesync/edgesync/internal/core/model"
)

const (
	// nodeTasks matches the Mesos tasks of a cluster's kubelets.
	nodeTasks = "^kube-node-.*$"
	// serverTLS is how dklb marks a backend whose Service speaks TLS. For one
	// that dklb probed, it is the only record.
	serverTLS = "check-ssl " + trafficTLS
	// trafficTLS leaves a check of another port in the clear.
	trafficTLS = "ssl verify none"
)

// addServers gives a backend its servers and its owner's features.
func (p *planner) addServers(out *edgelbclient.Backend, o *owner, b model.Backend) {
	servers := b.Servers()
	_, service, _ := p.names.BackendOwner(b.Name)
	listensPlain := slices.ContainsFunc(o.Listeners, func(l model.Listener) bool { return l.Protocol == model.HTTP })
	draft := feature.Backend{
		Doc:       out,
		Service:   service.Name,
		Port:      b.Name[strings.LastIndex(b.Name, ":")+1:],
		HTTPSOnly: o.Redirect || !listensPlain,
		Fallback:  model.IsFallback(b.Name),
	}
	if o.Features().Rewrite.Target != "" || draft.Fallback {
		draft.Routes = routesTo(o, routedAs(o, b.Name))
	}
	if o.Features().Limits.Any() && !b.Substitute {
		draft.Table = p.tableFor(o, b.Name)
	}
	totalWeight := 0
	for _, s := range servers {
		draft.Servers = append(draft.Servers, feature.Server{HealthPort: s.HealthPort, Options: p.serverOptions(o, b, s)})
		totalWeight += s.Weight
	}
	settings := settingsOf(o, b)
	sticky := settings.Cookie != ""
	if sticky {
		draft.CookieKey = cookieKey(o)
	}
	feature.Write(settings, &draft)

	for _, text := range draft.Lines {
		out.MiscStrs = append(out.MiscStrs, p.names.Line(o.Ref, text))
	}
	for i, s := range servers {
		options := draft.Servers[i].Options
		if s.Service != "" {
			options = append(options, weightOptions(s.Weight, sticky), model.ServerNote(s, totalWeight))
		}
		if p.tlsOf(o, b, s) == statedTLS {
			options = append(options, statedTLSNote)
		}
		service := p.nodePortService(s.NodePort)
		service.Endpoint.Check.CustomStr = draft.Servers[i].Check
		service.Endpoint.MiscStr = strings.Join(options, " ")
		out.Services = append(out.Services, service)
	}
}

// routesTo returns an owner's routes to a backend, in the order of their rules.
func routesTo(o *owner, backend string) (routes []feature.Route) {
	own := slices.DeleteFunc(slices.Clone(o.Routes), func(r model.Route) bool { return r.Backend != backend })
	slices.SortStableFunc(own, func(a, b model.Route) int { return rankOf(a, o, 0).compare(rankOf(b, o, 0)) })
	for _, r := range own {
		routes = append(routes, feature.Route{Host: r.Host, Path: r.Path, Pattern: r.Pattern, Groups: r.Groups})
	}
	return routes
}

// settingsOf returns the features of one of an owner's backends. A substitute
// sends to the default backend, for which the owner's settings were not meant.
// What HAProxy answers itself needs no Service.
func settingsOf(o *owner, b model.Backend) feature.Settings {
	settings := *o.Features()
	if b.Substitute {
		settings = feature.Settings{Redirects: settings.Redirects, Maintenance: settings.Maintenance && !model.IsFallback(b.Name)}
	}
	settings.Balance = b.Balance
	return settings
}

// cookieKey follows from an owner's UID, which every replica knows and no client.
func cookieKey(o *owner) string {
	seed := o.String()
	if len(o.UIDs) > 0 {
		seed += o.UIDs[len(o.UIDs)-1]
	}
	sum := sha256.Sum256([]byte(seed))
	return hex.EncodeToString(sum[:12])
}

// weightOptions never disables a server: Edge-LB carries that state over a reload,
// so the server would stay down for seconds after it got a share. HAProxy honours a
// cookie even at weight 0, so such a server gets a value that no cookie can have.
func weightOptions(weight int, sticky bool) string {
	if weight == 0 && sticky {
		return "weight 0 cookie ;"
	}
	return fmt.Sprintf("weight %d", weight)
}

// nodePortService returns the Edge-LB service for a port on every node. For
// port 0 it is a placeholder: Edge-LB wants a service, and HAProxy answers 503
// where none is up.
func (p *planner) nodePortService(port int) edgelbclient.Service {
	if port == 0 {
		return edgelbclient.Service{Endpoint: edgelbclient.Endpoint{
			Type: edgelbclient.FixedAddress, Address: "127.0.0.1", Port: 1, Check: edgelbclient.Check{Enabled: new(false)},
		}}
	}
	return edgelbclient.Service{
		Mesos:    edgelbclient.MesosSelector{FrameworkName: p.desired.Settings.Cluster, TaskNamePattern: nodeTasks},
		Endpoint: edgelbclient.Endpoint{Type: edgelbclient.ContainerIP, Port: port},
	}
}

// serverOptions returns the options of a server that precede the features'.
func (p *planner) serverOptions(o *owner, b model.Backend, s model.Server) (options []string) {
	if s.NodePort == 0 {
		options = []string{"disabled"}
	}
	switch {
	case p.tlsOf(o, b, s) == noTLS:
		return options
	case b.Substitute:
		return append(options, "# "+serverTLS) // remembered for when the Service is back
	case s.HealthPort != 0:
		return append(options, trafficTLS)
	}
	return append(options, serverTLS)
}

// serviceOf returns the Service that a live server is for, given the one that
// its backend's name stands for.
func serviceOf(s *edgelbclient.Service, main events.Ref) events.Ref {
	if name, _, noted := model.ReadServerNote(s.Endpoint.MiscStr); noted {
		main.Name = name
	}
	return main
}
