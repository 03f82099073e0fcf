package plan

import (
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// HAProxy presents a certificate to whoever asks for a name in it, so each name
// is a claim on that host.

// sharedNameNote starts a comment line that says that a namespace's certificate
// is served with a name that covers another's host. A file does not show its
// names, so without the note a renewal would look like a new claim.
const sharedNameNote = "# shared name "

// certificateNames is what the certificates in a pool have claimed.
type certificateNames struct {
	// noted has the names that have a note.
	noted map[tenantHost]bool
	// granted has the digests of the pairs that this plan has let in.
	granted map[string]bool
	// bearers has the namespaces that serve a certificate, or ask to.
	bearers map[string]bool
}

func (p *planner) liveCertificateNames() certificateNames {
	names := certificateNames{noted: map[tenantHost]bool{}, granted: map[string]bool{}, bearers: map[string]bool{}}
	for _, u := range p.certificates.served {
		names.bearers[u.owner.Namespace] = true
	}
	for _, o := range p.active {
		if len(o.Certificates) > 0 {
			names.bearers[o.Namespace] = true
		}
	}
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
			// A host with no certificate of its own loses nothing to a wildcard.
			harmless := pattern.IsWildcard(name) && isPrecise(held) && !p.hasCertificate(held, names)
			if !harmless && !p.hosts.admits(o, held) && !p.holderHasPair(held, c) {
				return held, true
			}
		}
	}
	return "", false
}

// hasCertificate reports whether a namespace that holds a host has a certificate.
func (p *planner) hasCertificate(held string, names certificateNames) bool {
	return slices.ContainsFunc(p.hosts.holders[held], func(o *owner) bool { return names.bearers[o.Namespace] })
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
		isMember := slices.ContainsFunc(f.members, func(m member) bool { return m.owner == o })
		staysWithMember := isMember && mayBear(o, name)
		if f.carriesOver(o) || staysWithMember {
			note(o, name)
		}
	}
	for _, m := range f.members {
		for _, name := range usableNames(m.owner) {
			key := tenantHost{m.Namespace, name}
			if noted[key] {
				continue
			}
			isOthers := func(held string) bool { return !p.hosts.holds(m.Namespace, held) }
			if wanted[key] || slices.ContainsFunc(p.hosts.overlapping(name), isOthers) {
				note(m.owner, name)
			}
		}
	}
}

// usableNames returns the names in the certificates that an owner may serve.
func usableNames(o *owner) (names []string) {
	for _, c := range o.Certificates {
		if c.Digest != "" {
			names = append(names, o.CertificateNames[c.Secret.Name]...)
		}
	}
	return names
}

// mayBear reports whether a certificate that an owner serves may have a name. In
// place of an unusable Secret it serves an earlier one, whose names are unknown.
func mayBear(o *owner, name string) bool {
	unusable := func(c model.Certificate) bool { return c.Digest == "" }
	return slices.ContainsFunc(o.Certificates, unusable) || slices.Contains(usableNames(o), name)
}
