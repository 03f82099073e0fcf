package plan

import (
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/model"
	"github.com/edgesync/edgesync/internal/pattern"
)

// line is a miscStrs line of a frontend, without the comment that names its
// owner.
type line struct {
	owner *owner
	text  string
}

const redirectDirective = "http-request redirect scheme https code 307 if "

// backendRedirect is on each backend of an Ingress that asks for a redirect.
// There it acts on just the requests that are routed to that Ingress.
const backendRedirect = redirectDirective + "!{ ssl_fc }"

func (p *planner) isUnmanagedLine(text string) bool {
	_, _, ours := p.names.LineOwner(text)
	return !ours
}

// lingers reports whether what an owner has on a frontend besides routes stays
// as it is. An orphan that has yielded its last route there needs none of it.
func (f *frontend) lingers(o *owner) bool {
	return o.standing == kept || o.standing == orphan && f.served[o]
}

// redirect adds a line for each host that is redirected as a whole, which also
// covers the paths that no rule takes.
func (p *planner) redirect(f *frontend) {
	if f.Protocol != edgelbclient.HTTP {
		return
	}
	p.reviewFrontendRedirect(f)
	if !slices.ContainsFunc(f.guests, func(g guest) bool { return g.Redirect }) {
		return
	}

	// A host that someone else serves in the clear is left to backendRedirect.
	shared := map[string]bool{}
	var patterns []*edgelbclient.Rule
	for i := range f.LinkBackend.Map {
		r := &f.LinkBackend.Map[i]
		if p.redirects(r.Backend) {
			continue
		}
		if host, ok := hostOf(r); ok && pattern.CheckHost(host) == nil {
			shared[host] = true
		} else if !p.takesAnyHost(f, r) {
			patterns = append(patterns, r)
		}
	}
	for _, g := range f.guests {
		for _, host := range g.Hosts {
			if !g.Redirect || host == "" || pattern.IsWildcard(host) || shared[host] || shared[wildcardOver(host)] ||
				slices.ContainsFunc(patterns, func(r *edgelbclient.Rule) bool { return p.matcher.Host(f.Protocol, r, host) }) {
				continue
			}
			f.lines = append(f.lines, line{g.owner, redirectDirective + "{ req.hdr(host) -i -m reg " + pattern.Host(host) + " }"})
		}
	}
}

// redirects reports whether a backend's requests are redirected. What a kept owner
// asks for may be a guess, so its live backend has to tell.
func (p *planner) redirects(backend string) bool {
	ref, _, ours := p.names.BackendOwner(backend)
	if !ours || p.owner(ref).standing == active {
		return ours && p.owner(ref).Redirect
	}
	live := p.liveBackends[backend]
	return live != nil && slices.Contains(live.MiscStrs, p.names.Line(ref, backendRedirect))
}

// reviewFrontendRedirect drops dklb's redirect of a whole frontend once it is
// not what every owner there wants. Active owners do not depend on it.
func (p *planner) reviewFrontendRedirect(f *frontend) {
	if f.RedirectToHTTPS == nil {
		return
	}
	plain := slices.DeleteFunc(slices.Clone(f.guests), func(g guest) bool { return g.Redirect })
	needed := f.maker == nil || len(f.guests) > 0 && len(plain) == 0
	if len(f.guests)+len(f.rules) == 0 && f.fallthru.backend == "" && f.maker != nil {
		needed = f.maker.standing.stays() // the redirect is all that it has
	}
	for o := range f.served {
		needed = needed || o.standing == orphan || o.standing == kept && o.Redirect
	}
	switch {
	case !needed:
		f.RedirectToHTTPS = nil
	case len(f.RedirectToHTTPS.Except) == 0:
		for _, g := range plain {
			p.report(g.Ref, model.RouteHidden, "frontend %q of pool %q redirects every request to HTTPS, this Ingress's too; "+
				"choose another port, or remove its redirectToHttps", f.EffectiveName(), p.desired.Name)
		}
	}
}

// writeLines merges our lines into a frontend's miscStrs. Those that stay keep
// their places, and new ones go last.
func (p *planner) writeLines(f *frontend) {
	for _, g := range f.guests {
		if share := g.recorded(); share != nil {
			for _, text := range share.lines {
				f.lines = append(f.lines, line{g.owner, text})
			}
		}
	}
	missing := make(map[line]bool, len(f.lines))
	for _, l := range f.lines {
		missing[l] = true
	}
	var next []string
	for _, text := range f.MiscStrs {
		if ref, body, ours := p.names.LineOwner(text); ours {
			l := line{p.owner(ref), body}
			if !missing[l] && !p.keepsLine(f, l) {
				continue
			}
			delete(missing, l)
		}
		next = append(next, text)
	}
	for _, l := range f.lines {
		if missing[l] {
			delete(missing, l)
			next = append(next, p.names.Line(l.owner.Ref, l.text))
		}
	}
	f.MiscStrs = next
}

// keepsLine reports whether a line stays although nobody has asked for it.
func (p *planner) keepsLine(f *frontend, l line) bool {
	if !f.lingers(l.owner) || strings.HasPrefix(l.text, certificateNote) {
		return false
	}
	return l.owner.standing == kept || !slices.ContainsFunc(f.guests, func(g guest) bool {
		return slices.ContainsFunc(g.Hosts, func(host string) bool { return strings.Contains(l.text, pattern.Host(host)) })
	})
}
