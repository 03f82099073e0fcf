package plan

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// An import renames what it takes over, in a copy of the live pool, as if its
// owner had written it. The rest of the plan then replaces that with the owner's
// spec, in place and in one write.

// importAll applies the imports of active owners to p.live.
func (p *planner) importAll() {
	for _, o := range p.active {
		if len(o.Import.Frontends)+len(o.Import.Backends) == 0 {
			continue
		}
		if problem, refused := p.exclusions.noImport[o.Ref]; refused {
			p.plan.Problems = append(p.plan.Problems, problem)
			continue
		}
		pool := *p.live
		pool.HAProxy.Frontends = slices.Clone(pool.HAProxy.Frontends)
		pool.HAProxy.Backends = slices.Clone(pool.HAProxy.Backends)
		im := importer{planner: p, owner: o, pool: &pool, aliases: map[string]string{}}
		switch err := im.run(); {
		case err != nil:
			p.plan.Problems = append(p.plan.Problems, importRefused(o.Ref, err.Error()))
		case im.changed:
			p.live = &pool
			p.importers = append(p.importers, o)
		}
	}
}

// asImported returns an earlier version of a pool, with the entries that the
// chosen owners have imported since renamed as theirs. A back-out of such an
// owner then restores the entries that it replaced.
func asImported(desired *model.Pool, earlier, live *edgelbclient.Pool, chosen map[events.Ref]bool) *edgelbclient.Pool {
	imported := func(pool *edgelbclient.Pool, skip func(*owner) bool) *planner {
		p := newPlanner(desired, nil)
		p.admit(new(exclusions))
		p.live, p.active = pool, slices.DeleteFunc(p.active, skip)
		p.importAll()
		return p
	}
	pending := imported(live, func(o *owner) bool { return !chosen[o.Ref] }).importers
	return imported(earlier, func(o *owner) bool {
		return !chosen[o.Ref] || slices.ContainsFunc(pending, func(other *owner) bool { return other.Ref == o.Ref })
	}).live
}

func importRefused(ref events.Ref, why string) events.Problem {
	return model.ImportRefused.Problem(ref, "nothing is imported: %s", why)
}

// reviewImports refuses each import after which its owner would not be served
// in full, since requests that the old entries took would then fail.
func (p *planner) reviewImports() {
	for _, o := range p.importers {
		for _, problem := range p.plan.Problems {
			conflict := slices.Contains([]model.Reason{model.PortConflict, model.RouteConflict, model.HostConflict}, model.Reason(problem.Reason))
			if conflict && problem.Owner == o.Ref {
				p.exclusions.refuseImport(importRefused(o.Ref, problem.Message))
			}
		}
	}
}

// noPort and the numbers above it make names that no spec can ask for.
const noPort = 1 << 16

type importer struct {
	*planner
	owner *owner
	pool  *edgelbclient.Pool
	// aliases gives the name of ours that each taken backend goes by.
	aliases map[string]string
	changed bool
}

func (im *importer) run() error {
	for i := range im.pool.HAProxy.Frontends {
		if err := im.frontend(&im.pool.HAProxy.Frontends[i]); err != nil {
			return err
		}
	}
	if !im.changed {
		return nil // it has been done, or the names are not in this pool
	}
	for _, b := range im.owner.Backends {
		if b.Substitute && !model.IsFallback(b.Name) {
			return fmt.Errorf("the Service behind %q cannot be reached yet; mend that first", b.Name)
		}
	}

	named := namedBackends(im.pool.HAProxy.Frontends)
	var backends []edgelbclient.Backend
	for _, b := range im.pool.HAProxy.Backends {
		alias, taken := im.aliases[b.Name]
		if !taken || named[b.Name] {
			backends = append(backends, b)
		}
		if !taken {
			continue
		}
		if where := im.mention(im.live, b.Name); where != "" && !named[b.Name] {
			return fmt.Errorf("a miscStrs line of %s names backend %q; remove that line", where, b.Name)
		}
		if b.Protocol == edgelbclient.HTTPS && slices.ContainsFunc(im.owner.Backends, func(b model.Backend) bool { return b.TLS == model.TLSAsLive }) {
			return fmt.Errorf("backend %q speaks TLS to its servers; say whether yours do, with the annotation edgesync.dcos.io/backend-protocol", b.Name)
		}
		b.Name = alias
		backends = append(backends, b)
	}
	im.pool.HAProxy.Backends = backends
	return nil
}

