package plan

import (
	"maps"
	"slices"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/model"
)

// Source ranges go on each backend, where they apply whichever frontend sends
// there, an operator's too. A Service has them on its frontend as well, which
// turns a client away before it takes up a connection.

// sourceLines returns the lines that restrict one of an owner's backends. The
// fallback answers for everyone on its frontend, and stays open.
func (p *planner) sourceLines(o *owner, sources model.Sources, backend string) []string {
	if model.IsFallback(backend) {
		return nil
	}
	reject := model.RejectAtBackend
	if o.Kind == events.KindIngress {
		reject = model.DenyRequest
	}
	lines := sources.Lines(reject)
	for i, text := range lines {
		lines[i] = p.names.Line(o.Ref, text)
	}
	return lines
}

func (p *planner) isSourceLine(text string) bool {
	_, body, ours := p.names.LineOwner(text)
	return ours && model.IsSourceLine(body)
}

// restricted returns a backend that is carried over. One that is only in use by
// an unmanaged rule is no longer in its owner's spec, but gets the owner's
// present ranges. A kept owner's only narrow it: wider ones may be meant for other
// routes than those that it keeps.
func (p *planner) restricted(o *owner, b edgelbclient.Backend) edgelbclient.Backend {
	sources := o.Sources
	switch {
	case len(sources) == 0:
		return b
	case o.enforces():
	case p.mayNarrow(o):
		live := p.names.SourcesIn(b.MiscStrs)
		if _, admitsMore := live.Beyond(sources); !admitsMore {
			return b
		}
		sources = sources.Intersect(live)
	default:
		return b
	}
	b.MiscStrs = append(p.sourceLines(o, sources, b.Name), slices.DeleteFunc(slices.Clone(b.MiscStrs), p.isSourceLine)...)
	return b
}

// mayNarrow reports whether an owner's ranges apply to the entries that it keeps.
func (p *planner) mayNarrow(o *owner) bool {
	frozen := o.Paused || o.withheld || p.pinned
	if o.treatment != kept || frozen {
		return false
	}
	if p.liveSources == nil {
		p.liveSources = admitted(p.names, p.live)
	}
	return len(p.liveSources[o.Ref])*len(o.Sources) <= model.MaxRangeCopies
}

// restrict puts a Service's ranges on its frontend.
func (p *planner) restrict(f *frontend) {
	if f.speaksHTTP() || len(f.members) == 0 {
		return
	}
	m := f.members[0]
	wanted := m.Sources.Lines(model.RejectAtFrontend)
	for _, text := range wanted {
		f.lines = append(f.lines, line{m.owner, text})
	}
	if share := m.recorded(); share != nil {
		wanted = share.lines
	}
	var live []string
	for _, text := range f.MiscStrs {
		if p.isSourceLine(text) {
			_, body, _ := p.names.LineOwner(text)
			live = append(live, body)
		}
	}
	// New lines go last, and HAProxy refuses a rule that precedes its ACL. So
	// on any change, all of them are written anew.
	if !slices.Equal(live, wanted) {
		f.MiscStrs = slices.DeleteFunc(slices.Clone(f.MiscStrs), p.isSourceLine)
	}
}

// admitted returns, for each owner, the ranges that each of its backends has.
func admitted(names model.Names, pool *edgelbclient.Pool) map[events.Ref][]model.Sources {
	all := map[events.Ref][]model.Sources{}
	for i := range pool.HAProxy.Backends {
		b := &pool.HAProxy.Backends[i]
		if ref, _, ours := names.BackendOwner(b.Name); ours && !model.IsFallback(b.Name) {
			all[ref] = append(all[ref], names.SourcesIn(b.MiscStrs))
		}
	}
	return all
}

// NewlyRestricted returns the owners, in order, that one version of a pool
// serves to everyone and the next does not.
func NewlyRestricted(names model.Names, before, after *edgelbclient.Pool) []events.Ref {
	if before == nil || after == nil {
		return nil
	}
	was := admitted(names, before)
	is := admitted(names, after)
	maps.DeleteFunc(is, func(ref events.Ref, next []model.Sources) bool {
		return !slices.ContainsFunc(was[ref], model.Sources.Open) || slices.ContainsFunc(next, model.Sources.Open)
	})
	return slices.SortedFunc(maps.Keys(is), events.Ref.Compare)
}

// reviewSources warns each owner whose source ranges or other guards are not in
// effect.
func (p *planner) reviewSources(next *edgelbclient.Pool) {
	if !slices.ContainsFunc(p.desired.Owners, func(o model.Owner) bool { return o.Restricted || len(o.Guards) > 0 }) {
		return
	}
	have := admitted(p.names, next)
	closed := map[int]events.Ref{}
	for i := range p.desired.Owners {
		o := &p.desired.Owners[i]
		p.reportGuards(o, have[o.Ref])
		if !o.Restricted {
			continue
		}
		stale := slices.DeleteFunc(have[o.Ref], func(s model.Sources) bool { return len(s) > 0 && slices.Equal(s, o.Sources) })
		switch {
		case slices.ContainsFunc(stale, model.Sources.Open):
			p.report(o.Ref, model.SourceRangesNotApplied, "its entries in pool %q are still open to all: "+
				"its source ranges apply only once its present spec is in effect; see its other problems", p.desired.Name)
		case len(stale) > 0:
			p.report(o.Ref, model.SourceRangesNotApplied, "its entries in pool %q still admit only %s: "+
				"other source ranges apply only once its present spec is in effect; see its other problems", p.desired.Name, stale[0])
		}
		if o.Kind == events.KindService && !o.Sources.Open() {
			for _, b := range o.Backends {
				closed[b.NodePort] = o.Ref
			}
		}
	}
	p.reportBypasses(next, closed)
}

// reportGuards warns an owner that is served without its guards. backends has
// the ranges of each of its backends in the pool.
func (p *planner) reportGuards(o *model.Owner, backends []model.Sources) {
	if len(o.Guards) == 0 || len(backends) == 0 {
		return
	}
	clients := "every client in their source ranges"
	if slices.ContainsFunc(backends, model.Sources.Open) {
		clients = "all"
	}
	p.report(o.Ref, model.GuardNotApplied, "its entries in pool %q are still open to %s: they are served without %s; "+
		"protect it in another way, or delete it", p.desired.Name, clients, annotation.KeyList(o.Guards))
}

// reportBypasses looks for unmanaged backends that send to these node ports.
func (p *planner) reportBypasses(next *edgelbclient.Pool, closed map[int]events.Ref) {
	for i := range next.HAProxy.Backends {
		b := &next.HAProxy.Backends[i]
		if model.LooksOwned(b.Name) {
			continue
		}
		for j := range b.Services {
			s := &b.Services[j]
			ofCluster := s.Mesos.FrameworkName == p.desired.Settings.Cluster || s.Mesos.FrameworkNamePattern != ""
			if ref, found := closed[s.Endpoint.Port]; found && ofCluster {
				p.report(ref, model.SourceRangesNotApplied, "unmanaged backend %q of pool %q sends to its node port %d, "+
					"and its source ranges do not apply there; restrict or remove that backend", b.Name, p.desired.Name, s.Endpoint.Port)
			}
		}
	}
}
