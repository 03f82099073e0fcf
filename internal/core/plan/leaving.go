package plan

import (
	"slices"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/model"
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
		for _, l := range o.Listeners {
			at := slices.IndexFunc(p.frontends, func(f *frontend) bool { return f.listensFor(o, l) })
			if at >= 0 {
				l.Port = p.frontends[at].Port()
				held.Listeners = append(held.Listeners, l)
			}
		}
		// If it has none of those ports, to follow it would cut its clients off.
		if len(held.Listeners) == 0 {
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
