package annotation

import (
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/edgesync/edgesync/events"
)

// Exposure is what a StatefulSet's annotations state.
type Exposure struct {
	// Wanted is false if the annotation is absent or says so.
	Wanted, Paused bool
	// Pool is empty if edgesync is to choose.
	Pool string
	// Ports gives the pool port of each container port that clients may reach.
	Ports map[int]int
	// PodPorts gives the base of those on which each pod can also be reached alone.
	PodPorts        map[int]int
	SourceRanges    []string
	Local           bool
	PublishNotReady bool
}

var exposeLevel = level{
	place: "at the top level",
	keys:  []string{"pool", "ports", "perPodPorts", "sourceRanges", "externalTrafficPolicy", "publishNotReadyAddresses"},
	hints: map[string]string{
		"name":                     `did you mean "pool"?`,
		"loadbalancersourceranges": `did you mean "sourceRanges"?`,
		"trafficpolicy":            `did you mean "externalTrafficPolicy"?`,
	},
}

// Exposes reports whether an object is a StatefulSet with an annotation of ours,
// valid or not. PausedKey counts, so that it works without any other.
func Exposes(obj *events.Object) bool {
	_, pauses := obj.Annotations[PausedKey]
	if obj.StatefulSet == nil {
		return false
	}
	return pauses || slices.ContainsFunc(slices.Collect(maps.Keys(obj.Annotations)), isOwn)
}

// ParseExposure is Parse for a StatefulSet.
func ParseExposure(obj *events.Object) (Exposure, error) {
	if !Exposes(obj) {
		return Exposure{}, nil
	}
	p := parser{obj: obj, report: new(report)}
	p.paused()
	for _, key := range slices.Sorted(maps.Keys(obj.Annotations)) {
		ours := key == ConfigKey || isOwn(key)
		if ours && key != ExposeKey {
			p.report.fail("annotation %s has no meaning on a StatefulSet; remove it, and use the keys of %s", quote(key), ExposeKey)
		}
	}
	var e Exposure
	if text, found := obj.Annotations[ExposeKey]; found {
		e = p.exposure(text)
	}
	e.Paused = p.cfg.Paused
	return e, p.report.err()
}

func (p *parser) exposure(text string) Exposure {
	before, set := p.report.failures, p.obj.StatefulSet
	root := (&document{name: ExposeKey, report: p.report}).open(text)
	if root.absent() && p.report.failures == before {
		// A template that rendered to nothing may have been meant to limit access.
		p.report.fail(`%s is empty; write "true" to publish every TCP port to everybody, or give its keys`, ExposeKey)
	} else if root.is(yaml.ScalarNode) {
		switch keyword(root.node.Value) {
		case "false":
			return Exposure{}
		case "true":
			root.node = nil
		}
	}
	top, _ := root.mapping(exposeLevel)

	p.name(top.get("pool"))
	policy, _ := top.get("externalTrafficPolicy").oneOf("Cluster", "Local")
	e := Exposure{
		Wanted: true, Pool: p.cfg.Pool, Local: policy == "Local",
		Ports:        exposedPorts(top.get("ports"), set.Ports),
		SourceRanges: exposedRanges(top.get("sourceRanges")),
	}
	e.PublishNotReady, _ = top.get("publishNotReadyAddresses").boolean()
	perPod := top.get("perPodPorts")
	if p.report.failures > before {
		return e
	}
	exposed := slices.DeleteFunc(slices.Clone(set.Ports), func(port events.ServicePort) bool { return e.Ports[port.Port] == 0 })
	e.PodPorts = portMap(perPod, exposed, "what is exposed")

	own := slices.Sorted(maps.Values(e.Ports))
	switch fault := PodPortsFault(e.PodPorts, set.Start, set.Replicas, own); {
	case len(own) == 0:
		p.report.fail("%s: the pod template declares no TCP port; add one to a container's ports", ExposeKey)
	case len(slices.Compact(own)) < len(e.Ports):
		top.get("ports").fail("two ports want the same pool port; change one")
	case fault != "":
		perPod.fail("%s", fault)
	}
	return e
}

// exposedPorts reads a list of ports, or a mapping of them to pool ports. Without
// the key, it returns all TCP ports.
func exposedPorts(v value, ports []events.ServicePort) map[int]int {
	const whose = "the pod template"
	if v.is(yaml.MappingNode) && !v.absent() {
		return portMap(v, ports, whose)
	}
	mapped := map[int]int{}
	tcp := tcpPorts(ports)
	if v.node == nil {
		for _, port := range tcp {
			mapped[port.Port] = port.Port
		}
	} else if v.absent() {
		v.fail("is empty; name a port, or remove the key to publish them all")
	}
	for _, item := range v.list() {
		if port, ok := namedPort(item, tcp, whose); ok {
			mapped[port] = port
		}
	}
	return mapped
}

func exposedRanges(v value) (ranges []string) {
	if v.node != nil && v.absent() {
		v.fail("is empty; name a range, or remove the key to let everybody connect")
	}
	for _, item := range v.list() {
		text, ok := item.required("10.0.0.0/8").text()
		if !ok {
			continue
		}
		switch prefix, ok := parseRange(text); {
		case !ok:
			item.fail("%s is not an address range; write each like 10.0.0.0/8, 192.0.2.7 or 2001:db8::/32", quote(text))
		case prefix != prefix.Masked():
			item.fail("%s could mean one address or a network; write %s or %s", quote(text), prefix.Addr(), prefix.Masked())
		default:
			ranges = append(ranges, prefix.String())
		}
	}
	return ranges
}
