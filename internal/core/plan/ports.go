package plan

import (
	"fmt"
	"math"
	"slices"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/model"
)

// claim is the owners that get one port, oldest first.
type claim struct {
	members []member
	// frontend is the live one that they use, once that is settled.
	frontend *frontend
}

// grantPorts makes each active owner a member of the frontends that it may use,
// and reports each port that it cannot have.
func (p *planner) grantPorts() {
	var claims []*claim
	byPort := map[int][]member{}
	for _, o := range p.active {
		for _, l := range o.Listeners {
			if l.Port != 0 {
				byPort[l.Port] = append(byPort[l.Port], member{o, l})
			}
		}
	}
	live := map[int][]*frontend{}
	for _, f := range p.frontends {
		live[f.Port()] = append(live[f.Port()], f)
	}
	spare := p.spareDynamicPorts(live[0])
	for _, o := range p.active {
		for _, l := range o.Listeners {
			if l.Port == 0 {
				if !slices.ContainsFunc(live[0], func(f *frontend) bool { return f.Name == l.Name }) {
					spare--
					if spare < 0 {
						p.report(o.Ref, model.PortConflict, `frontend %q needs a dynamic port, but pool %q reserves only the ports in its "ports" list. `+
							"Add a 0 to that, or choose another pool", l.Name, p.desired.Name)
						continue
					}
				}
				claims = append(claims, &claim{members: []member{{o, l}}})
			} else if wanting := byPort[l.Port]; wanting != nil {
				delete(byPort, l.Port)
				if c := p.resolvePort(l.Port, wanting, live[l.Port]); len(c.members) > 0 {
					claims = append(claims, c)
				}
			}
		}
	}
	p.assignFrontends(claims, live)
}

// spareDynamicPorts returns how many more frontends can have port 0, beside those
// of the live ones that stay. A list of ports needs a 0 for each.
func (p *planner) spareDynamicPorts(live []*frontend) int {
	if len(p.live.Ports) == 0 {
		return math.MaxInt
	}
	used := len(slices.DeleteFunc(slices.Clone(live), p.leavesDynamicPort))
	if p.live.HAProxy.Stats.Port() == 0 {
		used++
	}
	return len(slices.DeleteFunc(slices.Clone(p.live.Ports), func(port int) bool { return port != 0 })) - used
}

// leavesDynamicPort reports whether this plan takes a live frontend off port 0. If
// its successor had to wait for the next write, this one would remove the cloud
// load balancer that leads to them, and a new one has another DNS name.
func (p *planner) leavesDynamicPort(f *frontend) bool {
	if f.creator == nil || f.creator.treatment.stays() {
		return false
	}
	hasOtherRoutes := f.defaultLink.treatment().stays() || len(f.rules) > 0
	if hasOtherRoutes || slices.ContainsFunc(f.MiscStrs, p.isUnmanagedLine) {
		return false
	}
	return f.creator.treatment == gone ||
		!slices.ContainsFunc(f.creator.Listeners, func(l model.Listener) bool { return l.Name == f.Name && l.Port == 0 })
}

// resolvePort settles who gets a port on which the live pool has the given
// frontends. It has several only if they differ in their address.
func (p *planner) resolvePort(port int, wanting []member, live []*frontend) *claim {
	c := &claim{members: make([]member, 0, len(wanting))}
	for _, m := range wanting {
		for _, f := range live {
			if c.frontend == nil && f.speaksHTTP() && string(f.Protocol) == string(m.listener.Protocol) {
				c.frontend = f
			}
		}
	}

	isTCP := slices.ContainsFunc(live, func(f *frontend) bool { return f.creator != nil && f.Protocol == edgelbclient.TCP })
	staysTCP := isTCP && slices.ContainsFunc(wanting, func(m member) bool { return m.listener.Protocol == model.TCP })

	holder := portHolder(live)
	if holder != nil {
		wanting = incumbentsFirst(wanting, holder.Namespace)
	}

	for _, m := range wanting {
		var fault string
		switch {
		case c.frontend == nil && staysTCP && m.listener.Protocol != model.TCP:
			fault = fmt.Sprintf("frontend %q speaks TCP on it", live[0].EffectiveName())
		case c.frontend != nil:
			if string(c.frontend.Protocol) != string(m.listener.Protocol) {
				fault = fmt.Sprintf("frontend %q speaks %s on it", c.frontend.EffectiveName(), c.frontend.Protocol)
			}
		case len(c.members) > 0:
			if first := c.members[0]; m.listener.Protocol == model.TCP || m.listener.Protocol != first.listener.Protocol {
				fault = fmt.Sprintf("%s is older and uses it for %s", first.Ref, first.listener.Protocol)
				if first.age > m.age {
					fault = fmt.Sprintf("%s had it first, and uses it for %s", first.Ref, first.listener.Protocol)
				}
			}
		case slices.ContainsFunc(live, func(f *frontend) bool { return f.creator == nil && f.defaultLink.backend == m.listener.Name }):
			continue // an operator's frontend serves it there
		default:
			fault = p.portBlocker(port, m, live)
		}
		if fault == "" {
			c.members = append(c.members, m)
			continue
		}
		if m.pinnedAlone() {
			p.refusePin(m.owner, model.PortConflict, fmt.Sprintf("port %d cannot be used for %s, since %s", port, m.listener.Protocol, fault))
			continue
		}
		p.report(m.Ref, model.PortConflict, "port %d of pool %q cannot be used for %s: %s. Choose another port or pool, or free this one",
			port, p.desired.Name, m.listener.Protocol, fault)
		if holder != nil && holder.Namespace != m.Namespace && keepsPort(holder, wanting) {
			p.report(holder.Ref, model.ClaimRefused, "%s is refused port %d of pool %q, since this Service has it", m.Ref, port, p.desired.Name)
		}
	}
	return c
}

