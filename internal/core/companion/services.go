package companion

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
)

const (
	// PodNameLabel is on every pod of a StatefulSet.
	PodNameLabel = "statefulset.kubernetes.io/pod-name"
	// MaxPods keeps one mistyped number from using up the cluster's node ports.
	MaxPods = 256
)

func newService(ref events.Ref, role events.CompanionRole, parent *events.Object, spec events.Service) events.Object {
	spec.Companion = &events.Companion{Role: role, Parent: parent.Name, OwnerUID: parent.UID}
	return events.Object{Ref: ref, Service: &spec}
}

// copyPorts returns the chosen TCP ports, with only what leads to the pods.
func copyPorts(ports []events.ServicePort, chosen func(port int) bool) (copied []events.ServicePort) {
	for _, p := range ports {
		if p.Protocol == "TCP" && chosen(p.Port) {
			copied = append(copied, events.ServicePort{
				Name: p.Name, Protocol: p.Protocol, Port: p.Port, Target: cmp.Or(p.Target, events.PortRef{Number: p.Port}),
			})
		}
	}
	return copied
}

// SelectorFault says why no companion can find a Service's pods, or returns "".
func SelectorFault(s *events.Service) string {
	switch {
	case s.Type == "ExternalName":
		return "it is an ExternalName Service, which has no pods"
	case s.Pods == nil || len(s.Pods.Selector) == 0:
		return "it has no selector, and edgesync does not copy hand-made endpoints"
	}
	return ""
}

// Twin returns a class's NodePort twin of a Service with the chosen ports, or
// false if it needs none or can have none.
func Twin(parent *events.Object, class string, chosen func(port int) bool) (events.Object, bool) {
	s := parent.Service
	if s == nil || s.Type != "ClusterIP" || SelectorFault(s) != "" {
		return events.Object{}, false
	}
	ports := copyPorts(s.Ports, chosen)
	twin := newService(TwinRef(parent.Ref, class), events.CompanionTwin, parent, events.Service{
		Type: "NodePort", Ports: ports, Pods: &events.Pods{Selector: s.Pods.Selector, PublishNotReady: s.Pods.PublishNotReady},
		ClientIPAffinity: s.ClientIPAffinity,
	})
	twin.Service.Companion.Class = class
	return twin, len(ports) > 0
}

// Selects reports whether a Service sends to a StatefulSet's pods. Either may be
// nil, or of another kind.
func Selects(service, set *events.Object) bool {
	if service == nil || service.Service == nil || set == nil || set.StatefulSet == nil {
		return false
	}
	if service.Namespace != set.Namespace || SelectorFault(service.Service) != "" {
		return false
	}
	for key, want := range service.Service.Pods.Selector {
		if got, has := set.StatefulSet.Labels[key]; !has || got != want {
			return false
		}
	}
	return true
}

// PodName returns the name of a StatefulSet's pod.
func PodName(set events.Ref, ordinal int) string { return set.Name + "-" + strconv.Itoa(ordinal) }

// PodsFault says why a StatefulSet's pods cannot have a Service each, or
// returns "".
func PodsFault(set *events.Object) string {
	switch s := set.StatefulSet; {
	case s.Replicas > MaxPods:
		return fmt.Sprintf("StatefulSet %q has %d replicas, and each takes node ports; the limit is %d", set.Name, s.Replicas, MaxPods)
	case len(PodName(set.Ref, s.Start+max(s.Replicas-1, 0))) > MaxName:
		return fmt.Sprintf("the names of the pods of StatefulSet %q do not fit a label's %d characters; give it a shorter name", set.Name, MaxName)
	}
	return ""
}

// Pod returns the Service for one of the pods that a parent selects, with the
// ports that have a base.
func Pod(parent *events.Object, set events.Ref, ordinal int, bases map[int]int) events.Object {
	pods := parent.Service.Pods
	selector := maps.Clone(pods.Selector)
	selector[PodNameLabel] = PodName(set, ordinal)
	return newService(PodRef(parent.Ref, ordinal), events.CompanionPod, parent, events.Service{
		Type:  "NodePort",
		Ports: copyPorts(parent.Service.Ports, func(port int) bool { return bases[port] != 0 }),
		Pods:  &events.Pods{Selector: selector, PublishNotReady: pods.PublishNotReady},
		Local: true,
	})
}

