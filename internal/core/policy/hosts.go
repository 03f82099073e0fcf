package policy

import (
	"slices"
	"strings"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// anyHost grants every request, whatever other rules say.
const anyHost = "*"

func (g Grant) everyHost() bool { return slices.Contains(g.rule.Hosts, anyHost) }

func (g Grant) hostFaults(o *model.Owner) (faults []string) {
	if o.Kind != events.KindIngress || g.everyHost() {
		return nil
	}
	onlyDefault := len(o.Hosts) == 0 && o.Default != ""
	if onlyDefault || slices.Contains(o.Hosts, "") {
		faults = append(faults, g.denies("take the requests of every host in pool %q; give the Ingress rules that each name a host", g.Pool))
	}
	var refused []string
	for _, host := range o.Hosts {
		if host != "" && !g.grants(host) {
			refused = append(refused, host)
		}
	}
	if len(refused) > 0 {
		faults = append(faults, g.denies("use these hosts in pool %q: %s; %s", g.Pool, some(refused), g.mayUse(g.rule.Hosts)))
	}
	return faults
}

// certificateFaults goes by the names in the certificate, not by spec.tls:
// HAProxy presents it to whoever asks for one of them.
func (g Grant) certificateFaults(secret string, facts *events.Secret) []string {
	granted := slices.Concat(g.rule.Hosts, g.rule.CertificateNames)
	if slices.Contains(granted, anyHost) {
		return nil
	}
	var refused []string
	for _, name := range HostNames(facts) {
		if !slices.Contains(g.rule.CertificateNames, name) && !g.grants(name) {
			refused = append(refused, name)
		}
	}
	if len(refused) == 0 {
		return nil
	}
	return []string{g.denies("serve the certificate in Secret %q in pool %q, since it is also for: %s; %s",
		secret, g.Pool, some(slices.Compact(refused)), g.mayUse(granted))}
}

// HostNames returns the hosts for which HAProxy may present a certificate.
func HostNames(facts *events.Secret) (hosts []string) {
	for _, name := range slices.Concat(facts.DNSNames, facts.CommonNames) {
		// No Ingress can have a host such as "Shop Ltd".
		name = strings.TrimSuffix(strings.ToLower(name), ".")
		if pattern.CheckHost(name) == nil {
			hosts = append(hosts, name)
		}
	}
	return hosts
}

// Listed returns the names that the rule spells out. To grant a whole domain, or
// "*", to several namespaces is not to let them take each other's hosts in it.
func (g Grant) Listed() model.Listed {
	listed := model.Listed{Hosts: g.rule.Hosts, CertificateNames: g.rule.CertificateNames}
	if g.everyHost() {
		listed.Hosts = append(slices.Clip(listed.Hosts), "")
	}
	return listed
}

func (g Grant) mayUse(granted []string) string {
	if slices.ContainsFunc(granted, pattern.IsWildcard) {
		return "it may use, less the names that other namespaces are given: " + some(granted)
	}
	return "it may use: " + some(granted)
}

// grants reports whether the rule gives the namespace every name that host, which
// may be a wildcard, stands for. Where other namespaces have a narrower grant for
// a name, it is theirs.
func (g Grant) grants(host string) bool {
	granted := g.rule.Hosts
	own := narrowest(granted, host)
	if own == 0 {
		return false
	}
	for i := range g.policy.Rules {
		other := &g.policy.Rules[i]
		if model.MatchesAny(other.Namespaces, g.Namespace) || !model.MatchesAny(other.Pools, g.Pool) {
			continue
		}
		if narrowest(other.Hosts, host) > own {
			return false
		}
		wouldTake := func(theirs string) bool { return wildcardTakes(host, theirs) && !slices.Contains(granted, theirs) }
		if pattern.IsWildcard(host) && slices.ContainsFunc(other.Hosts, wouldTake) {
			return false
		}
	}
	return true
}

// narrowest rates the most specific grant that covers host: higher is more
// specific, and 0 means none.
func narrowest(granted []string, host string) (rating int) {
	for _, grant := range granted {
		switch domain, wildcard := strings.CutPrefix(grant, "*."); {
		case wildcard && strings.HasSuffix(host, "."+domain):
			rating = max(rating, len(domain))
		case grant == host:
			return len(host)
		}
	}
	return rating
}

// wildcardTakes reports whether a wildcard host, whose star is one label, matches a name.
func wildcardTakes(wildcard, name string) bool {
	label, domain, _ := strings.Cut(name, ".")
	return label != "*" && "*."+domain == wildcard
}
