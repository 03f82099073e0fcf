package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

func everyOwner(events.Ref) bool { return true }

// entriesOf returns a document with only what the chosen owners have in a version
// of a pool. Each certificate gets a note that names its owner, even if it had
// none.
func entriesOf(desired *model.Pool, version *edgelbclient.Pool, chosen func(events.Ref) bool) *edgelbclient.Pool {
	p := newPlanner(desired, nil)
	version = unmarked(p.names, version)
	p.live = version
	p.readLive()
	p.readCertificates()

	entries := &edgelbclient.Pool{Name: version.Name}
	for _, f := range p.frontends {
		ours := edgelbclient.Frontend{Name: f.EffectiveName(), BindPort: new(f.Port()), Protocol: f.Protocol}
		isOurs := func(l link) bool { return l.owner != nil && l.owner != dangling && chosen(l.owner.Ref) }
		for _, r := range f.rules {
			// Unmanaged rules behind ours are included only to show where ours stood.
			_, _, toOurBackend := p.names.BackendOwner(r.Backend)
			followsOurs := !toOurBackend && len(ours.LinkBackend.Map) > 0
			if isOurs(r.link) || followsOurs {
				ours.LinkBackend.Map = append(ours.LinkBackend.Map, r.Rule)
			}
		}
		if isOurs(f.defaultLink) {
			ours.LinkBackend.DefaultBackend = f.defaultLink.backend
		}
		if len(ours.LinkBackend.Map) == 0 && ours.LinkBackend.DefaultBackend == "" {
			continue
		}
		if f.creator != nil {
			ours.RedirectToHTTPS = f.RedirectToHTTPS
		}
		if p.liveLine(f, model.IsRedirectLine) != "" {
			ours.RedirectToHTTPS = new(edgelbclient.Redirect)
		}
		for _, text := range f.MiscStrs {
			if ref, body, mine := p.names.LineOwner(text); mine && chosen(ref) && !strings.HasPrefix(body, certificateNote) {
				ours.MiscStrs = append(ours.MiscStrs, text)
			}
		}
		for _, u := range p.liveUses(f) {
			if !chosen(u.owner.Ref) {
				continue
			}
			ours.MiscStrs = append(ours.MiscStrs, p.names.Line(u.owner.Ref, certificateNote+u.file))
			if secret := (edgelbclient.PoolSecret{Secret: p.certificates.paths[u.file], File: u.file}); !slices.Contains(entries.Secrets, secret) {
				entries.Secrets = append(entries.Secrets, secret)
			}
		}
		entries.HAProxy.Frontends = append(entries.HAProxy.Frontends, ours)
	}
	named := namedBackends(entries.HAProxy.Frontends)
	for _, b := range version.HAProxy.Backends {
		if _, _, ours := p.names.BackendOwner(b.Name); ours && named[b.Name] {
			entries.HAProxy.Backends = append(entries.HAProxy.Backends, b)
		}
	}
	return entries
}

// recording is what an owner had in an earlier version of the pool. An owner
// with one is planned like an active one, with these entries for a spec.
type recording struct {
	// on holds its share of each frontend, by the name of its listener there.
	on       map[model.Listener]*recordedShare
	backends map[string]*edgelbclient.Backend
	// paths gives the DC/OS secret behind each certificate file.
	paths map[string]string
	// pin is set if the entries are those of the owner's own pin.
	pin *events.Pin
}

type recordedShare struct {
	// rules is keyed by their place in the frontend's map.
	rules map[int]edgelbclient.Rule
	// among is that map, with the unmanaged rules that stood behind ours.
	among          []edgelbclient.Rule
	defaultBackend string
	lines          []string
	files          []string
}

// recorded returns the member's share of its frontend, or nil if it has a spec.
func (m member) recorded() *recordedShare {
	if m.recording == nil {
		return nil
	}
	return m.recording.on[m.listener]
}

// restore gives the chosen owners the entries that a document has of them.
func (p *planner) restore(entries *edgelbclient.Pool, chosen func(events.Ref) bool) {
	paths := map[string]string{}
	for _, s := range entries.Secrets {
		paths[s.File] = s.Secret
	}
	recorded := func(ref events.Ref) *owner {
		o := p.owner(ref)
		if o.recording == nil {
			// The routes stay as hints. The spec only counts if the pool has to be
			// created.
			o.Owner = &model.Owner{Ref: ref, UsedPorts: slices.Clone(o.UsedPorts), Routes: o.Routes, Spec: o.Spec, NoCreate: o.NoCreate}
			o.treatment = active
			o.recording = &recording{on: map[model.Listener]*recordedShare{}, backends: map[string]*edgelbclient.Backend{}, paths: paths}
		}
		return o
	}
	for i := range entries.HAProxy.Frontends {
		p.restoreFrontend(&entries.HAProxy.Frontends[i], chosen, recorded)
	}
	for i := range entries.HAProxy.Backends {
		b := &entries.HAProxy.Backends[i]
		if ref, _, ours := p.names.BackendOwner(b.Name); ours && chosen(ref) {
			o := recorded(ref)
			o.recording.backends[b.Name] = b
			o.Backends = append(o.Backends, model.Backend{Name: b.Name})
			o.Redirect = o.Redirect || p.hasRedirect(b)
		}
	}
}

