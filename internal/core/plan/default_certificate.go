package plan

import (
	"slices"
	"strings"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// HAProxy presents a frontend's first certificate to a client whose name none has.
// So the default certificate comes first on each frontend of ours. An operator's
// frontend keeps its own.

func (p *planner) wantsDefaultCertificate(f *frontend) bool {
	return p.desired.DefaultCertificate.Default && f.creator != nil
}

// holdsDefaultPlace reports whether an entry is a default certificate whose place
// is not to be given to another.
func (p *planner) holdsDefaultPlace(f *frontend, entry string) bool {
	return p.wantsDefaultCertificate(f) && p.names.IsDefaultCertificate(strings.TrimPrefix(entry, secretsDir))
}

// withDefaultCertificate returns a frontend's other certificates, after the default
// one if there is room for it.
func (p *planner) withDefaultCertificate(f *frontend, others []string) []string {
	if !p.wantsDefaultCertificate(f) {
		return others
	}
	fault := p.desired.DefaultCertificateFault
	var file string
	switch {
	case len(others) >= f.certificateLimit():
		p.reportDefaultCertificate(f, "that port has all the certificates that HAProxy can take (put several hosts into one)")
		return others
	case fault == "":
		file, fault = p.defaultFile()
	}
	if fault != "" {
		p.reportDefaultCertificate(f, fault)
		file = p.servedDefaultFile()
	}
	if file == "" {
		return others
	}
	p.reportHiddenByDefault(f)
	return slices.Insert(others, 0, secretsDir+file)
}

// reportHiddenByDefault warns each member for one of whose hosts HAProxy prefers the
// default certificate to its own. No order of the files could prevent that.
func (p *planner) reportHiddenByDefault(f *frontend) {
	d := p.desired
	isDefault := func(c model.Certificate) bool { return c.Digest == d.DefaultCertificate.Digest }
	for _, m := range f.members {
		isHidden := func(host string) bool {
			own := 0
			for _, c := range m.Certificates {
				own = max(own, certificateRank(host, usableNames(m.owner, c), m.KeyTypes[c.Secret.Name]))
			}
			return own > 0 && own <= certificateRank(host, d.DefaultNames, d.DefaultKeyType)
		}
		at := slices.IndexFunc(m.Hosts, isHidden)
		if at >= 0 && !slices.ContainsFunc(m.Certificates, isDefault) {
			p.report(m.Ref, model.CertificateHidden, "for %q, pool %q presents the default certificate, %s, in place of yours; "+
				"give yours that very name and an ECDSA key, or have the name taken out of the default", m.Hosts[at], d.Name, d.DefaultCertificate.Secret)
		}
	}
}

// certificateRank ranks a certificate for a host as HAProxy does. It is 0 without the name.
func certificateRank(host string, names []string, key events.KeyType) (rank int) {
	switch {
	case slices.Contains(names, host):
		rank = 2
	case isPrecise(host) && slices.Contains(names, pattern.WildcardOver(host)):
		rank = 1
	default:
		return 0
	}
	if key == events.ECDSA {
		rank += 2
	}
	return rank
}

// defaultFile returns the file with the default certificate, or why there is none.
func (p *planner) defaultFile() (file, fault string) {
	c := p.desired.DefaultCertificate
	file = p.names.CertificateFile(c)
	if _, listed := p.certificates.paths[file]; listed {
		return file, ""
	}
	if err := p.upload(c, file); err != nil {
		return "", err.Error()
	}
	return file, ""
}

// servedDefaultFile returns the default certificate that the live pool has, or "".
func (p *planner) servedDefaultFile() string {
	for i := range p.live.HAProxy.Frontends {
		for _, entry := range p.live.HAProxy.Frontends[i].Certificates {
			file := strings.TrimPrefix(entry, secretsDir)
			if p.names.IsDefaultCertificate(file) && p.certificates.paths[file] != "" {
				return file
			}
		}
	}
	return ""
}

func (p *planner) reportDefaultCertificate(f *frontend, fault string) {
	p.report(events.Ref{}, model.SecretReflectionError, "the default certificate, %s, cannot be served on port %d of pool %q: %s; one that is being served stays",
		p.desired.DefaultCertificate.Secret, f.Port(), p.desired.Name, fault)
}
