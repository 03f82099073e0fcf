package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// tlsOrigin says why HAProxy speaks TLS to a server. Of two, the greater counts.
type tlsOrigin int

const (
	noTLS tlsOrigin = iota
	// statedTLS was turned on for a setting, and goes with it.
	statedTLS
	// foundTLS is a probe's or an operator's. It stays until a setting says otherwise.
	foundTLS
)

// statedTLSNote ends the line of a server with statedTLS.
const statedTLSNote = "# tls=stated"

// tlsOf returns the TLS that a server gets.
func (p *planner) tlsOf(o *owner, b model.Backend, s model.Server) tlsOrigin {
	switch s.TLS {
	case model.TLSOff:
		return noTLS
	case model.TLSProbed:
		return foundTLS
	case model.TLSOn:
		return max(statedTLS, p.liveTLS(o, b, s))
	}
	live := p.liveTLS(o, b, s)
	// A Service that is missing may state it when it is back.
	awaitsProbe := p.desired.Settings.ProbeBackends && o.Features().Proxy == ""
	if live == statedTLS && !b.Substitute && !awaitsProbe {
		return noTLS
	}
	return live
}

func tlsIn(services ...edgelbclient.Service) (origin tlsOrigin) {
	for i := range services {
		end := &services[i].Endpoint
		option := serverTLS
		if checksHealthPort(end) {
			option = trafficTLS
		}
		switch {
		case !strings.Contains(end.MiscStr, option):
		case strings.Contains(end.MiscStr, strings.TrimPrefix(statedTLSNote, "# ")):
			origin = statedTLS
		default:
			return foundTLS
		}
	}
	return origin
}

// liveTLS returns the TLS that the live pool speaks to a server's Service. It
// looks at the backend of the same name or, if the Ingress now spells the port
// otherwise, at the node port. A Service that joins a split follows the others
// for which nothing is stated.
func (p *planner) liveTLS(o *owner, b model.Backend, s model.Server) tlsOrigin {
	if live := cmp.Or(p.liveBackends[b.Name], p.liveBackends[model.PlainBackend(b.Name)]); live != nil {
		if tlsIn(live.Services...) == noTLS {
			return noTLS
		}
		_, main, _ := p.names.BackendOwner(b.Name)
		var own, unstated []edgelbclient.Service
		for _, other := range live.Services {
			switch name := serviceOf(&other, main).Name; {
			case name == cmp.Or(s.Service, main.Name):
				own = append(own, other)
			case !slices.ContainsFunc(b.Split, func(x model.Server) bool { return x.Service == name && x.TLS != model.TLSAsLive }):
				unstated = append(unstated, other)
			}
		}
		if len(own) == 0 {
			own = unstated
		}
		return tlsIn(own...)
	}
	if b.Substitute {
		return noTLS
	}
	if p.tlsPorts == nil {
		p.tlsPorts = map[nodePortOfOwner]tlsOrigin{}
		for name, live := range p.liveBackends {
			ref, _, ours := p.names.BackendOwner(name)
			for _, other := range live.Services {
				if origin := tlsIn(other); ours && origin != noTLS {
					port := nodePortOfOwner{ref, other.Endpoint.Port}
					p.tlsPorts[port] = max(p.tlsPorts[port], origin)
				}
			}
		}
	}
	return p.tlsPorts[nodePortOfOwner{o.Ref, s.NodePort}]
}

type nodePortOfOwner struct {
	owner events.Ref
	port  int
}
