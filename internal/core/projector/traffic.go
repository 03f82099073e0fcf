package projector

import (
	"cmp"
	"maps"
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/feature"
	"github.com/edgesync/edgesync/internal/core/kinds"
	"github.com/edgesync/edgesync/internal/core/model"
)

// target is a Service that a backend is meant to send to.
type target struct {
	annotation.Share
	// twin is the companion that it waits for, if its fault is twinPending.
	twin events.Ref
	// fault says why it cannot be reached. The fields after it are then zero.
	fault   string
	service *events.Service
	port    events.ServicePort
	// ownPort is the number of port, for a canary that is not on its main Service's.
	ownPort int
	tls     model.BackendTLS
	// stated is what other controllers would read from the Service for an Ingress.
	stated annotation.Config
}

// sharesOf returns a main Service's split, or else the Service alone.
func sharesOf(c annotation.Config, main string) []annotation.Share {
	if shares := c.Splits[main]; shares != nil {
		return shares
	}
	return []annotation.Share{{Service: main, Weight: 1}}
}

// reach looks up a share's Service, on the first of the ports that the Service
// has. The target has a fault if that port cannot be reached.
func (s *State) reach(owner events.Ref, share annotation.Share, ports ...events.PortRef) target {
	t := target{Share: share}
	ref := sibling(owner, events.KindService, share.Service)
	for _, want := range ports {
		t.port, t.fault = s.servicePort(ref, want)
		if t.fault != noSuchPort {
			break
		}
	}
	if t.fault == twinPending {
		t.twin = s.twinRef(ref)
	}
	if t.fault == "" {
		t.service = s.objects[ref].Service
	}
	if t.fault == "" && owner.Kind == events.KindIngress && s.objects[owner] != nil {
		t.stated, _ = annotation.ParseBackend(s.objects[ref], s.objects[owner]) // reviewAnnotations tells its faults
	}
	return t
}

// serviceBackend returns the backend for a port of a LoadBalancer Service.
func (s *State) serviceBackend(t *translation, name string, obj *events.Object, port events.ServicePort, c annotation.Config) model.Backend {
	shares := sharesOf(c, obj.Name)
	number := events.PortRef{Number: port.Port}
	targets := []target{{Share: shares[0], service: obj.Service, port: port}}
	for _, share := range shares[1:] {
		targets = append(targets, s.reach(t.Ref, share, number, events.PortRef{Name: port.Name, Number: port.Port}))
	}
	for i := range targets {
		targets[i].tls = model.TLSOff
	}
	b, _ := t.backendFor(name, number, targets, c) // it has its own node port
	return b
}

// backendFor returns the backend that sends to targets, of which the first is
// the main Service. It returns false if that Service is needed and cannot be
// reached, and leaves it to the caller to say so.
func (t *translation) backendFor(name string, port events.PortRef, targets []target, c annotation.Config) (model.Backend, bool) {
	main := targets[0]
	b := model.Backend{Name: name, NodePort: main.port.NodePort, TLS: main.tls}
	split := c.Splits[main.Service] != nil || len(targets) > 1
	if split {
		targets = t.reachable(port, targets)
	}
	if len(targets) == 0 || targets[0].fault != "" {
		return b, false
	}

	serving := slices.DeleteFunc(slices.Clone(targets), func(x target) bool { return x.Weight == 0 })
	b.Balance = t.balance(cmp.Or(c.Traffic.Balance, main.stated.Traffic.Balance), split, append(slices.Clone(serving), main))
	// One backend has one kind of check. A node with no pod of a Local Service
	// fails the check of the node port too, only more slowly.
	healthPorts := len(serving) > 0 && !slices.ContainsFunc(serving, func(x target) bool { return x.service.HealthCheckNodePort == 0 })
	if healthPorts && c.Traffic.HealthPath != "" {
		t.warn(model.AnnotationWarning, "%s is not used for Service %q: with externalTrafficPolicy Local, its healthCheckNodePort is checked. "+
			"Make the path the pods' readiness probe", feature.HealthPathKey, main.Service)
	}
	if !split {
		b.HealthPort = main.service.HealthCheckNodePort
		return b, true
	}

	for i, weight := range t.weigh(targets, b.Balance) {
		x := targets[i]
		server := model.Server{Service: x.Service, NodePort: x.port.NodePort, Port: x.ownPort, TLS: x.tls, Weight: weight}
		if healthPorts {
			server.HealthPort = x.service.HealthCheckNodePort
		}
		b.Split = append(b.Split, server)
		if x.service.Local && weight > 0 && len(serving) > 1 {
			t.warn(model.AnnotationWarning, "the share of Service %q grows with the number of nodes that run its pods, since its "+
				"externalTrafficPolicy is Local; use Cluster, or run each Service of the split on equally many nodes", x.Service)
		}
	}
	return b, true
}