// ExposeFault says why a StatefulSet cannot be exposed, or returns "".
func ExposeFault(set *events.Object, e annotation.Exposure) string {
	switch s := set.StatefulSet; {
	case len(set.Name) > MaxName:
		return fmt.Sprintf("its name does not fit a label's %d characters; give it a shorter one", MaxName)
	case len(s.Selector) == 0:
		return "its selector goes by none of its pods' labels, so no Service can find them; give it matchLabels"
	case s.ServiceName != "" && !serviceName.MatchString(s.ServiceName):
		return "its serviceName cannot be the name of a Service; correct it"
	case s.ServiceName == ClientRef(set.Ref).Name:
		return fmt.Sprintf("its serviceName is %q, which is the name of its Service for clients; choose another", s.ServiceName)
	case len(e.PodPorts) > 0:
		return PodsFault(set)
	}
	return ""
}

// Exposed returns the Services of a StatefulSet: the one for clients and, if it
// has a serviceName, the headless one.
func Exposed(set *events.Object, e annotation.Exposure) []events.Object {
	s := set.StatefulSet
	var inner, outer []events.ServicePort
	var bases []string
	for _, p := range namedPorts(s.Ports) {
		inner = append(inner, p)
		if p.Protocol != "TCP" || e.Ports[p.Port] == 0 {
			continue
		}
		if base := e.PodPorts[p.Port]; base != 0 {
			bases = append(bases, fmt.Sprintf("%d: %d", e.Ports[p.Port], base))
		}
		p.Port = e.Ports[p.Port]
		outer = append(outer, p)
	}

	client := newService(ClientRef(set.Ref), events.CompanionClient, set, events.Service{
		Type: "LoadBalancer", Ports: outer, SourceRanges: e.SourceRanges, Local: e.Local,
		Pods: &events.Pods{Selector: s.Selector, PublishNotReady: e.PublishNotReady},
	})
	client.Annotations = map[string]string{}
	if e.Pool != "" {
		client.Annotations[annotation.ConfigKey] = fmt.Sprintf("name: %q", e.Pool)
	}
	if len(bases) > 0 {
		client.Annotations[annotation.PerPodPortsKey] = "{" + strings.Join(bases, ", ") + "}"
	}
	if s.ServiceName == "" {
		return []events.Object{client}
	}
	ref := events.Ref{Kind: events.KindService, Namespace: set.Namespace, Name: s.ServiceName}
	return []events.Object{client, newService(ref, events.CompanionHeadless, set, events.Service{
		Type: "ClusterIP", Ports: inner, Pods: &events.Pods{Selector: s.Selector, PublishNotReady: e.PublishNotReady, Headless: true},
	})}
}

// namedPorts turns container ports into a Service's, in which each has to be
// there once, and under a name of its own.
func namedPorts(ports []events.ServicePort) (named []events.ServicePort) {
	for _, p := range ports {
		if slices.ContainsFunc(named, func(n events.ServicePort) bool { return n.Port == p.Port && n.Protocol == p.Protocol }) {
			continue
		}
		if p.Name == "" || slices.ContainsFunc(named, func(n events.ServicePort) bool { return n.Name == p.Name }) {
			// No container port's name can have two dashes in a row.
			p.Name = strings.ToLower(p.Protocol) + "--" + strconv.Itoa(p.Port)
		}
		p.Target = events.PortRef{Number: p.Port}
		named = append(named, p)
	}
	return named
}

// ManagedAnnotations are those of a companion that follow its parent. It keeps
// any others that people give it.
var ManagedAnnotations = []string{annotation.ConfigKey, annotation.PerPodPortsKey}

// InStep reports whether a live Service, which may be nil, is all that is wanted
// of it.
func InStep(live, want *events.Object) bool {
	if Of(live) == nil {
		return false
	}
	l, w := live.Service, want.Service
	if w.Companion.Role == events.CompanionTwin && l.ClientIPAffinity != w.ClientIPAffinity {
		return false
	}
	samePort := func(a, b events.ServicePort) bool {
		return a.Name == b.Name && a.Protocol == b.Protocol && a.Port == b.Port && a.Target == b.Target
	}
	sameTraffic := l.Type == w.Type && l.Local == w.Local && slices.Equal(l.SourceRanges, w.SourceRanges)
	samePods := reflect.DeepEqual(l.Pods, w.Pods) && slices.EqualFunc(l.Ports, w.Ports, samePort)
	sameAnnotations := !slices.ContainsFunc(ManagedAnnotations, func(key string) bool { return live.Annotations[key] != want.Annotations[key] })
	return *l.Companion == *w.Companion && sameTraffic && samePods && sameAnnotations
}
