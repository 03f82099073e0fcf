package annotation

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/events"
)

// Skipped is an annotation or a field that would change traffic elsewhere, and
// has no effect here.
type Skipped struct {
	Key string
	// Service is set if the key is on a Service that an Ingress sends to.
	Service string
	// Advice is empty if edgesync has nothing like it.
	Advice string
}

// maxListed bounds the keys that one message names.
const maxListed = 12

// SkippedWarning returns an object's one warning about all that it skips.
func SkippedWarning(skipped []Skipped) string {
	shown := skipped[:min(len(skipped), maxListed)]
	var advice []string
	keys := map[string][]string{}
	for _, s := range shown {
		if keys[s.Advice] == nil {
			advice = append(advice, s.Advice)
		}
		name := quoteKey(s.Key)
		if s.Service != "" {
			name += fmt.Sprintf(" on Service %q", s.Service)
		}
		keys[s.Advice] = append(keys[s.Advice], name)
	}
	var groups []string
	for _, text := range advice {
		group := strings.Join(keys[text], ", ")
		if text == "" {
			text = "edgesync has no equivalent"
		}
		groups = append(groups, group+" ("+text+")")
	}
	return fmt.Sprintf("it is served without %s%s; remove each, or list it in %s", strings.Join(groups, ", "), andMore(len(skipped)), IgnoreKey)
}

// KeyList names keys in a message.
func KeyList(keys []string) string {
	var quoted []string
	for _, key := range keys[:min(len(keys), maxListed)] {
		quoted = append(quoted, quoteKey(key))
	}
	return strings.Join(quoted, ", ") + andMore(len(keys))
}

func andMore(total int) string {
	if total <= maxListed {
		return ""
	}
	return fmt.Sprintf(" and %d more", total-maxListed)
}

// quoteKey is quote with room for the clouds' keys, which have to be copied whole.
func quoteKey(key string) string { return fmt.Sprintf("%.128q", key) }

// skipField notes a field of a Service. IgnoreKey may give its last name alone.
func (p *parser) skipField(field, advice string) {
	name := field[strings.LastIndex(field, ".")+1:]
	if !p.ignores(field) && !p.ignores(name) {
		p.cfg.Skipped = append(p.cfg.Skipped, Skipped{Key: field, Advice: advice})
	}
}

func (p *parser) balancerFields() {
	service := p.obj.Service
	if service.LoadBalancerIP != "" {
		p.skipField("spec.loadBalancerIP", "the address is the pool's; choose that with "+PoolKey)
	}
	if service.NeedsIPv6 {
		p.skipField("spec.ipFamilies", "a pool speaks only IPv4")
	}
	if service.AffinitySeconds != 0 {
		p.skipField("spec.sessionAffinityConfig", "the pool keeps a client on its node with no time limit")
	}
}

var http2Protocols = words("kubernetes.io/h2c h2c h2 http2 grpc grpcs")

func (p *parser) backendFields(ports []events.ServicePort) {
	speaksHTTP2 := func(port events.ServicePort) bool { return indexFold(http2Protocols, port.AppProtocol) >= 0 }
	if slices.ContainsFunc(ports, speaksHTTP2) {
		p.skipField("spec.ports.appProtocol", onlyHTTP1)
	}
}

func hasSkippedFields(s *events.Service) bool {
	return s.LoadBalancerIP != "" || s.NeedsIPv6 || s.AffinitySeconds != 0
}
