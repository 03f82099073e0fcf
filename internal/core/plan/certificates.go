package plan

import (
	"path"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/model"
)

const (
	secretsDir = "$SECRETS/"
	// certificateNote starts a comment line that says who uses a certificate.
	// The file's name cannot say that: Ingresses that name one Secret share one
	// file, so that a new one does not relaunch the pool.
	certificateNote = "# certificate "
)

// certificates is what one plan knows of the pool's certificate files.
type certificates struct {
	// paths gives the DC/OS secret behind each file of the live pool.
	paths map[string]string
	byUID map[string]*owner
	// managed has the files that were found to be ours.
	managed map[string]bool
	// served has the uses on every live frontend.
	served []use
	added  []edgelbclient.PoolSecret
}

func (p *planner) readCertificates() {
	c := certificates{paths: map[string]string{}, byUID: map[string]*owner{}, managed: map[string]bool{}}
	for _, s := range p.live.Secrets {
		c.paths[s.File] = s.Secret
	}
	for i := range p.desired.Owners {
		for _, uid := range p.desired.Owners[i].UIDs {
			if len(c.paths) > 0 {
				c.byUID[uid] = p.owners[p.desired.Owners[i].Ref]
			}
		}
	}
	p.certificates = c
	for _, f := range p.frontends {
		p.certificates.served = append(p.certificates.served, p.liveUses(f)...)
	}
}

// use is an owner's need of a certificate file.
type use struct {
	owner *owner
	file  string
}

// rebuildCertificates rebuilds the certificates of an HTTPS frontend.
func (p *planner) rebuildCertificates(f *frontend) {
	if f.Protocol != edgelbclient.HTTPS {
		return
	}
	live := p.liveUses(f)
	wanted, renewed := p.wantedUses(f, live)
	wanted = p.limitCertificates(f, live, wanted, renewed)

	pending := map[string]bool{}
	for _, u := range wanted {
		pending[u.file] = true
		f.lines = append(f.lines, line{u.owner, certificateNote + u.file})
	}
	var next, dropped []string
	add := func(file string) {
		if pending[file] {
			delete(pending, file)
			next = append(next, secretsDir+file)
		}
	}
	// HAProxy falls back on the first certificate, so the order stays.
	for _, entry := range f.Certificates {
		file, isSecret := strings.CutPrefix(entry, secretsDir)
		if isSecret && p.isDangling(f, file) {
			continue
		}
		ours := isSecret && (pending[file] || p.manages(f, file, live))
		if !ours {
			next = append(next, entry)
			continue
		}
		p.certificates.managed[file] = true
		dropped = append(dropped, entry)
		add(renewed[file])
		add(file)
	}
	for _, u := range wanted {
		add(u.file)
	}
	next = p.withDefaultCertificate(f, p.demoteLeftovers(f, next, wanted))

	mustStay := f.creator == nil || f.servesOthers()
	if mustStay && len(next) == 0 && len(dropped) > 0 {
		next = dropped[:1] // an HTTPS frontend needs a certificate
	}
	f.Certificates = next
	if len(next) == 0 {
		for _, m := range f.members {
			p.report(m.Ref, model.SecretReflectionError, "HTTPS is not published: port %d of pool %q has no certificate; "+
				"name a usable Secret in spec.tls", f.Port(), p.desired.Name)
		}
	}
}

// servesOthers reports whether a live frontend has routes that are carried over
// as they are.
func (f *frontend) servesOthers() bool { return f.has(unmanaged) || f.has(kept) || f.has(orphan) }

// demoteLeftovers moves to the end each file that stays only as a possible
// stand-in for an unusable Secret. Of two certificates for a host HAProxy takes
// the first, so such a file could hide one that its Ingress does name.
func (p *planner) demoteLeftovers(f *frontend, entries []string, wanted []use) []string {
	named := map[string]bool{}
	hasNamed := map[*owner]bool{}
	for _, u := range wanted {
		if f.carriesOver(u.owner) || p.asksFor(u.owner, u.file) {
			named[u.file], hasNamed[u.owner] = true, true
		}
	}
	last := map[string]int{}
	for _, u := range wanted {
		if !named[u.file] && hasNamed[u.owner] {
			last[secretsDir+u.file] = 1
		}
	}
	slices.SortStableFunc(entries, func(a, b string) int { return last[a] - last[b] })
	return entries
}

