package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// serverDisabled ends the server line of a kept backend whose node port has
// passed to another Service.
const serverDisabled = "disabled # edgesync: another Service has this node port"

// backends returns the next backends: the unmanaged ones, and those of ours
// that a frontend names. Edge-LB refuses a backend that no frontend names.
func (p *planner) backends(frontends []edgelbclient.Frontend) []edgelbclient.Backend {
	named := namedBackends(frontends)
	p.named = named
	var namedBefore map[string]bool // made once a backend is not named
	next := make([]edgelbclient.Backend, 0, max(len(named), len(p.live.HAProxy.Backends)))
	done := make(map[string]bool, len(p.live.HAProxy.Backends))
	var dropped []string
	for i := range p.live.HAProxy.Backends {
		live := &p.live.HAProxy.Backends[i]
		ref, service, ours := p.names.BackendOwner(live.Name)
		if !ours {
			next = append(next, *live)
			continue
		}
		o := p.owner(ref)
		wanted := slices.IndexFunc(o.Backends, func(b model.Backend) bool { return b.Name == live.Name })
		isNamed := named[live.Name]
		if !isNamed && namedBefore == nil {
			namedBefore = namedBackends(p.live.HAProxy.Frontends)
		}
		// A backend that is carried over stays if no frontend ever named it.
		removable := namedBefore[live.Name] || !o.treatment.stays()
		switch {
		case done[live.Name]:
		case removable && !isNamed:
			dropped = append(dropped, live.Name)
		case o.treatment == active && wanted >= 0:
			next = append(next, p.backend(o, o.Backends[wanted]))
			if next[len(next)-1].Equal(live) {
				next[len(next)-1] = *live
			}
		default:
			p.reportRetained(o, live.Name)
			next = append(next, p.disableReusedPorts(o, service, p.restricted(o, *live)))
		}
		done[live.Name] = true
	}
	for _, o := range p.active {
		for _, b := range o.Backends {
			if !done[b.Name] && named[b.Name] {
				next = append(next, p.backend(o, b))
			}
		}
	}
	p.unmanagedLines = nil // an import may have looked at the live ones
	p.keepMentioned(dropped, &edgelbclient.Pool{HAProxy: edgelbclient.HAProxy{Frontends: frontends, Backends: next}})
	return next
}

func namedBackends(frontends []edgelbclient.Frontend) map[string]bool {
	rules := 0
	for i := range frontends {
		rules = max(rules, len(frontends[i].LinkBackend.Map))
	}
	named := make(map[string]bool, rules+len(frontends))
	for i := range frontends {
		link := &frontends[i].LinkBackend
		named[link.DefaultBackend] = true
		for j := range link.Map {
			named[link.Map[j].Backend] = true
		}
	}
	return named
}

// reportRetained says why a backend that nobody asks for stays. The reason
// Pinned means that it is in use by an unmanaged rule.
func (p *planner) reportRetained(o *owner, backend string) {
	switch o.treatment {
	case orphan:
		p.reportOrphan(o.Ref)
	case active, gone:
		p.report(o.Ref, model.Pinned, "backend %q stays in pool %q, since an unmanaged frontend sends to it; remove that rule to let it go",
			backend, p.desired.Name)
	}
}

// backend writes a backend as dklb does, less what Edge-LB fills in itself.
func (p *planner) backend(o *owner, b model.Backend) edgelbclient.Backend {
	if o.recording != nil && o.recording.backends[b.Name] != nil {
		return p.recordedBackend(o, b.Name)
	}
	out := edgelbclient.Backend{Name: b.Name, Protocol: edgelbclient.TCP}
	if o.Kind == events.KindIngress {
		out.Protocol = edgelbclient.HTTP
		out.RewriteHTTP.Request.SetHostHeader = new(false)
		out.RewriteHTTP.Request.RewritePath = new(false)
		out.RewriteHTTP.Response.RewriteLocation = new(false)
	}
	// A client that is turned away is not redirected first.
	out.MiscStrs = p.sourceLines(o, o.Sources, b.Name)
	if o.Kind == events.KindIngress && p.unforwarded[b.Name] {
		out.MiscStrs = append(out.MiscStrs, p.names.Line(o.Ref, p.backendForwarding()))
	}
	if o.Redirect && !model.IsFallback(b.Name) {
		out.MiscStrs = append(out.MiscStrs, p.backendRedirect(o))
	}
	if o.Retain {
		out.MiscStrs = append(out.MiscStrs, p.names.Line(o.Ref, retentionNote))
	}
	if b.Canary != nil {
		out.MiscStrs = append(out.MiscStrs, p.names.Line(o.Ref, b.Canary.Note()))
	}
	p.addServers(&out, o, b)
	return out
}

