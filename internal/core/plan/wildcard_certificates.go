package plan

import (
	"slices"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// Of the certificates for a name, Edge-LB's HAProxy prefers an ECDSA key to an RSA
// key, and only then the exact name to a wildcard.

// securedHosts says how each namespace serves HTTPS.
type securedHosts struct {
	// asked has the hosts with a rule on an HTTPS frontend, live or wanted.
	asked map[tenantHost]bool
	// keys has the preferred key type among the certificates with that very name.
	keys map[tenantHost]events.KeyType
	// bearers has the namespaces that have a certificate, and awaiting those that
	// name a Secret which is not usable yet.
	bearers, awaiting map[string]bool
}

func (p *planner) securedHosts() securedHosts {
	s := securedHosts{map[tenantHost]bool{}, map[tenantHost]events.KeyType{}, map[string]bool{}, map[string]bool{}}
	add := func(o *owner) {
		for _, c := range o.Certificates {
			s.bearers[o.Namespace] = s.bearers[o.Namespace] || c.Digest != ""
			s.awaiting[o.Namespace] = s.awaiting[o.Namespace] || c.Digest == ""
			for _, name := range usableNames(o, c) {
				if key := (tenantHost{o.Namespace, name}); s.keys[key] != events.ECDSA {
					s.keys[key] = o.KeyTypes[c.Secret.Name]
				}
			}
		}
	}
	for _, u := range p.certificates.served {
		s.bearers[u.owner.Namespace] = true
		if u.owner.treatment == kept {
			add(u.owner)
		}
	}
	for _, f := range p.frontends {
		if f.Protocol != edgelbclient.HTTPS {
			continue
		}
		for _, m := range f.members {
			add(m.owner)
			for _, host := range m.routedHosts() {
				s.asked[tenantHost{m.Namespace, host}] = true
			}
		}
		for i := range f.rules {
			if r := &f.rules[i]; r.treatment() == kept && !r.isFence() {
				host, _ := hostOf(&r.Rule)
				s.asked[tenantHost{r.owner.Namespace, host}] = true
			}
		}
	}
	return s
}

// spares reports whether a name in an owner's certificate is a wildcard from which
// a held host loses nothing: it has no HTTPS, no certificate, or a preferred one.
func (p *planner) spares(o *owner, c model.Certificate, name, held string) bool {
	if !pattern.IsWildcard(name) || !isPrecise(held) {
		return false
	}
	s := p.secured
	loses := func(holder *owner) bool {
		ns := holder.Namespace
		overHTTPS := s.asked[tenantHost{ns, held}] || s.asked[tenantHost{ns, name}] || s.asked[tenantHost{ns, ""}] || p.sharedNames[tenantHost{ns, held}]
		mayHideNext := s.awaiting[ns] && o.KeyTypes[c.Secret.Name] != events.RSA
		return overHTTPS && (s.bearers[ns] || mayHideNext)
	}
	return p.outrankedAt(o, c, name, held) || !slices.ContainsFunc(p.hosts.holders[held], loses)
}

// outrankedAt reports whether HAProxy prefers a held host's own certificate to a
// wildcard name in an owner's.
func (p *planner) outrankedAt(o *owner, c model.Certificate, name, held string) bool {
	if !pattern.IsWildcard(name) || !isPrecise(held) {
		return false
	}
	return slices.ContainsFunc(p.hosts.holders[held], func(holder *owner) bool {
		own, found := p.secured.keys[tenantHost{holder.Namespace, held}]
		return found && (own == events.ECDSA || o.KeyTypes[c.Secret.Name] == events.RSA)
	})
}

// reportHiddenCertificates warns of each host whose own RSA certificate loses to
// another namespace's wildcard that was there first.
func (p *planner) reportHiddenCertificates() {
	for _, o := range p.active {
		for _, c := range o.Certificates {
			if o.KeyTypes[c.Secret.Name] != events.ECDSA {
				continue
			}
			for _, name := range usableNames(o, c) {
				for _, held := range p.hosts.under[name] {
					holder := p.hosts.holders[held][0]
					if holder.Namespace != o.Namespace && p.secured.keys[tenantHost{holder.Namespace, held}] == events.RSA {
						p.report(holder.Ref, model.SecretReflectionError, "for %q, pool %q may present the wildcard certificate of %s, "+
							"since HAProxy prefers its ECDSA key; give your certificate an ECDSA key too, or choose another pool", held, p.desired.Name, o.Ref)
					}
				}
			}
		}
	}
}