func (im *importer) frontend(f *edgelbclient.Frontend) error {
	o := im.owner
	name := f.EffectiveName()
	whole := slices.Contains(o.Import.Frontends, name)
	at := slices.IndexFunc(o.Listeners, func(l model.Listener) bool { return l.Port == f.Port() && string(l.Protocol) == string(f.Protocol) })
	switch {
	case at < 0 && whole:
		return fmt.Errorf("frontend %q speaks %s on port %d, which this object does not ask for; set its port to match", name, f.Protocol, f.Port())
	case at < 0:
		return nil
	case whole:
		im.rename(f, o.Listeners[at].Name)
	case f.Protocol == edgelbclient.TCP:
		if slices.Contains(o.Import.Backends, f.LinkBackend.DefaultBackend) {
			return fmt.Errorf("a Service needs its port to itself; import frontend/%s too", name)
		}
		return nil
	}

	// An imported frontend brings along the routes that the owner also has.
	tcp := f.Protocol == edgelbclient.TCP
	replacesDefault := tcp || o.Default != ""
	im.take(&f.LinkBackend.DefaultBackend, whole && replacesDefault)
	f.LinkBackend.Map = slices.Clone(f.LinkBackend.Map)
	for i := range f.LinkBackend.Map {
		r := rule{Rule: f.LinkBackend.Map[i], link: link{owner: o}}
		r.recoverRoute()
		same := slices.ContainsFunc(o.Routes, func(route model.Route) bool { return (&rule{route: route}).key() == r.key() })
		replacesRule := tcp || same
		im.take(&f.LinkBackend.Map[i].Backend, whole && replacesRule)
	}
	return nil
}

func (im *importer) rename(f *edgelbclient.Frontend, name string) {
	// The owner may be coming from a frontend of its own on another port.
	if slices.ContainsFunc(im.pool.HAProxy.Frontends, func(other edgelbclient.Frontend) bool { return other.Name == name }) {
		name += "-" + strconv.Itoa(f.Port())
		if f.Protocol == edgelbclient.TCP {
			name = im.names.ServicePort(im.owner.Ref, noPort+f.Port())
		}
	}
	balancers := slices.Clone(im.pool.CloudProvider.AWS.ELBs)
	for i := range balancers {
		balancers[i].Listeners = slices.Clone(balancers[i].Listeners)
		for j, l := range balancers[i].Listeners {
			if l.LinkFrontend == f.EffectiveName() {
				balancers[i].Listeners[j].LinkFrontend = name
			}
		}
	}
	im.pool.CloudProvider.AWS.ELBs = balancers
	f.Name = name
	im.changed = true
}

// take renames a reference as the owner's if the owner imports its backend, or
// if it comes with its frontend. The backend of a Kubernetes object, of any
// cluster, is never taken.
func (im *importer) take(backend *string, withFrontend bool) {
	name := *backend
	wanted := withFrontend || slices.Contains(im.owner.Import.Backends, name)
	if !wanted || name == "" || model.LooksOwned(name) {
		return
	}
	if im.aliases[name] == "" {
		number := noPort + len(im.aliases)
		im.aliases[name] = im.names.IngressBackend(im.owner.Ref, events.Backend{Service: "imported", Port: events.PortRef{Number: number}})
		if im.owner.Kind == events.KindService {
			im.aliases[name] = im.names.ServicePort(im.owner.Ref, number)
		}
	}
	*backend = im.aliases[name]
	im.changed = true
}