// addFallbacks gives each restored owner its spec's fallback backend, if it had none
// then. A fence that is needed only now has to send somewhere.
func (p *planner) addFallbacks() {
	for i := range p.desired.Owners {
		spec := &p.desired.Owners[i]
		o := p.owners[spec.Ref]
		if o.recording == nil {
			continue
		}
		for _, b := range spec.Backends {
			if model.IsFallback(b.Name) && o.recording.backends[b.Name] == nil {
				o.Backends = append(o.Backends, b)
			}
		}
	}
}

func (p *planner) restoreFrontend(f *edgelbclient.Frontend, chosen func(events.Ref) bool, recorded func(events.Ref) *owner) {
	shares := map[events.Ref]*recordedShare{}
	shareOf := func(backend string) *recordedShare {
		ref, _, ours := p.names.BackendOwner(backend)
		if !ours || !chosen(ref) {
			return &recordedShare{rules: map[int]edgelbclient.Rule{}} // to be thrown away
		}
		if shares[ref] == nil {
			o := recorded(ref)
			l := model.Listener{Name: f.Name, Protocol: model.Protocol(f.Protocol), Port: f.Port()}
			if _, named := p.names.FrontendOwner(f.Name); !named {
				l.Name = p.names.IngressFrontend(ref, l.Protocol)
			}
			shares[ref] = &recordedShare{rules: map[int]edgelbclient.Rule{}, among: f.LinkBackend.Map}
			o.recording.on[l] = shares[ref]
			o.Listeners = append(o.Listeners, l)
			o.UsedPorts = append(o.UsedPorts, l.Port)
			o.Redirect = o.Redirect || f.RedirectToHTTPS != nil
		}
		return shares[ref]
	}
	for i, r := range f.LinkBackend.Map {
		shareOf(r.Backend).rules[i] = r
	}
	shareOf(f.LinkBackend.DefaultBackend).defaultBackend = f.LinkBackend.DefaultBackend
	for _, text := range f.MiscStrs {
		ref, body, _ := p.names.LineOwner(text)
		share := shares[ref]
		if share == nil {
			continue
		}
		if file, isNote := strings.CutPrefix(body, certificateNote); isNote {
			share.files = append(share.files, file)
		} else {
			share.lines = append(share.lines, body)
		}
	}
}

// recordedRules returns a share's rules as they were written.
func (p *planner) recordedRules(o *owner, share *recordedShare) (rules []*rule) {
	for _, i := range slices.Sorted(maps.Keys(share.rules)) {
		if model.IsOverride(share.rules[i].Backend) {
			continue
		}
		r := &rule{Rule: share.rules[i], link: link{share.rules[i].Backend, o}, slot: unplaced}
		r.recoverRoute()
		r.followers = share.among[i+1:]
		r.guessed = false // it has no place to keep
		r.rank = rankOf(r.route, o, i)
		if p.verbatim {
			r.rank = rank{tier: anyHost, index: i} // the order that they had, sorted or not
		}
		rules = append(rules, r)
	}
	return rules
}

// recordedBackend returns a backend as it was written, under a pin with today's node
// ports. A server is disabled if its node port now belongs to another Service.
func (p *planner) recordedBackend(o *owner, name string) edgelbclient.Backend {
	b := *o.recording.backends[name]
	// dklb redirected on the frontend, which is not put back.
	if o.Redirect && !model.IsFallback(name) && !p.hasRedirect(&b) {
		b.MiscStrs = append(slices.Clone(b.MiscStrs), p.backendRedirect(o))
	}
	_, service, _ := p.names.BackendOwner(name)
	if p.pinned || o.pinnedAlone() {
		b = p.withPresentPorts(b, service)
	}
	return p.disableReusedPorts(o, service, b)
}

// recordedUses returns the certificates that a member had, and lists in the pool
// those that it no longer has.
func (p *planner) recordedUses(m member) (uses []use) {
	for _, file := range m.recorded().files {
		uses = append(uses, use{m.owner, file})
		secret := edgelbclient.PoolSecret{Secret: m.recording.paths[file], File: file}
		if _, listed := p.certificates.paths[file]; !listed && !slices.Contains(p.certificates.added, secret) {
			p.certificates.added = append(p.certificates.added, secret)
		}
	}
	return uses
}
