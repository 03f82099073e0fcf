package plan

import (
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// HAProxy presents a certificate to whoever asks for a name in it, so each name
// is a claim on that host.

// sharedNameNote starts a comment line that says that a namespace's certificate
// is served with a name that covers another's host, or that its catch-all serves.
// A file does not show its names, so without the note a renewal would look like
// a new claim.
const sharedNameNote = "# shared name "

// certificateNames is what the certificates in a pool have claimed.
type certificateNames struct {
	// noted has the names that have a note.
	noted map[tenantHost]bool
	// granted has the digests of the pairs that this plan has let in.
	granted map[string]bool
}

func (p *planner) liveCertificateNames() certificateNames {
	names := certificateNames{noted: map[tenantHost]bool{}, granted: map[string]bool{}}
	for _, f := range p.frontends {
		for _, note := range p.liveNameNotes(f) {
			names.noted[tenantHost{note.owner.Namespace, note.text}] = true
		}
	}
	return names
}

// liveNameNotes returns a frontend's notes, each with only its name for a text.
func (p *planner) liveNameNotes(f *frontend) (notes []line) {
	for _, text := range f.MiscStrs {
		ref, body, ours := p.names.LineOwner(text)
		name, isNote := strings.CutPrefix(body, sharedNameNote)
		if ours && isNote {
			notes = append(notes, line{p.owner(ref), name})
		}
	}
	return notes
}

// grantCertificates treats an owner's certificate as unusable if it would newly
// be presented for another namespace's host. A version that is served stays.
func (p *planner) grantCertificates(o *owner, names certificateNames) {
	for i, c := range o.Certificates {
		if c.Digest == "" || names.granted[c.Digest] {
			continue
		}
		held, found := p.certificateObstacle(o, c, names)
		if !found || p.isServed(o, c) {
			names.granted[c.Digest] = true
			continue
		}
		p.refuseClaim(o, model.CertificateClaim(c.Secret), p.hosts.holders[held][0], held)
		granted := *o.Owner
		granted.Certificates = slices.Clone(o.Certificates)
		granted.Certificates[i].Digest = ""
		o.Owner = &granted
	}
}

// certificateObstacle returns a held host that stands in a certificate's way.
func (p *planner) certificateObstacle(o *owner, c model.Certificate, names certificateNames) (held string, found bool) {
	for _, name := range o.CertificateNames[c.Secret.Name] {
		givenByPolicy := slices.Contains(o.Listed.CertificateNames, name) || isGiven(o, name)
		if givenByPolicy || names.noted[tenantHost{o.Namespace, name}] {
			continue
		}
		for _, held := range p.hosts.overlapping(name) {
			if !p.spares(o, c, name, held) && !p.hosts.admits(o, held) && !p.holderHasPair(held, c) {
				return held, true
			}
		}
	}
	return "", false
}

func (p *planner) holderHasPair(held string, c model.Certificate) bool {
	return slices.ContainsFunc(p.hosts.holders[held][0].Certificates, func(other model.Certificate) bool { return other.Digest == c.Digest })
}

// isServed reports whether the pool has a pair already, from whichever Secret.
// What dklb uploaded for an owner counts as its Secret's pair.
func (p *planner) isServed(o *owner, c model.Certificate) bool {
	return slices.ContainsFunc(p.certificates.served, func(u use) bool {
		if p.names.IsCertificateFile(u.file) {
			return model.HoldsPair(u.file, c)
		}
		return u.owner == o && p.names.IsVersionOf(u.file, c.Secret)
	})
}

// noteSharedNames gives a frontend one note for each namespace and name. A note
// stays for as long as its owner's certificates may have the name.
func (p *planner) noteSharedNames(f *frontend) {
	if f.Protocol != edgelbclient.HTTPS {
		return
	}
	noted := map[tenantHost]bool{}
	note := func(o *owner, name string) {
		noted[tenantHost{o.Namespace, name}] = true
		f.lines = append(f.lines, line{o, sharedNameNote + name})
	}
	wanted := map[tenantHost]bool{}
	for _, live := range p.liveNameNotes(f) {
		o, name := live.owner, live.text
		wanted[tenantHost{o.Namespace, name}] = true
		staysWithMember := f.hasMember(o) && mayBear(o, name)
		if f.carriesOver(o) || staysWithMember {
			note(o, name)
		}
	}
	unrouted := p.leftToCatchAll(f)
	for _, m := range f.members {
		for _, c := range m.Certificates {
			for _, name := range usableNames(m.owner, c) {
				key := tenantHost{m.Namespace, name}
				isOthers := func(held string) bool {
					return !p.hosts.holds(m.Namespace, held) && !p.outrankedAt(m.owner, c, name, held)
				}
				needed := wanted[key] || unrouted(key) || slices.ContainsFunc(p.hosts.overlapping(name), isOthers)
				if needed && !noted[key] {
					note(m.owner, name)
				}
			}
		}
	}
}

// leftToCatchAll returns a test for a precise host that has no rule on a frontend,
// on which its namespace has the default backend or a rule with no host.
func (p *planner) leftToCatchAll(f *frontend) func(tenantHost) bool {
	routed := map[string]bool{}
	catchAll := map[string]bool{}
	for _, r := range append(slices.Clip(f.LinkBackend.Map), edgelbclient.Rule{Backend: f.LinkBackend.DefaultBackend}) {
		ref, _, ours := p.names.BackendOwner(r.Backend)
		host, ok := hostOf(&r)
		switch {
		case !ours || !ok || model.IsFallback(r.Backend) || pattern.IsChallenge(r.PathReg):
		case host == "":
			catchAll[ref.Namespace] = true
		default:
			routed[host] = true
		}
	}
	return func(t tenantHost) bool {
		return catchAll[t.namespace] && isPrecise(t.host) && !routed[t.host] && !routed[pattern.WildcardOver(t.host)]
	}
}

// addCatchAllHolders gives a namespace the free hosts that it serves with a
// certificate for them, and with the default backend or a rule with no host.
func (p *planner) addCatchAllHolders() {
	var held []line
	// reached has, by host, the namespaces whose catch-alls get its requests.
	reached := map[string][]string{}
	for _, f := range p.frontends {
		notes := p.liveNameNotes(f)
		if len(notes) == 0 {
			continue
		}
		hostless := newHostTable(nil)
		p.addLiveHolders(hostless, []*frontend{f}, func(host string) bool { return host == "" })
		misses := p.missesOf(f.liveRules())
		for _, note := range notes {
			o, name := note.owner, note.text
			catchesAll := hostless.holds(o.Namespace, "") || f.keepsDefault(o.Namespace)
			bears := o.treatment == kept || (f.hasMember(o) && mayBear(o, name))
			if catchesAll && bears && isPrecise(name) && len(p.hosts.overlapping(name)) == 0 {
				held = append(held, note)
				if misses.reach(o.Namespace, name) {
					reached[name] = append(reached[name], o.Namespace)
				}
			}
		}
	}
	for _, note := range held {
		if served := reached[note.text]; len(served) > 0 && !slices.Contains(served, note.owner.Namespace) {
			continue // it has a copy of the certificate, but is fenced off
		}
		p.hosts.add(note.owner, note.text)
		key := tenantHost{note.owner.Namespace, note.text}
		p.hosts.shared[key] = append(p.hosts.shared[key], note.owner.ShareHosts...)
	}
}

// keepsDefault reports whether a namespace has the live default, and goes on to.
func (f *frontend) keepsDefault(namespace string) bool {
	declares := func(m member) bool { return m.Namespace == namespace && m.declared() != "" }
	return f.defaultNamespace() == namespace && (f.defaultLink.treatment() == kept || slices.ContainsFunc(f.members, declares))
}

func (f *frontend) hasMember(o *owner) bool {
	return slices.ContainsFunc(f.members, func(m member) bool { return m.owner == o })
}

// usableNames returns the names in a certificate, if its owner may serve it.
func usableNames(o *owner, c model.Certificate) []string {
	if c.Digest == "" {
		return nil
	}
	return o.CertificateNames[c.Secret.Name]
}

// mayBear reports whether a certificate that an owner serves may have a name. In
// place of an unusable Secret it serves an earlier one, whose names are unknown.
func mayBear(o *owner, name string) bool {
	if o.pinnedAlone() {
		return slices.ContainsFunc(o.recording.pin.Certificates, func(c events.PinnedCertificate) bool { return slices.Contains(c.Names, name) })
	}
	return slices.ContainsFunc(o.Certificates, func(c model.Certificate) bool {
		return c.Digest == "" || slices.Contains(usableNames(o, c), name)
	})
}
