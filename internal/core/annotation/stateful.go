package annotation

import (
	"maps"
	"math"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/edgesync/edgesync/events"
)

// The annotations that need companion Services.
const (
	PerPodPortsKey = Prefix + "per-pod-ports"
	ExposeKey      = Prefix + "expose"
)

// HasPodPorts reports whether an object asks for per-pod ports, validly or not.
func HasPodPorts(obj *events.Object) bool {
	return obj.Service != nil && AskForPodPorts(obj.Annotations)
}

// AskForPodPorts reports whether annotations have the key for per-pod ports. A
// misspelt one counts, so that it makes a Service invalid and does not remove it.
func AskForPodPorts(annotations map[string]string) bool {
	for key := range annotations {
		if resembles(key, PerPodPortsKey) {
			return true
		}
	}
	return false
}

func (p *parser) stateful() {
	if _, found := p.obj.Annotations[ExposeKey]; found {
		p.report.fail("%s belongs on a StatefulSet, and needs --companion-services; remove it", ExposeKey)
	}
	text, found := p.obj.Annotations[PerPodPortsKey]
	if !found {
		return
	}
	if p.obj.Service == nil {
		p.report.fail("%s belongs on a Service in front of a StatefulSet; remove it", PerPodPortsKey)
		return
	}
	before := p.report.failures
	doc := &document{name: PerPodPortsKey, report: p.report}
	p.cfg.PodPorts = portMap(doc.open(text), p.obj.Service.Ports, "the Service")
	if len(p.cfg.PodPorts) == 0 && p.report.failures == before {
		p.report.fail(`%s names no port; write one such as "5432: 15432", or remove the annotation`, PerPodPortsKey)
	}
}

// portMap reads pool ports by the names or numbers of an object's ports, and
// returns them by number. A bare number is for the only TCP port.
func portMap(v value, ports []events.ServicePort, whose string) map[int]int {
	if v.absent() {
		return nil
	}
	mapped := map[int]int{}
	switch tcp := tcpPorts(ports); {
	case v.is(yaml.ScalarNode) && len(tcp) == 1:
		if to, ok := v.port(); ok {
			mapped[tcp[0].Port] = to
		}
	case !v.is(yaml.MappingNode):
		v.fail(`found %s, and %s has %d TCP ports; write "PORT: POOL-PORT" for each, such as "5432: 15432"`, v.describe(), whose, len(tcp))
	default:
		for pair := range slices.Chunk(v.node.Content, 2) {
			key := value{node: pair[0], line: pair[0].Line, path: v.path, doc: v.doc}
			from, known := namedPort(key, tcp, whose)
			if !known {
				continue
			}
			entry := v.child(trim(pair[0].Value), pair[1], key.line)
			if _, twice := mapped[from]; twice {
				entry.fail("port %d is given twice; keep one", from)
			} else if to, ok := entry.required("15432").port(); ok {
				mapped[from] = to
			}
		}
	}
	return mapped
}

func tcpPorts(ports []events.ServicePort) []events.ServicePort {
	return slices.DeleteFunc(slices.Clone(ports), func(p events.ServicePort) bool { return p.Protocol != "TCP" })
}

// namedPort returns the number of the port that a value names.
func namedPort(v value, tcp []events.ServicePort, whose string) (int, bool) {
	text, ok := v.required("5432").text()
	if !ok {
		return 0, false
	}
	for _, port := range tcp {
		if text == port.Name || text == strconv.Itoa(port.Port) {
			return port.Port, true
		}
	}
	v.fail("%s has no TCP port %s; give the name or the number of one that it has", whose, quote(text))
	return 0, false
}

// PodPortsFault says why pods with these ordinals cannot all have their ports,
// or returns "". bases is a Config's PodPorts, and taken has the pool ports that
// the same Service uses for all its pods together.
func PodPortsFault(bases map[int]int, start, replicas int, taken []int) string {
	if replicas <= 0 {
		return ""
	}
	span := func(port int) (first, last int) { return bases[port] + start, bases[port] + start + replicas - 1 }
	describe := func(port int) string {
		first, last := span(port)
		return "port " + strconv.Itoa(port) + " needs pool ports " + strconv.Itoa(first) + " to " + strconv.Itoa(last)
	}
	ports := slices.Sorted(maps.Keys(bases))
	for i, port := range ports {
		first, last := span(port)
		if last > math.MaxUint16 {
			return describe(port) + ", and the last port is 65535; lower its base"
		}
		if at := slices.IndexFunc(taken, func(own int) bool { return first <= own && own <= last }); at >= 0 {
			return describe(port) + ", but the Service itself is published on " + strconv.Itoa(taken[at]) + "; choose another base"
		}
		for _, other := range ports[:i] {
			if from, to := span(other); first <= to && from <= last {
				return describe(other) + ", and " + describe(port) + "; set the bases further apart"
			}
		}
	}
	return ""
}
