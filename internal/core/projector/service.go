package projector

import (
	"cmp"
	"iter"
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/companion"
	"github.com/edgesync/edgesync/internal/core/kinds"
	"github.com/edgesync/edgesync/internal/core/model"
)

type serviceKind struct{}

// translate adds a Service's own ports if we are its load balancer, and then
// those of its pods.
func (serviceKind) translate(s *State, t *translation, o *owner) {
	obj, c := o.object, *o.config
	if s.followExposure(t, obj) {
		return
	}
	names := model.NamesFor(s.settings)
	if obj.Service.Ours() {
		s.translateBalancer(t, names, obj, c)
	} else if len(c.Splits) > 0 {
		t.warn(model.AnnotationWarning, "%s has no effect: only the ports of a LoadBalancer that edgesync serves are split, "+
			"never those of single pods; remove it", annotation.SplitKey)
	}
	if annotation.HasPodPorts(obj) {
		s.translatePodPorts(t, names, obj, c)
	}
}

func (serviceKind) eachBackend(obj *events.Object, visit func(string, ...events.PortRef)) {
	if !obj.Service.Ours() {
		return
	}
	for _, port := range obj.Service.Ports {
		if port.Protocol == tcp {
			visit(obj.Name, events.PortRef{Number: port.Port}, events.PortRef{Name: port.Name, Number: port.Port})
		}
	}
}

func (serviceKind) usesDefaults() bool { return false }

// ownsStatus is false for a Service of which only the pods have ports.
func (serviceKind) ownsStatus(obj *events.Object) bool { return obj.Service.Ours() }

func (serviceKind) quotaPorts(entries events.Holding) int { return len(entries.Frontends) }

func (s *State) translateBalancer(t *translation, names model.Names, obj *events.Object, c annotation.Config) {
	for _, port := range obj.Service.Ports {
		if port.Protocol != tcp {
			t.warn(model.UnsupportedProtocol, "port %d/%s is not published: Edge-LB carries only TCP; "+
				"reach it through its node port instead", port.Port, port.Protocol)
			continue
		}
		if port.NodePort == 0 {
			t.refuse("port %d has no node port, and Edge-LB reaches a Service through those alone; "+
				"give it a nodePort, or set allocateLoadBalancerNodePorts to true", port.Port)
			continue
		}
		listener := model.Listener{Name: names.ServicePort(obj.Ref, port.Port), Protocol: model.TCP, Port: port.Port}
		if mapped, stated := c.Ports[port.Port]; stated {
			listener.Port = mapped
		}
		if c.Spec.Cloud != "" {
			listener.Port = 0 // the cloud load balancer finds it by name
		}
		t.Listeners = append(t.Listeners, listener)
		t.Backends = append(t.Backends, s.serviceBackend(t, listener.Name, obj, port, c))
	}
}

const noSuchPort = "the Service has no such port (correct the port)"

// servicePort finds a port that Edge-LB can reach, or says why there is none.
func (s *State) servicePort(ref events.Ref, want events.PortRef) (_ events.ServicePort, fault string) {
	obj := s.objects[ref]
	if obj == nil {
		return events.ServicePort{}, "the Service does not exist (create it, or correct the name)"
	}
	if obj.Service.Type == "ExternalName" {
		return events.ServicePort{}, companion.SelectorFault(obj.Service) + " (name a Service that has some)"
	}
	fault = noSuchPort
	for _, port := range obj.Service.Ports {
		switch {
		case !kinds.IsPort(port, want):
		case port.Protocol != tcp:
			fault = "it is not a TCP port (name one that is)"
		case port.NodePort == 0:
			return s.throughTwin(obj, port)
		default:
			return port, ""
		}
	}
	return events.ServicePort{}, fault
}

func (s *State) touchNodePort(port int) { s.changedPools.add(s.sentTo[port]...) }

// NodePortInUse reports whether a backend of ours in some live pool sends to
// the port.
func (s *State) NodePortInUse(port int) bool { return len(s.sentTo[port]) > 0 }

// serviceWithNodePort returns the Service that has a node port. Between
// two lists the log can show two such Services, and then the newer one counts.
func (s *State) serviceWithNodePort(port int) (service events.Ref, found bool) {
	refs := s.nodePorts[port]
	if len(refs) == 0 {
		return events.Ref{}, false
	}
	return slices.MaxFunc(refs, func(a, b events.Ref) int {
		return cmp.Or(s.objects[a].Created.Compare(s.objects[b].Created), a.Compare(b))
	}), true
}

// nodePortsOf yields the TCP node ports of an object of any kind.
func nodePortsOf(obj *events.Object) iter.Seq[int] {
	return func(yield func(int) bool) {
		if obj.Service == nil {
			return
		}
		for _, port := range obj.Service.Ports {
			if port.Protocol == tcp && port.NodePort != 0 && !yield(port.NodePort) {
				return
			}
		}
	}
}

const tcp = "TCP"

// withNodePorts returns a copy in which a Service has made-up node ports. The API
// server allocates the real ones only after admission.
func withNodePorts(obj events.Object) *events.Object {
	if obj.Service != nil {
		obj.Service = new(*obj.Service)
		obj.Service.Ports = slices.Clone(obj.Service.Ports)
		for i := range obj.Service.Ports {
			obj.Service.Ports[i].NodePort = i + 1
		}
	}
	return &obj
}

// CapturedPorts returns the problems of a Service that has these addresses in
// its status, in a cluster without ipMode. There kube-proxy takes each of them
// for the Service on the Service's own ports, whatever a pool serves there.
func (s *State) CapturedPorts(ref events.Ref, status []model.Address) []events.Problem {
	o := s.owners[ref]
	if !s.Owns(ref) || o.object.Service == nil || !o.object.Service.Ours() {
		return nil
	}
	var problems []events.Problem
	for _, port := range o.object.Service.Ports {
		if port.Protocol != tcp || s.listensOn(ref, port.Port) {
			continue
		}
		for name, p := range s.pools {
			if p.listensAt(status, port.Port) {
				problems = append(problems, model.PortCaptured.Problem(ref, "pool %q serves something else on port %d of this Service's address, "+
					"but this cluster has no ipMode, so kube-proxy sends connections from pods and nodes to this Service instead; "+
					"change the Service's own port %[2]d to one that no pool uses for anything else", name, port.Port))
			}
		}
	}
	slices.SortFunc(problems, model.CompareProblems)
	return problems
}
