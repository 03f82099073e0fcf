package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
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
	// healthPortPath is where kube-proxy says whether its node has a ready pod.
	healthPortPath = "/healthz"
)

var sendProxy = map[model.ProxyProtocol]string{model.ProxyV1: "send-proxy", model.ProxyV2: "send-proxy-v2"}

// trafficOf returns how a backend's servers are spoken to. The default backend
// is not the owner's Service, and would not understand.
func trafficOf(o *owner, b model.Backend) model.Traffic {
	if b.Substitute {
		return model.Traffic{}
	}
	return o.Traffic
}

// tune adds an owner's traffic policy to a backend.
func (p *planner) tune(out *edgelbclient.Backend, o *owner, b model.Backend) {
	traffic := trafficOf(o, b)
	add := func(text string) { out.MiscStrs = append(out.MiscStrs, p.names.Line(o.Ref, text)) }
	out.Balance = string(cmp.Or(b.Balance, model.LeastConn))
	if b.Balance == model.BySource {
		// Unlike a stick table, a hash outlives a reload, and all instances agree.
		add("hash-type consistent")
	}
	timeout := func(name string, d time.Duration) {
		if d > 0 {
			add(fmt.Sprintf("timeout %s %dms", name, d.Milliseconds()))
		}
	}
	timeout("connect", traffic.Timeouts.Connect)
	timeout("queue", traffic.Timeouts.Queue)
	timeout("server", traffic.Timeouts.Server)
	timeout("tunnel", traffic.Timeouts.Tunnel)

	path := traffic.HealthPath
	if slices.ContainsFunc(b.Servers(), func(s model.Server) bool { return s.HealthPort != 0 }) {
		path = healthPortPath
	}
	if path != "" {
		out.CustomCheck = &edgelbclient.CustomCheck{HTTPChk: true, HTTPChkMiscStr: "GET " + path}
	}

	if traffic.Cookie != "" {
		// Backends of one host would overwrite each other's cookie under one name.
		_, service, _ := p.names.BackendOwner(b.Name)
		port := b.Name[strings.LastIndex(b.Name, ":")+1:]
		cookie := fmt.Sprintf("cookie %s-%s-%s insert indirect nocache httponly", traffic.Cookie, service.Name, port)
		if o.Redirect || !slices.ContainsFunc(o.Listeners, func(l model.Listener) bool { return l.Protocol == model.HTTP }) {
			cookie += " secure"
		}
		out.RewriteHTTP.Sticky = &edgelbclient.Sticky{CustomStr: cookie}
	}
}

// services returns an Edge-LB service for each Service of a backend.
func (p *planner) services(o *owner, b model.Backend) (services []edgelbclient.Service) {
	total := 0
	for _, s := range b.Split {
		total += s.Weight
	}
	for _, s := range b.Servers() {
		service, options := p.server(o, b, s)
		if s.Service != "" {
			// At weight 0, HAProxy would still send the clients that have a cookie.
			weight := fmt.Sprintf("weight %d", s.Weight)
			if s.Weight == 0 {
				weight = "disabled"
			}
			options = append(options, weight, model.ServerNote(s.Service, s.Weight, total))
		}
		service.Endpoint.MiscStr = strings.Join(options, " ")
		services = append(services, service)
	}
	return services
}

func (p *planner) server(o *owner, b model.Backend, s model.Server) (service edgelbclient.Service, options []string) {
	service = edgelbclient.Service{
		Mesos:    edgelbclient.MesosSelector{FrameworkName: p.desired.Settings.Cluster, TaskNamePattern: nodeTasks},
		Endpoint: edgelbclient.Endpoint{Type: edgelbclient.ContainerIP, Port: s.NodePort},
	}
	if s.NodePort == 0 {
		// Edge-LB wants a service, and HAProxy answers 503 where none is up.
		service = edgelbclient.Service{Endpoint: edgelbclient.Endpoint{
			Type: edgelbclient.FixedAddress, Address: "127.0.0.1", Port: 1, Check: edgelbclient.Check{Enabled: new(false)},
		}}
		options = []string{"disabled"}
	}
	if s.HealthPort != 0 {
		// A node that loses its last pod drops traffic, so it has to go quickly.
		service.Endpoint.Check.CustomStr = fmt.Sprintf("port %d inter 1s fall 2", s.HealthPort)
	}

	switch {
	case s.TLS == model.TLSOff, s.TLS == model.TLSAsLive && !p.speaksTLS(o, b, s):
	case b.Substitute:
		options = append(options, "# "+serverTLS) // remembered for when the Service is back
	case s.HealthPort != 0:
		options = append(options, trafficTLS)
	default:
		options = append(options, serverTLS)
	}
	if option := sendProxy[trafficOf(o, b).Proxy]; option != "" {
		options = append(options, option)
		if s.HealthPort == 0 {
			options = append(options, "check-send-proxy")
		}
	}
	return service, options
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
	return strings.Contains(end.MiscStr, serverTLS) || strings.HasPrefix(end.Check.CustomStr, "port ") && strings.Contains(end.MiscStr, trafficTLS)
}

// speaksTLS reports whether the live pool speaks TLS to a server's Service,
// under this name or, if the Ingress now spells the port otherwise, another. A
// Service that joins a split follows the others of which nothing is stated.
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