// asksFor reports whether a file is some version of a Secret that an owner names.
func (p *planner) asksFor(o *owner, file string) bool {
	return slices.ContainsFunc(o.Certificates, func(c model.Certificate) bool { return p.names.IsVersionOf(file, c.Secret) })
}

// isDangling reports whether a frontend that we use names a certificate of ours
// or dklb's that the pool does not have. HAProxy refuses that.
func (p *planner) isDangling(f *frontend, file string) bool {
	_, _, isDklbs := model.SplitDklbFile(file)
	_, listed := p.certificates.paths[file]
	generated := isDklbs || p.names.IsCertificateFile(file)
	used := f.creator != nil || len(f.members) > 0
	return !listed && generated && used
}

// manages reports whether a plan may take a certificate off a frontend.
func (p *planner) manages(f *frontend, file string, live []use) bool {
	if slices.ContainsFunc(live, func(u use) bool { return u.file == file }) {
		return true
	}
	if f.creator == nil || !p.names.IsCertificateFile(file) {
		return false
	}
	if p.names.IsDefaultCertificate(file) {
		return true
	}
	// With no note, it may be needed by any entry that is carried over.
	return !f.has(kept) && !f.has(orphan) && !notedByOthers(p.names, &f.Frontend, file)
}

// notedByOthers reports whether a note gives a file to a namespace outside our
// filter. The file's name does not tell.
func notedByOthers(names model.Names, f *edgelbclient.Frontend, file string) bool {
	note := certificateNote + file + " "
	return slices.ContainsFunc(f.MiscStrs, func(text string) bool {
		if !strings.HasPrefix(model.Respace(text), note) {
			return false
		}
		_, _, ours := names.LineOwner(text)
		return !ours
	})
}

// liveUses says whose the frontend's certificates are: by our notes, and by the
// UID in dklb's names.
func (p *planner) liveUses(f *frontend) []use {
	var uses []use
	for _, text := range f.MiscStrs {
		if ref, body, ours := p.names.LineOwner(text); ours {
			if file, isNote := strings.CutPrefix(body, certificateNote); isNote && slices.Contains(f.Certificates, secretsDir+file) {
				uses = append(uses, use{p.owner(ref), file})
			}
		}
	}
	var leftovers []use
	for _, entry := range f.Certificates {
		file := strings.TrimPrefix(entry, secretsDir)
		uid, _, isDklbs := model.SplitDklbFile(file)
		if !isDklbs || slices.ContainsFunc(uses, func(u use) bool { return u.file == file }) {
			continue
		}
		if o := p.certificates.byUID[uid]; o != nil && f.usedBy(o) {
			uses = append(uses, use{o, file})
			continue
		}
		// An Ingress that was created again has left this under its old UID.
		// It would be served for ever in place of the Secret that it came from.
		for _, m := range f.members {
			if f.creator != nil && !f.servesOthers() && p.asksFor(m.owner, file) {
				leftovers = append(leftovers, use{m.owner, file})
			}
		}
	}
	return slices.DeleteFunc(append(uses, leftovers...), func(u use) bool { return p.isDangling(f, u.file) })
}

// wantedUses returns who needs which file next, and which files are replaced by
// a newer version of their Secret.
func (p *planner) wantedUses(f *frontend, live []use) (wanted []use, renewed map[string]string) {
	renewed = map[string]string{}
	byOwner := map[*owner][]string{}
	for _, u := range live {
		byOwner[u.owner] = append(byOwner[u.owner], u.file)
	}
	incomplete := map[*owner]bool{}
	for _, m := range f.members {
		if m.recording != nil {
			wanted = append(wanted, p.recordedUses(m)...)
		}
		for _, c := range m.Certificates {
			file := p.fileFor(m.owner, c, byOwner[m.owner])
			if file == "" {
				incomplete[m.owner] = true
				file = p.lastServed(c, byOwner[m.owner])
				if file != "" {
					wanted = append(wanted, use{m.owner, file})
				}
				continue
			}
			wanted = append(wanted, use{m.owner, file})
			for _, u := range live {
				// Owners that are carried over get the new version too. Otherwise
				// HAProxy could pick their old one for this member's hosts.
				follows := u.owner.treatment != active && p.names.IsCertificateFile(file)
				if u.owner != m.owner && !follows {
					continue
				}
				sameSecret := u.owner.Namespace == m.Namespace && p.names.IsVersionOf(u.file, c.Secret)
				if sameSecret && u.file != file {
					renewed[u.file] = file
				}
			}
		}
	}
	for _, u := range live {
		if incomplete[u.owner] || f.carriesOver(u.owner) {
			if file := renewed[u.file]; file != "" {
				u.file = file
			}
			wanted = append(wanted, u)
		}
	}
	return wanted, renewed
}

