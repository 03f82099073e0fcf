package projector

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/kinds"
	"github.com/edgesync/edgesync/internal/core/model"
)

// backendTLS goes by the port's appProtocol, then a probe.
func (t *ingressTranslator) backendTLS(service events.Ref, port events.ServicePort) model.BackendTLS {
	if stated := statedTLS(port); stated != model.TLSAsLive {
		return stated
	}
	switch tls, probed := t.state.probes[probeKey{service, port.Port}]; {
	case !probed || !t.state.settings.ProbeBackends:
		return model.TLSAsLive
	case tls:
		return model.TLSProbed
	}
	return model.TLSOff
}

func statedTLS(port events.ServicePort) model.BackendTLS {
	switch strings.ToLower(port.AppProtocol) {
	case "https", "kubernetes.io/wss":
		return model.TLSOn
	case "http", "kubernetes.io/ws":
		return model.TLSOff
	}
	return model.TLSAsLive
}

func (s *State) applyProbe(e *events.Event) {
	if s.objects[e.Object.Ref] != nil {
		s.probes[probeKey{e.Object.Ref, e.Probe.Port}] = e.Probe.TLS
		s.touchUsers(e.Object.Ref)
	}
}

// ProbeTarget is a port of a Service of which nobody has said whether it
// speaks TLS.
type ProbeTarget struct {
	Service events.Ref
	Port    int
	// Last is the last probe's result, or nil.
	Last *bool
}

// ProbeTargets returns the ports that Ingresses send to and that only a probe
// can tell about, in order.
func (s *State) ProbeTargets() []ProbeTarget {
	keys := set[probeKey]{}
	for _, o := range s.owners {
		if !o.present() || o.object.Ingress == nil {
			continue
		}
		// A server that expects a PROXY header would refuse any handshake.
		if o.config.BackendTLS != model.TLSAsLive || o.config.Traffic.Proxy != "" {
			continue
		}
		for to := range kinds.Backends(o.object.Ingress) {
			for _, share := range sharesOf(*o.config, to.Service) {
				service := sibling(o.Ref, events.KindService, share.Service)
				if port, fault := s.servicePort(service, to.Port); fault == "" && statedTLS(port) == model.TLSAsLive {
					keys.add(probeKey{service, port.Port})
				}
			}
		}
	}
	var targets []ProbeTarget
	for _, key := range slices.SortedFunc(maps.Keys(keys), probeKey.compare) {
		target := ProbeTarget{Service: key.Service, Port: key.Port}
		if tls, probed := s.probes[key]; probed {
			target.Last = &tls
		}
		targets = append(targets, target)
	}
	return targets
}

func (k probeKey) compare(o probeKey) int {
	return cmp.Or(k.Service.Compare(o.Service), cmp.Compare(k.Port, o.Port))
}
