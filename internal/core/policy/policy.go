// Package policy reads the tenant policy, and says which of an owner's requests
// it does not grant. It is pure.
package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/model"
)

// Place is a namespace in a pool.
type Place struct {
	Namespace, Pool string
	// Generated says that the pool's name was made up for the namespace.
	Generated bool
}

// Grant is what a policy lets one namespace do in one pool.
type Grant struct {
	Place
	policy *events.Policy
	rule   *events.PolicyRule
	// number counts rules from 1, as people do.
	number int
}

// For returns the grant of the first rule that matches, or says why none does.
func For(p *events.Policy, at Place) (_ Grant, fault string) {
	var pools []string
	for i := range p.Rules {
		rule := &p.Rules[i]
		if !model.MatchesAny(rule.Namespaces, at.Namespace) {
			continue
		}
		if covers(rule, at) {
			return Grant{at, p, rule, i + 1}, ""
		}
		pools = append(pools, rule.Pools...)
		if rule.GeneratedPools {
			pools = append(pools, "one that is generated for it (name none)")
		}
	}
	if len(pools) == 0 {
		return Grant{}, fmt.Sprintf("no rule of the tenant policy names namespace %q; ask the operator for one", at.Namespace)
	}
	slices.Sort(pools)
	return Grant{}, fmt.Sprintf("the tenant policy does not let namespace %q use pool %q; in %s, name one of these pools: %s",
		at.Namespace, at.Pool, annotation.PoolKey, some(slices.Compact(pools)))
}

func covers(rule *events.PolicyRule, at Place) bool {
	if at.Generated && rule.GeneratedPools {
		return true
	}
	return model.MatchesAny(rule.Pools, at.Pool)
}

// denies returns a fault. The caller gives what follows "does not let namespace
// X".
func (g Grant) denies(format string, args ...any) string {
	return fmt.Sprintf("rule %d of the tenant policy does not let namespace %q ", g.number, g.Namespace) + fmt.Sprintf(format, args...)
}

// some lists the start of a list, for a message.
func some(items []string) string {
	const most = 8
	switch {
	case len(items) == 0:
		return "none"
	case len(items) > most:
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}

// Faults returns what an owner asks for and is not granted, whatever the live
// pool is like. secret returns what the log has of a certificate, or nil.
func (g Grant) Faults(o *model.Owner, secret func(events.Ref) *events.Secret) []string {
	faults := slices.Concat(g.hostFaults(o), g.portFaults(o))
	for _, c := range o.Certificates {
		if facts := secret(c.Secret); facts != nil {
			faults = append(faults, g.certificateFaults(c.Secret.Name, facts)...)
		}
	}
	if o.Spec.Cloud != "" && !g.rule.Cloud {
		faults = append(faults, g.denies("configure a cloud load balancer for pool %q; remove cloudProviderConfiguration", g.Pool))
	}
	if len(o.Import.Frontends)+len(o.Import.Backends) > 0 && !g.rule.Import {
		faults = append(faults, g.denies("import entries of pool %q; remove %s", g.Pool, annotation.ImportKey))
	}
	return faults
}

// isShared reports whether a listener is one that every Ingress may have. The
// protocol counts, since whoever comes first settles it for all.
func isShared(l model.Listener) bool {
	switch l.Protocol {
	case model.HTTP:
		return l.Port == annotation.DefaultHTTPPort
	case model.HTTPS:
		return l.Port == annotation.DefaultHTTPSPort
	}
	return false
}

func (g Grant) portFaults(o *model.Owner) []string {
	var refused, granted []string
	for _, l := range o.Listeners {
		within := func(r events.PortRange) bool { return r.From <= l.Port && l.Port <= r.To }
		// Only a cloud load balancer has dynamic ports, and its grant covers them.
		if !isShared(l) && l.Port != 0 && !slices.ContainsFunc(g.rule.Ports, within) {
			refused = append(refused, strconv.Itoa(l.Port))
		}
	}
	if len(refused) == 0 {
		return nil
	}
	for _, r := range g.rule.Ports {
		granted = append(granted, portText(r))
	}
	return []string{g.denies("use these ports of pool %q: %s; besides an Ingress's HTTP on 80 and HTTPS on 443, it may use: %s",
		g.Pool, some(slices.Compact(refused)), some(granted))}
}

func portText(r events.PortRange) string {
	if r.From == r.To {
		return strconv.Itoa(r.From)
	}
	return fmt.Sprintf("%d-%d", r.From, r.To)
}

// Barred returns the faults that depend on the live pool.
func (g Grant) Barred(o *model.Owner) model.Barred {
	most := g.rule.Resize
	return model.Barred{
		Create:   g.creationFault(o.Spec),
		CPUs:     sizeFault(g, "cpus", o.Spec.CPUs, model.ServerCPUs, most.CPUs),
		Memory:   sizeFault(g, "memory", o.Spec.Memory, model.ServerMemory, most.Memory),
		Size:     sizeFault(g, "size", o.Spec.Size, 1, most.Size),
		CatchAll: o.Default != "" && !g.everyHost(),
	}
}

func sizeFault[T int | float64](g Grant, key string, stated *T, zero, most T) string {
	switch {
	case stated == nil || cmp.Or(*stated, zero) <= most:
		return ""
	case most == 0:
		return g.denies("change the %s of pool %q; leave %[1]s out of %[3]s", key, g.Pool, annotation.ConfigKey)
	}
	return g.denies("give pool %q %s %v; state %v or less", g.Pool, key, cmp.Or(*stated, zero), most)
}

func (g Grant) creationFault(spec model.PoolSpec) string {
	may := g.rule.Create
	if may == nil {
		return g.denies("create pool %q; name a pool that exists, or ask the operator to create it", g.Pool)
	}
	switch role, network := spec.Placement(); {
	case !slices.Contains(may.Roles, role):
		return g.denies("create pool %q with role %q; state one of: %s", g.Pool, model.Clip(role), some(may.Roles))
	case network != "" && !slices.Contains(may.Networks, network):
		return g.denies("create pool %q on network %q; state one of: %s", g.Pool, model.Clip(network), some(may.Networks))
	case spec.Constraints != nil && !may.Constraints:
		return g.denies("create pool %q with constraints; leave them out of %s", g.Pool, annotation.ConfigKey)
	}
	return ""
}