// lastServed returns the file in which the pool serves a Secret that is now
// unusable, on any port and for any Ingress. It returns "" if there is none, or
// if own has one already.
func (p *planner) lastServed(c model.Certificate, own []string) string {
	holds := func(file string) bool { return p.names.IsVersionOf(file, c.Secret) }
	if slices.ContainsFunc(own, holds) {
		return ""
	}
	for _, u := range p.certificates.served {
		if u.owner.Namespace == c.Secret.Namespace && holds(u.file) && p.certificates.paths[u.file] != "" {
			return u.file
		}
	}
	return ""
}

// fileFor returns the file that has a certificate, or "" if the Secret is
// unusable or its upload failed. own lists the files that the owner uses now.
func (p *planner) fileFor(o *owner, c model.Certificate, own []string) string {
	if c.Digest == "" {
		return ""
	}
	for _, file := range own {
		if p.names.IsCertificateFile(file) || !p.names.IsVersionOf(file, c.Secret) {
			continue
		}
		path := p.certificates.paths[file]
		compared := p.desired.Compared[path]
		if compared.Digest != c.Digest {
			p.plan.Compare = append(p.plan.Compare, StoredCertificate{path, c})
			return file
		}
		if compared.Matches {
			return file
		}
	}

	file := p.names.CertificateFile(c)
	if _, listed := p.certificates.paths[file]; listed {
		return file
	}
	for _, s := range p.live.Secrets {
		if compared := p.desired.Compared[s.Secret]; compared.Matches && compared.Digest == c.Digest && p.names.IsVersionOf(s.File, c.Secret) {
			return s.File
		}
	}

	if err := p.upload(c, file); err != nil {
		p.report(o.Ref, model.SecretReflectionError, "Secret %q cannot be served, and edgesync keeps trying: %v; a certificate that is being served stays",
			c.Secret.Name, err)
		return ""
	}
	return file
}

// upload asks for a certificate to be put into a file that the pool lacks. It
// returns the error of an earlier attempt, if that failed.
func (p *planner) upload(c model.Certificate, file string) error {
	// Only the service whose ID is the secret's folder can read it.
	group := p.desired.Settings.PoolGroup
	if p.live.Namespace != nil {
		group = *p.live.Namespace
	}
	secret := edgelbclient.PoolSecret{Secret: path.Join(group, p.desired.Name, file), File: file}
	if err := p.failed[secret.Secret]; err != nil {
		p.plan.Incomplete = true
		return err
	}
	if !slices.Contains(p.certificates.added, secret) {
		p.certificates.added = append(p.certificates.added, secret)
		p.plan.Uploads = append(p.plan.Uploads, StoredCertificate{secret.Secret, c})
	}
	return nil
}

// secrets returns the pool's next list of secrets. They are numbered by their
// place, so those that stay keep their order.
func (p *planner) secrets(next *edgelbclient.Pool) []edgelbclient.PoolSecret {
	named := map[string]bool{}
	for i := range next.HAProxy.Frontends {
		for _, entry := range next.HAProxy.Frontends[i].Certificates {
			named[strings.TrimPrefix(entry, secretsDir)] = true
		}
	}
	secrets := slices.DeleteFunc(slices.Clone(p.live.Secrets), func(s edgelbclient.PoolSecret) bool {
		uid, _, isDklbs := model.SplitDklbFile(s.File)
		o := p.certificates.byUID[uid]
		inherited := isDklbs && o != nil && o.treatment != kept
		ours := p.certificates.managed[s.File] || p.names.IsCertificateFile(s.File) || inherited
		return ours && !named[s.File] && p.mention(next, s.File) == ""
	})
	for _, s := range p.certificates.added {
		if named[s.File] {
			secrets = append(secrets, s)
		} else { // no frontend had room for it
			p.plan.Uploads = slices.DeleteFunc(p.plan.Uploads, func(c StoredCertificate) bool { return c.Path == s.Secret })
		}
	}
	return secrets
}