// disableReusedPorts returns a backend that is carried over, with each server
// disabled whose node port now belongs to another Service.
func (p *planner) disableReusedPorts(o *owner, service events.Ref, b edgelbclient.Backend) edgelbclient.Backend {
	b.Services = slices.Clone(b.Services)
	for i := range b.Services {
		end := &b.Services[i].Endpoint
		user, taken := p.desired.NodePorts[end.Port]
		if !taken || !sendsToNodePort(&b.Services[i]) {
			continue
		}
		isDefaultBackend := o.Kind == events.KindIngress && user == p.desired.Settings.DefaultBackend.Service
		reused := user != serviceOf(&b.Services[i], service) && !isDefaultBackend
		if reused {
			p.report(o.Ref, model.NodePortReused, "backend %q of pool %q is disabled: its node port %d now belongs to another Service. "+
				"It is served again once its owner's present spec is in effect", b.Name, p.desired.Name, end.Port)
		}
		if reused || strings.Contains(end.MiscStr, serverDisabled) {
			end.MiscStr = setDisabled(end.MiscStr, reused)
		}
	}
	return b
}

// setDisabled adds serverDisabled to a server's options, ahead of any comment,
// or removes it.
func setDisabled(text string, disabled bool) string {
	options, comment, _ := strings.Cut(strings.Replace(text, serverDisabled, "", 1), "#")
	text = strings.TrimSpace(options)
	if disabled {
		text += " " + serverDisabled
	}
	if comment != "" {
		text += " #" + comment
	}
	return strings.TrimPrefix(text, " ")
}

func sendsToNodePort(s *edgelbclient.Service) bool {
	return s.Endpoint.Type != edgelbclient.FixedAddress && s.Endpoint.Port > 0
}

// keepMentioned keeps the owner of each dropped backend that an unmanaged line
// names. Edge-LB does not check such lines, but HAProxy would refuse the pool,
// and with it everyone's later changes.
func (p *planner) keepMentioned(dropped []string, next *edgelbclient.Pool) {
	for _, name := range dropped {
		ref, _, _ := p.names.BackendOwner(name)
		if where := p.mention(next, name); where != "" && p.owner(ref).treatment != kept {
			p.exclusions.keep(model.Pinned.Problem(ref, "its entries in pool %q stay as they are: backend %q would go, "+
				"but a miscStrs line of %s names it; remove that line", p.desired.Name, name, where))
		}
	}
}

// mention says where an unmanaged line of the pool names something, or
// returns "".
func (p *planner) mention(pool *edgelbclient.Pool, name string) string {
	if p.unmanagedLines == nil {
		p.unmanagedLines = []unmanagedLine{}
		collect := func(what, name string, lines ...string) {
			for _, text := range lines {
				if text != "" && p.isUnmanagedLine(text) {
					p.unmanagedLines = append(p.unmanagedLines, unmanagedLine{fmt.Sprintf("%s %q", what, name), text})
				}
			}
		}
		for i := range pool.HAProxy.Frontends {
			f := &pool.HAProxy.Frontends[i]
			collect("frontend", f.EffectiveName(), f.MiscStrs...)
		}
		for i := range pool.HAProxy.Backends {
			b := &pool.HAProxy.Backends[i]
			collect("backend", b.Name, b.MiscStrs...)
			for j := range b.Services {
				collect("backend", b.Name, b.Services[j].Endpoint.MiscStr)
			}
		}
	}
	for _, l := range p.unmanagedLines {
		if strings.Contains(l.text, name) && slices.Contains(strings.FieldsFunc(l.text, endsName), name) {
			return l.where
		}
	}
	return ""
}

type unmanagedLine struct{ where, text string }

func endsName(r rune) bool { return strings.ContainsRune(" \t\r\n(){}[],/\"'", r) }
