package plan

import (
	"slices"
	"strconv"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// frontend is a frontend on its way from live to next.
type frontend struct {
	edgelbclient.Frontend
	// creator is the owner whose name it bears, or nil if it is unmanaged.
	creator *owner
	// fresh says that it is not in the live pool.
	fresh bool

	// rules and defaultLink are the live map and default backend, with their
	// owners.
	rules       []rule
	defaultLink link

	// members are the active owners that are granted its port, oldest first.
	members []member
	// hostlessRefused has the members that may have no rule without a host.
	hostlessRefused map[*owner]bool
	// served has the owners with a rule or the default in the next version.
	served map[*owner]bool
	// lines are the miscStrs that the next version should have for our owners.
	lines []line
	// forwarding and redirect are the lines that it should have for itself, or
	// "".
	forwarding, redirect string
}

// member is an owner, and the listener for which it uses a frontend.
type member struct {
	*owner
	listener model.Listener
}

// declared returns the default backend that the member declares, or "".
func (m member) declared() string {
	if share := m.recorded(); share != nil && !model.IsFallback(share.defaultBackend) {
		return share.defaultBackend
	}
	return m.Default
}

// link is a reference to a backend. Its owner is nil if it is unmanaged.
type link struct {
	backend string
	owner   *owner
}

func (l link) treatment() treatment {
	switch {
	case l.owner != nil:
		return l.owner.treatment
	case l.backend == "":
		return gone
	}
	return unmanaged
}

func (f *frontend) speaksHTTP() bool {
	return f.Protocol == edgelbclient.HTTP || f.Protocol == edgelbclient.HTTPS
}

// usedBy reports whether edgesync or dklb may have put an owner's entries on
// the frontend.
func (f *frontend) usedBy(o *owner) bool {
	if f.creator != nil {
		return true
	}
	return f.speaksHTTP() && slices.Contains(o.UsedPorts, f.Port())
}

// find returns the first live link with that treatment.
func (f *frontend) find(t treatment) (link, bool) {
	for i := range f.rules {
		if f.rules[i].treatment() == t {
			return f.rules[i].link, true
		}
	}
	return f.defaultLink, f.defaultLink.treatment() == t
}

func (f *frontend) has(t treatment) bool {
	_, found := f.find(t)
	return found
}

// readLive works out whose each rule and default of the live frontends is.
func (p *planner) readLive() {
	backends := p.live.HAProxy.Backends
	p.liveBackends = make(map[string]*edgelbclient.Backend, len(backends))
	for i := range backends {
		p.liveBackends[backends[i].Name] = &backends[i]
	}
	for _, live := range p.live.HAProxy.Frontends {
		f := &frontend{Frontend: live}
		if ref, ours := p.names.FrontendOwner(live.Name); ours {
			f.creator = p.owner(ref)
		}
		rules := unpackFences(p.names, live.LinkBackend.Map)
		f.rules = make([]rule, len(rules))
		for i, r := range rules {
			f.rules[i] = rule{Rule: r, link: p.link(f, r.Backend, looksGenerated(&r))}
		}
		// A default backend does not show whether it was generated, so its
		// owner's rules on the frontend decide.
		name := live.LinkBackend.DefaultBackend
		ref, _, ours := p.names.BackendOwner(name)
		routed := ours && slices.ContainsFunc(f.rules, func(r rule) bool { return r.owner != nil && r.owner.Ref == ref })
		f.defaultLink = p.link(f, name, routed || model.IsFallback(name))
		p.frontends = append(p.frontends, f)
	}
}

// dangling owns the references to backends of ours that do not exist. dklb
// leaves those behind, and neither Edge-LB nor HAProxy takes them.
var dangling = &owner{Owner: new(model.Owner), treatment: gone}

// manages reports whether a reference to an owner's backend is managed. If the
// ports that the owner used are unknown, as an orphan's are, it is managed if
// it looks generated.
func (f *frontend) manages(o *owner, generated bool) bool {
	if f.usedBy(o) {
		return true
	}
	return len(o.UsedPorts) == 0 && generated && f.speaksHTTP()
}

// Manages reports whether a plan treats a frontend's rule or, given nil, its
// default as an entry of the owner whose backend it names.
func Manages(names model.Names, live *edgelbclient.Frontend, r *edgelbclient.Rule, of *model.Owner) bool {
	f := &frontend{Frontend: *live}
	o := &owner{Owner: of}
	if _, ours := names.FrontendOwner(live.Name); ours {
		f.creator = o
	}
	if r != nil {
		return f.manages(o, looksGenerated(r))
	}
	routed := slices.ContainsFunc(live.LinkBackend.Map, func(r edgelbclient.Rule) bool {
		ref, _, ours := names.BackendOwner(r.Backend)
		return ours && ref == of.Ref && looksGenerated(&r)
	})
	return f.manages(o, routed || model.IsFallback(live.LinkBackend.DefaultBackend))
}

// link says whose a reference to a backend is.
func (p *planner) link(f *frontend, backend string, generated bool) link {
	ref, _, ours := p.names.BackendOwner(backend)
	if !ours {
		return link{backend: backend}
	}
	if p.liveBackends[backend] == nil {
		return link{backend, dangling}
	}
	if o := p.owner(ref); f.manages(o, generated) {
		return link{backend, o}
	}
	return link{backend: backend}
}

// finishFrontends drops our frontends that have nothing left on them, and names
// the fresh ones.
func (p *planner) finishFrontends() []edgelbclient.Frontend {
	p.frontends = slices.DeleteFunc(p.frontends, p.isUnused)
	taken := map[string]bool{}
	for _, f := range p.frontends {
		if !f.fresh {
			taken[f.EffectiveName()] = true
		}
	}
	next := make([]edgelbclient.Frontend, len(p.frontends))
	for i, f := range p.frontends {
		// An Ingress that changes port may leave its name on a frontend that
		// others still use.
		base := f.Name
		for n := f.Port(); f.fresh && taken[f.Name]; n++ {
			f.Name = base + "-" + strconv.Itoa(n)
		}
		taken[f.EffectiveName()] = true
		next[i] = f.Frontend
	}
	return next
}

// isUnused reports whether a frontend is ours and is to be removed.
func (p *planner) isUnused(f *frontend) bool {
	hasLines := slices.ContainsFunc(f.MiscStrs, func(line string) bool {
		return line != p.names.FrontendLine(f.forwarding) && !p.isFrontendGuard(line)
	})
	hasRoutes := len(f.LinkBackend.Map) > 0 || f.LinkBackend.DefaultBackend != ""
	hadRoutes := len(f.rules) > 0 || f.defaultLink.backend != ""
	switch {
	case f.creator == nil:
		return false
	case f.Protocol == edgelbclient.HTTPS && len(f.Certificates) == 0:
		return true // Edge-LB would refuse the whole pool
	case len(f.members) > 0 || hasRoutes || hasLines:
		return false
	case hadRoutes:
		return true // this plan removes the last one
	case f.creator.treatment == orphan:
		p.reportOrphan(f.creator.Ref)
	}
	return !f.creator.treatment.stays()
}

func (p *planner) reportOrphan(ref events.Ref) {
	p.report(ref, model.Orphan, "pool %q holds entries of %q, which edgesync never saw; they are kept. "+
		"Create the object again, or run \"edgesync prune %s\"", p.desired.Name, ref, p.desired.Name)
}
