package projector

import (
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// A login for /admin is often an Ingress of its own, beside an open one for /
// with the same Service. If the first is not published, the second would serve
// /admin to everyone. So the open Ingress gets those routes too, with a backend
// that has no server.

// blockGuardedRoutes adds such routes to a pool's owners.
func (s *State) blockGuardedRoutes(desired *model.Pool) {
	names := model.NamesFor(s.settings)
	for i := range desired.Owners {
		guarded := &desired.Owners[i]
		if !s.awaitsGuard(desired.Name, guarded) {
			continue
		}
		for _, route := range guarded.Routes {
			_, service, _ := names.BackendOwner(route.Backend)
			if open := openOwnerFor(names, desired.Owners, route, service); open != nil {
				route.Backend = names.IngressBackend(open.Ref, events.Backend{Service: service.Name})
				block(open, route)
			}
		}
	}
}

// awaitsGuard reports whether an owner restricts its routes and is not published,
// although the tenant policy allows them.
func (s *State) awaitsGuard(pool string, o *model.Owner) bool {
	restricts := len(o.Guards) > 0 || o.Restricted
	if !restricts || o.State != model.Kept || s.pools[pool].serves(o.Ref) {
		return false
	}
	return len(s.translate(s.owners[o.Ref]).breaches) == 0
}

// openOwnerFor returns the oldest active owner that sends requests for the route's
// host to the Service. It returns nil if an active owner has that very route.
func openOwnerFor(names model.Names, owners []model.Owner, route model.Route, service events.Ref) (found *model.Owner) {
	isService := func(backend string) bool {
		_, to, ours := names.BackendOwner(backend)
		return ours && to == service
	}
	takesHost := func(host string) bool {
		return host == "" || host == route.Host || host == pattern.WildcardOver(route.Host)
	}
	isSame := func(r model.Route) bool {
		return r.Host == route.Host && pattern.Canonical(r.Pattern) == pattern.Canonical(route.Pattern)
	}
	for i := range slices.Backward(owners) {
		o := &owners[i]
		if o.State != model.Active {
			continue
		}
		if slices.ContainsFunc(o.Routes, isSame) {
			return nil
		}
		byRule := slices.ContainsFunc(o.Routes, func(r model.Route) bool { return takesHost(r.Host) && isService(r.Backend) })
		if byRule || isService(o.Default) {
			found = o
		}
	}
	return found
}

// block copies the owner's slices, which belong to the fold.
func block(o *model.Owner, route model.Route) {
	o.Routes = append(slices.Clip(o.Routes), route)
	if !slices.ContainsFunc(o.Backends, func(b model.Backend) bool { return b.Name == route.Backend }) {
		o.Backends = append(slices.Clip(o.Backends), model.Backend{Name: route.Backend, Substitute: true, TLS: model.TLSOff})
	}
}