// portHolder returns the Service that a port's live frontends send to, or nil.
func portHolder(live []*frontend) *owner {
	for _, f := range live {
		if o := f.defaultLink.owner; o != nil && o != dangling && f.Protocol == edgelbclient.TCP {
			return o
		}
	}
	return nil
}

func keepsPort(holder *owner, wanting []member) bool {
	return holder.treatment == kept || slices.ContainsFunc(wanting, func(m member) bool { return m.owner == holder })
}

// portBlocker says why a port cannot be given to a member, or returns "".
func (p *planner) portBlocker(port int, m member, live []*frontend) string {
	if len(live) == 0 {
		switch {
		case port == p.live.HAProxy.Stats.Port():
			return "it is the pool's stats port"
		case len(p.live.Ports) > 0 && !slices.Contains(p.live.Ports, port):
			return `the pool reserves only the ports in its "ports" list, which lacks it`
		case m.recording == nil: // a recorded port has been live
			return p.unoffered(port)
		}
	}
	for _, f := range live {
		keptLink, isKept := f.find(kept)
		isOwn := f.Name == m.listener.Name && f.Protocol == edgelbclient.TCP
		switch {
		case f.creator == nil:
			return fmt.Sprintf("unmanaged frontend %q holds it", f.EffectiveName())
		case isKept:
			return fmt.Sprintf("%s keeps it while it is invalid, paused or draining", keptLink.owner.Ref)
		case isOwn && f.defaultLink.treatment() != unmanaged:
			// A Service keeps its own frontend, whatever lines it has.
		case f.has(unmanaged) || slices.ContainsFunc(f.MiscStrs, p.isUnmanagedLine):
			return fmt.Sprintf("frontend %q holds it for entries that are not edgesync's", f.Name)
		}
	}
	return ""
}

// assignFrontends gives each claim a frontend. The order of frontends is the order of the
// task's ports, so a port that changes hands keeps its place.
func (p *planner) assignFrontends(claims []*claim, live map[int][]*frontend) {
	byName := map[string]*frontend{}
	places := map[*frontend]int{}
	placeOfPort := map[int]int{}
	for i, f := range slices.Backward(p.frontends) {
		byName[f.Name] = f
		places[f] = i
		placeOfPort[f.Port()] = i
	}
	for _, c := range claims {
		l := c.members[0].listener
		// A Service takes its frontend along to another port, with whatever
		// lines an operator has put on it.
		f := byName[l.Name]
		if f != nil && l.Protocol == model.TCP && f.Protocol == edgelbclient.TCP {
			if f.Port() != l.Port {
				f.BindPort = new(l.Port)
				if place, used := placeOfPort[l.Port]; used && l.Port != 0 {
					places[f] = place
				}
			}
			c.frontend = f
		}
		if c.frontend != nil {
			c.frontend.members = c.members
		}
	}

	var displaced []*frontend
	for _, c := range claims {
		first := c.members[0]
		var vacant []*frontend
		sharesPort := c.frontend != nil && c.frontend.speaksHTTP()
		if first.listener.Port != 0 && !sharesPort {
			vacant = slices.DeleteFunc(slices.Clone(live[first.listener.Port]), func(f *frontend) bool { return len(f.members) > 0 })
		}
		if c.frontend == nil {
			f := new(frontend)
			if len(vacant) > 0 {
				f, vacant = vacant[0], vacant[1:]
			} else {
				place, used := placeOfPort[first.listener.Port]
				if !used || first.listener.Port == 0 {
					place = len(p.frontends)
				}
				p.frontends = append(p.frontends, f)
				places[f] = place
			}
			*f = frontend{creator: first.owner, fresh: true, members: c.members, Frontend: edgelbclient.Frontend{
				Name: first.listener.Name, BindPort: new(first.listener.Port), Protocol: edgelbclient.Protocol(first.listener.Protocol),
			}}
		}
		displaced = append(displaced, vacant...)
	}
	p.frontends = slices.DeleteFunc(p.frontends, func(f *frontend) bool { return slices.Contains(displaced, f) })
	slices.SortStableFunc(p.frontends, func(a, b *frontend) int { return places[a] - places[b] })
}
