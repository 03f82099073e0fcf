package plan

import (
	"slices"
	"strconv"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// withPresentPorts returns a pinned backend with the ports that its Services have
// now. main is the Service that its name stands for.
func (p *planner) withPresentPorts(b edgelbclient.Backend, main events.Ref) edgelbclient.Backend {
	present := p.desired.PinnedServers[b.Name]
	var services []edgelbclient.Service
	var lostHealthPort bool
	for _, s := range b.Services {
		end := &s.Endpoint
		service := serviceOf(&s, main)
		at := slices.IndexFunc(present, func(now model.Server) bool { return now.Service == service.Name })
		switch {
		case !sendsToNodePort(&s):
		case at >= 0:
			end.Port = present[at].NodePort
			if strings.Contains(end.MiscStr, serverDisabled) {
				end.MiscStr = setDisabled(end.MiscStr, false)
			}
			if checksHealthPort(end) {
				words := strings.Split(end.Check.CustomStr, " ")
				words[1] = strconv.Itoa(present[at].HealthPort)
				end.Check.CustomStr = strings.Join(words, " ")
				lostHealthPort = lostHealthPort || present[at].HealthPort == 0
			}
		case slices.ContainsFunc(present, func(now model.Server) bool { return now.NodePort == end.Port }):
			continue // its port has passed to another Service of the split
		default:
			p.reportUnreachable(b.Name, service, end.Port)
		}
		// HAProxy refuses one port twice, which the log can show while it lags.
		if !slices.ContainsFunc(services, func(other edgelbclient.Service) bool { return other.Endpoint.Port == end.Port }) {
			services = append(services, s)
		}
	}
	b.Services = services
	if lostHealthPort {
		dropHealthPorts(&b)
	}
	return b
}

func checksHealthPort(end *edgelbclient.Endpoint) bool {
	return strings.HasPrefix(end.Check.CustomStr, "port ")
}

// dropHealthPorts has a backend check the node ports themselves.
func dropHealthPorts(b *edgelbclient.Backend) {
	b.CustomCheck = nil
	for i := range b.Services {
		if end := &b.Services[i].Endpoint; checksHealthPort(end) {
			end.Check.CustomStr = ""
			end.MiscStr = strings.Replace(end.MiscStr, trafficTLS, serverTLS, 1)
		}
	}
}

// reportUnreachable tells the operator who rolled a pool back of a server that leads
// nowhere. One whose node port is taken is reported when it is disabled.
func (p *planner) reportUnreachable(backend string, service events.Ref, nodePort int) {
	if _, taken := p.desired.NodePorts[nodePort]; !taken && !model.IsFallback(backend) {
		p.report(events.Ref{}, model.RolledBack, "backend %q of pool %q reaches nothing until %s has a node port or a twin for it again",
			backend, p.desired.Name, service)
	}
}
