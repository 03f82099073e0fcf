package projector

import (
	"slices"
	"strconv"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/kinds"
	"github.com/edgesync/edgesync/internal/core/model"
)

// A pin says which Service gets each request. The node ports in it are only how
// those were reached at the time, so they are looked up again.

// pinnedServer is a Service that a backend of a pin sends to.
type pinnedServer struct {
	backend string
	owner   events.Ref
	// name is what the backend calls the Service, which for a fallback is not its own.
	name     string
	service  events.Ref
	port     events.PortRef
	nodePort int
}

type pinnedPort struct {
	pool string
	port events.PortRef
}

// indexPins reads the pins again, after a change to one or to the settings.
func (s *State) indexPins() {
	s.worklist = nil
	s.pinnedTo = index[events.Ref, pinnedPort]{}
	for name, p := range s.pools {
		p.pinned = nil
		for _, d := range s.Pins(name) {
			p.pinned = slices.DeleteFunc(p.pinned, func(server pinnedServer) bool { return server.owner == d.Object() })
			p.pinned = append(p.pinned, s.serversOf(d.Pin)...)
		}
		for _, server := range p.pinned {
			s.pinnedTo.add(server.service, pinnedPort{name, server.port})
		}
	}
}

func (s *State) serversOf(pin *events.Pin) (servers []pinnedServer) {
	entries, err := edgelbclient.ParsePool(pin.Entries)
	if err != nil {
		return nil // the plan reports that
	}
	names := model.NamesFor(s.settings)
	for i := range entries.HAProxy.Backends {
		b := &entries.HAProxy.Backends[i]
		owner, main, ours := names.BackendOwner(b.Name)
		for j := range b.Services {
			end := &b.Services[j].Endpoint
			if !ours || end.Type == edgelbclient.FixedAddress {
				continue
			}
			server := pinnedServer{backend: b.Name, owner: owner, service: main, port: portOfBackend(b.Name), nodePort: end.Port}
			if name, _, noted := model.ReadServerNote(end.MiscStr); noted {
				server.service.Name = name
			}
			if port := model.NotedPort(end.MiscStr); port != 0 {
				server.port = events.PortRef{Number: port}
			}
			server.name = server.service.Name
			if model.IsFallback(b.Name) {
				server.service = s.settings.DefaultBackend.Service
				server.port = s.settings.DefaultBackend.Port
			}
			servers = append(servers, server)
		}
	}
	return servers
}

func portOfBackend(name string) events.PortRef {
	port := name[strings.LastIndex(name, ":")+1:]
	if number, err := strconv.Atoi(port); err == nil {
		return events.PortRef{Number: number}
	}
	return events.PortRef{Name: port}
}

// ServicesOf returns the Services that a pin would send to, in order.
func (s *State) ServicesOf(pin *events.Pin) []events.Ref {
	services := set[events.Ref]{}
	for _, server := range s.serversOf(pin) {
		services.add(server.service)
	}
	return sortedRefs(services)
}

// PinnedServices returns the Services that the pins in force send to, in order.
func (s *State) PinnedServices() []events.Ref { return sortedRefs(s.pinnedTo) }

// portsPinned returns the numbers of a Service's ports that pins send to.
func (s *State) portsPinned(service *events.Object) (numbers []int) {
	for pinned := range s.pinnedTo[service.Ref] {
		for _, port := range service.Service.Ports {
			if kinds.IsPort(port, pinned.port) {
				numbers = append(numbers, port.Port)
			}
		}
	}
	return numbers
}

func (s *State) reachPinned(server pinnedServer) target {
	return s.reach(server.service, annotation.Share{Service: server.service.Name}, server.port)
}

// pinnedServers returns where a pool's pinned Services are now, by backend.
func (s *State) pinnedServers(p *pool) map[string][]model.Server {
	servers := map[string][]model.Server{}
	for _, server := range p.pinned {
		if now, found := s.presentServer(server); found {
			now.Service = server.name
			servers[server.backend] = append(servers[server.backend], now)
		}
	}
	return servers
}

func (s *State) presentServer(server pinnedServer) (_ model.Server, found bool) {
	// The default backend stood in for a Service that was missing, and goes on doing so.
	holder, taken := s.serviceWithNodePort(server.nodePort)
	fallback := s.settings.DefaultBackend.Service
	if taken && s.parentOrSelf(holder) == fallback && server.service != fallback && server.owner.Kind == events.KindIngress {
		return model.Server{NodePort: server.nodePort}, true
	}
	if x := s.reachPinned(server); x.fault == "" {
		return model.Server{NodePort: x.port.NodePort, HealthPort: x.service.HealthCheckNodePort}, true
	}

	// Only its owner's spec leads to a pod's port, or to a canary's by its name.
	if server.owner.Kind != events.KindService || !s.Owns(server.owner) {
		return model.Server{}, false
	}
	backends := s.translate(s.owners[server.owner]).Backends
	at := slices.IndexFunc(backends, func(b model.Backend) bool { return b.Name == server.backend })
	if at < 0 {
		return model.Server{}, false
	}
	for _, now := range backends[at].Servers() {
		isMain := now.Service == "" && server.service == server.owner
		if (isMain || now.Service == server.name) && now.NodePort != 0 {
			return model.Server{NodePort: now.NodePort, HealthPort: now.HealthPort}, true
		}
	}
	return model.Server{}, false
}
