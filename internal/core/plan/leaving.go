package plan

import (
	"slices"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// holdPorts keeps the owners that are moving out, or wait for a relaunch, on the
// ports that they have. Clients still come to those, and the ones that they ask for
// are not to be opened here yet.
func (p *planner) holdPorts() {
	for _, o := range p.active {
		waits := p.holdback != nil && p.holdback.Ports[o.Ref]
		if !o.Leaving && !waits {
			continue
		}
		held := *o.Owner
		held.Listeners = nil
		gainsRoutes := false
		for _, l := range o.Listeners {
			at := slices.IndexFunc(p.frontends, func(f *frontend) bool { return f.listensFor(o, l) })
			if at >= 0 {
				f := p.frontends[at]
				givesUp := !o.Leaving && l.Port != f.Port() && f.speaksHTTP()
				gainsRoutes = gainsRoutes || (givesUp && !f.hasRoutesOf(o))
				l.Port = f.Port()
				held.Listeners = append(held.Listeners, l)
			}
		}
		// If it has none of those ports, to follow it would cut its clients off.
		// And a new route may be meant only for the clients of its new port.
		if len(held.Listeners) == 0 || gainsRoutes {
			o.treatment = kept
			continue
		}
		// A redirect that comes with its first certificate would lead nowhere here.
		lacksHTTPS := slices.ContainsFunc(o.Listeners, isHTTPS) && !slices.ContainsFunc(held.Listeners, isHTTPS)
		if lacksHTTPS {
			held.Redirect = p.redirectsLive(o)
		}
		o.Owner = &held
	}
	p.active = slices.DeleteFunc(p.active, func(o *owner) bool { return o.treatment != active })
}

func isHTTPS(l model.Listener) bool { return l.Protocol == model.HTTPS }

// redirectsLive reports whether the live pool redirects an owner's requests.
func (p *planner) redirectsLive(o *owner) bool {
	return slices.ContainsFunc(o.Backends, func(b model.Backend) bool {
		live := p.liveBackends[b.Name]
		return live != nil && p.hasRedirect(live)
	})
}

// listensFor reports whether a live frontend serves an owner's listener, on
// whatever port.
func (f *frontend) listensFor(o *owner, l model.Listener) bool {
	if string(f.Protocol) != string(l.Protocol) {
		return false
	}
	if f.Protocol == edgelbclient.TCP {
		return f.defaultLink.backend == l.Name
	}
	return f.defaultLink.owner == o || slices.ContainsFunc(f.rules, func(r rule) bool { return r.owner == o })
}

// hasRoutesOf reports whether a live frontend has every route that an owner asks
// for, those of its default backend included, whichever Service they send to.
func (f *frontend) hasRoutesOf(o *owner) bool {
	isDefault := f.defaultLink.owner == o && !model.IsFallback(f.defaultLink.backend)
	live := map[routeKey]bool{{}: isDefault}
	for i := range f.rules {
		r := &f.rules[i]
		host, ok := hostOf(&r.Rule)
		if ok && r.owner == o && !isFence(&r.Rule) {
			live[routeKey{host, pattern.Canonical(r.PathReg)}] = true
		}
	}
	lacksRoute := func(r model.Route) bool { return !live[routeKey{r.Host, pattern.Canonical(r.Pattern)}] }
	lacksRest := func(host string) bool { return !live[routeKey{host: host}] && !live[routeKey{host, pattern.AnyPath}] }
	lacksDefault := slices.ContainsFunc(o.Hosts, lacksRest) || (len(o.Hosts) == 0 && !isDefault)
	if o.Default != "" && lacksDefault {
		return false
	}
	return !slices.ContainsFunc(o.Routes, lacksRoute)
}

// keepLiveHTTPS keeps an Ingress on an HTTPS port that it states without spec.tls,
// for as long as it is served there. dklb took that for a request to share the
// frontend's certificates.
func (p *planner) keepLiveHTTPS() {
	for _, o := range p.active {
		if o.HTTPSIfLive == 0 || o.recording != nil {
			continue
		}
		l := model.Listener{Name: p.names.IngressFrontend(o.Ref, model.HTTPS), Protocol: model.HTTPS, Port: o.HTTPSIfLive}
		serves := func(f *frontend) bool { return f.Port() == l.Port && f.listensFor(o, l) }
		if slices.ContainsFunc(p.frontends, serves) {
			listening := *o.Owner
			listening.Listeners = append(slices.Clone(o.Listeners), l)
			o.Owner = &listening
		}
	}
}
