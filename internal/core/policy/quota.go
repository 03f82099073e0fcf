package policy

import (
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// Tally adds up what one namespace has in one pool.
type Tally struct {
	objects, routes, ports int
	// numbered has the ports that Ingresses can share, and that count once.
	numbered []int
}

// HasQuotas reports whether any rule of a policy, which may be nil, has a quota.
func HasQuotas(p *events.Policy) bool {
	return p != nil && slices.ContainsFunc(p.Rules, func(r events.PolicyRule) bool { return r.Quota != events.Quota{} })
}

// Keep counts a kept object, with the number of ports that it has to itself in
// the pool.
func (t *Tally) Keep(ports int) {
	t.objects++
	t.ports += ports
}

// Admit counts an owner if it fits into the quota, and otherwise says why not.
func (g Grant) Admit(t *Tally, o *model.Owner) (fault string) {
	next := *t
	next.objects++
	next.routes += len(o.Routes)
	if o.Default != "" {
		next.routes += max(len(o.Hosts), 1) // each host gets a rule for it
	}
	for _, l := range o.Listeners {
		if isShared(l) || slices.Contains(next.numbered, l.Port) {
			continue
		}
		next.ports++
		if l.Protocol != model.TCP && l.Port != 0 {
			next.numbered = append(slices.Clip(next.numbered), l.Port)
		}
	}

	quota := g.rule.Quota
	for _, c := range []struct {
		what            string
		had, next, most int
	}{
		{"objects", t.objects, next.objects, quota.Objects},
		{"routes", t.routes, next.routes, quota.Routes},
		{"ports", t.ports, next.ports, quota.Ports},
	} {
		// The message has no count that changes as other objects come and go.
		// Each such change would be a new Event for every object over the
		// quota.
		if c.most > 0 && c.next > c.most && c.next > c.had {
			return g.denies("have more than %d %s in pool %q, and published objects come first, then older ones; ask for less, remove another object, "+
				"or ask the operator for a larger quota", c.most, c.what, g.Pool)
		}
	}
	*t = next
	return ""
}