// reachable returns the targets of a split that can be reached, or none if the
// traffic has nowhere to go.
func (t *translation) reachable(port events.PortRef, targets []target) []target {
	var found, lost []target
	for _, x := range targets {
		// While the log lags, it can show one node port on two Services, and
		// HAProxy would refuse that.
		if x.fault == "" && slices.ContainsFunc(found, func(o target) bool { return o.port.NodePort == x.port.NodePort }) {
			x.fault = "another Service of the split has the same node port (give each its own)"
		}
		if x.fault == "" {
			found = append(found, x)
		} else {
			lost = append(lost, x)
		}
	}
	main := targets[0]
	weighted := func(x target) bool { return x.Weight > 0 }
	meanwhile := "its share goes to the rest"
	if slices.ContainsFunc(lost, weighted) && !slices.ContainsFunc(found, weighted) {
		// A canary at 0 has not been released, so only the main Service steps in.
		if main.fault != "" {
			found = nil
		} else {
			found[0].Weight, meanwhile = 1, "its share goes to the main Service"
		}
	}
	for _, x := range lost {
		if t.awaitsTwin(x) {
			continue
		}
		// The main Service may be deleted once a canary has taken over. If
		// nothing can be reached, the caller reports the main Service.
		quiet := x.Weight == 0 || len(found) == 0
		if quiet && x.Service == main.Service {
			continue
		}
		if len(found) == 0 {
			meanwhile = "the split is not in effect"
		}
		t.warn(model.InvalidBackendService, "port %s of Service %q, in the split of %q, cannot be reached: %s; meanwhile %s",
			port, x.Service, main.Service, x.fault, meanwhile)
	}
	return found
}

// balance chooses the method for a backend with these targets.
func (t *translation) balance(stated feature.Balance, split bool, targets []target) feature.Balance {
	if i := slices.IndexFunc(targets, func(x target) bool { return x.service != nil && x.service.ClientIPAffinity }); i >= 0 {
		if stated != "" && stated != feature.BySource {
			t.warn(model.AnnotationWarning, "%s is not used for Service %q, whose sessionAffinity is ClientIP; remove one of the two",
				feature.BalanceKey, targets[i].Service)
		}
		return feature.BySource
	}
	if !split {
		return stated
	}
	if stated == feature.LeastConn {
		t.warn(model.AnnotationWarning, "%s: a split uses roundrobin, since leastconn ignores weights under light load", feature.BalanceKey)
		stated = ""
	}
	return cmp.Or(stated, feature.RoundRobin)
}

// weigh returns HAProxy's weight for each target.
func (t *translation) weigh(targets []target, method feature.Balance) []int {
	wanted := make([]int, len(targets))
	for i, x := range targets {
		wanted[i] = x.Weight
	}
	weights := scaleWeights(wanted)
	if method == feature.BySource {
		weights = hashWeights(wanted)
	}
	total := sum(wanted)
	scaled := sum(weights)
	for i, x := range targets {
		// Warn of a share that is over one and a half times the wanted one.
		got := int64(weights[i]) * int64(total)
		want := int64(x.Weight) * int64(scaled)
		if 2*got > 3*want {
			t.warn(model.AnnotationWarning, "Service %q gets %s of the traffic, not %s: HAProxy's weights go no finer",
				x.Service, model.Percent(weights[i], scaled), model.Percent(x.Weight, total))
		}
	}
	return weights
}

// reviewTraffic makes the checks that need all of an owner's backends.
func (t *translation) reviewTraffic(obj *events.Object, c annotation.Config) {
	copies := 2 * len(t.Backends)
	if obj.Ingress != nil {
		copies = len(t.Backends) - 1 // the fallback is everyone's
		unused := maps.Clone(c.Splits)
		for to := range kinds.Backends(obj.Ingress) {
			delete(unused, to.Service)
		}
		for _, main := range slices.Sorted(maps.Keys(unused)) {
			t.warn(model.AnnotationWarning, "%s: no rule sends to Service %q, so its split has no effect; correct the name", annotation.SplitKey, main)
		}
	}
	listed, _ := t.Sources.Listed()
	if copies*len(listed) > model.MaxRangeCopies {
		t.refuse("its %d source ranges would be written %d times, which is more than the %d entries that one object may add to a pool; merge some",
			len(listed), copies, model.MaxRangeCopies)
	}
}
