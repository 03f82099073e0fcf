package plan

import (
	"cmp"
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
	}
	totalWeight := 0
	for _, s := range servers {
		draft.Servers = append(draft.Servers, feature.Server{HealthPort: s.HealthPort, Options: p.serverOptions(o, b, s)})
		totalWeight += s.Weight
	}
	feature.Write(settingsOf(o, b), &draft)

	for _, text := range draft.Lines {
		out.MiscStrs = append(out.MiscStrs, p.names.Line(o.Ref, text))
	}
	for i, s := range servers {
		options := draft.Servers[i].Options
		if s.Service != "" {
			options = append(options, weightOption(s.Weight), model.ServerNote(s.Service, s.Weight, totalWeight))
		}
		service := p.nodePortService(s.NodePort)
		service.Endpoint.Check.CustomStr = draft.Servers[i].Check
		service.Endpoint.MiscStr = strings.Join(options, " ")
		out.Services = append(out.Services, service)
	}
}

// settingsOf returns the features of one of an owner's backends. A substitute
// sends to the default backend, for which the owner's settings were not meant.
func settingsOf(o *owner, b model.Backend) feature.Settings {
	settings := o.Traffic
	if b.Substitute {
		settings = feature.Settings{}
	}
	settings.Balance = b.Balance
	return settings
}

// weightOption disables a server of weight 0, to which HAProxy would still send
// the clients that have a cookie.
func weightOption(weight int) string {
	if weight == 0 {
		return "disabled"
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
	tls := s.TLS == model.TLSOn
	if s.TLS == model.TLSAsLive {
		tls = p.speaksTLS(o, b, s)
	}
	switch {
	case !tls:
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

func hasTLS(s edgelbclient.Service) bool {
	end := s.Endpoint
	if strings.HasPrefix(end.Check.CustomStr, "port ") {
		return strings.Contains(end.MiscStr, trafficTLS)
	}
	return strings.Contains(end.MiscStr, serverTLS)
}

// speaksTLS reports whether the live pool speaks TLS to a server's Service. It
// looks at the backend of the same name or, if the Ingress now spells the port
// otherwise, at the node port. A Service that joins a split follows the others
// for which nothing is stated.
func (p *planner) speaksTLS(o *owner, b model.Backend, s model.Server) bool {
	if live := p.liveBackends[b.Name]; live != nil {
		if !slices.ContainsFunc(live.Services, hasTLS) {
			return false
		}
		_, main, _ := p.names.BackendOwner(b.Name)
		var own, unstated []edgelbclient.Service
		for _, other := range live.Services {
			switch name := serviceOf(&other, main).Name; {
			case name == cmp.Or(s.Service, main.Name):
				own = append(own, other)
			case !slices.ContainsFunc(b.Split, func(x model.Server) bool { return x.Service == name && x.TLS != model.TLSAsLive }):
				unstated = append(unstated, other)
			}
		}
		if len(own) == 0 {
			own = unstated
		}
		return slices.ContainsFunc(own, hasTLS)
	}
	if p.tlsPorts == nil {
		p.tlsPorts = map[nodePortOfOwner]bool{}
		for name, live := range p.liveBackends {
			ref, _, ours := p.names.BackendOwner(name)
			for _, other := range live.Services {
				if ours && hasTLS(other) {
					p.tlsPorts[nodePortOfOwner{ref, other.Endpoint.Port}] = true
				}
			}
		}
	}
	return !b.Substitute && p.tlsPorts[nodePortOfOwner{o.Ref, s.NodePort}]
}

type nodePortOfOwner struct {
	owner events.Ref
	port  int
}
