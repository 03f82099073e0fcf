package plan

import (
	"slices"
	"strconv"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// An Ingress that asks for a redirect to HTTPS has a line on each of its
// backends, which acts only on the requests that are routed there. For each
// host that it has to itself it also has a line on the frontend, which covers
// the paths that no rule takes.

// redirectLine returns a redirect to that HTTPS port. "redirect scheme" would
// keep the request's port.
func redirectLine(port int, conditions ...string) string {
	location := "https://%[req.hdr(host),field(1,:)]"
	if port != annotation.DefaultHTTPSPort {
		location += ":" + strconv.Itoa(port)
	}
	conditions = append(conditions, "!{ path_beg "+pattern.ChallengePrefix+" }")
	return "http-request redirect prefix " + location + " code 307 if " + strings.Join(conditions, " ")
}

// notOffloaded exempts the requests that a trusted proxy took over HTTPS, which
// would otherwise be redirected for ever.
const notOffloaded = "!{ req.hdr(x-forwarded-proto) -m str https }"

// redirectOf returns an owner's redirect of the requests that meet a condition.
func (p *planner) redirectOf(o *owner, condition string) string {
	if p.desired.Settings.Forwarding == nil {
		return redirectLine(httpsPort(o), condition)
	}
	return redirectLine(httpsPort(o), condition, notOffloaded)
}

func (p *planner) backendRedirect(o *owner) string {
	return p.names.Line(o.Ref, p.redirectOf(o, "!{ ssl_fc }"))
}

// httpsPort returns the port on which clients reach an owner over HTTPS.
func httpsPort(o *owner) int {
	for _, l := range o.Listeners {
		if l.Protocol != model.HTTPS {
			continue
		}
		for _, b := range statedIn(&o.Spec) {
			for _, outer := range b.Listeners {
				if outer.LinkFrontend == l.Name {
					return outer.Port
				}
			}
		}
		return l.Port
	}
	return annotation.DefaultHTTPSPort
}

// hasRedirect reports whether a backend of ours has its owner's redirect.
func (p *planner) hasRedirect(b *edgelbclient.Backend) bool {
	return slices.ContainsFunc(b.MiscStrs, func(text string) bool {
		_, body, ours := p.names.LineOwner(text)
		return ours && model.IsRedirectLine(body)
	})
}

// redirect chooses the frontend's redirect lines.
func (p *planner) redirect(f *frontend) {
	if f.Protocol != edgelbclient.HTTP {
		return
	}
	p.reviewFrontendRedirect(f)
	if !slices.ContainsFunc(f.members, func(m member) bool { return m.Redirect }) {
		return
	}
	// A host that someone else serves in the clear is left to the backends.
	shared := map[string]bool{}
	var patterns []*edgelbclient.Rule
	for i := range f.LinkBackend.Map {
		r := &f.LinkBackend.Map[i]
		if p.redirects(r.Backend) || pattern.IsChallenge(r.PathReg) {
			continue
		}
		if host, ok := hostOf(r); ok && pattern.CheckHost(host) == nil {
			shared[host] = true
		} else if !p.takesAnyHost(f, r) {
			patterns = append(patterns, r)
		}
	}
	isShared := func(host string) bool {
		return shared[host] || shared[pattern.WildcardOver(host)] ||
			slices.ContainsFunc(patterns, func(r *edgelbclient.Rule) bool { return p.matcher.Host(f.Protocol, r, host) })
	}
	for _, m := range f.members {
		for _, host := range m.Hosts {
			precise := host != "" && !pattern.IsWildcard(host)
			// No certificate need have the name that is only redirected to another.
			isSpare := func(r model.Route) bool { return r.Host == host && r.Pattern == pattern.SpareHost }
			if !m.Redirect || !precise || isShared(host) || (m.Features().Redirects.WWW && slices.ContainsFunc(m.Routes, isSpare)) {
				continue
			}
			f.lines = append(f.lines, line{m.owner, p.redirectOf(m.owner, "{ req.hdr(host) -i -m reg "+pattern.Host(host)+" }")})
		}
	}
}

// redirects reports whether a backend's requests are redirected. A kept owner's
// spec may be incomplete, so its live backend decides.
func (p *planner) redirects(backend string) bool {
	ref, _, ours := p.names.BackendOwner(backend)
	if !ours {
		return false
	}
	if o := p.owner(ref); o.treatment == active {
		return o.Redirect
	}
	live := p.liveBackends[backend]
	return live != nil && p.hasRedirect(live)
}

// reviewFrontendRedirect keeps, converts or removes the redirect of a whole
// frontend. dklb's keeps the request's port and redirects ACME challenges too,
// so on a frontend of ours it becomes a line. That line goes once some member
// does not want it, since active owners have their own.
func (p *planner) reviewFrontendRedirect(f *frontend) {
	liveLine := p.liveLine(f, model.IsRedirectLine)
	if f.RedirectToHTTPS == nil && liveLine == "" {
		return
	}
	if !f.needsRedirect() {
		f.RedirectToHTTPS = nil
		return
	}
	hasExceptions := f.RedirectToHTTPS != nil && len(f.RedirectToHTTPS.Except) > 0
	if hasExceptions {
		return
	}
	f.redirect = liveLine
	if f.creator != nil && len(f.members) > 0 {
		port := annotation.DefaultHTTPSPort
		if at := slices.IndexFunc(f.members, func(m member) bool { return m.Redirect }); at >= 0 {
			port = httpsPort(f.members[at].owner)
		}
		f.RedirectToHTTPS = nil
		f.redirect = redirectLine(port)
		if f.forwarding != "" { // otherwise any client could set the header
			f.redirect = redirectLine(port, notOffloaded)
		}
	}
	for _, m := range f.members {
		p.reportRedirected(f, m)
	}
}

// needsRedirect reports whether the redirect of the whole frontend has to stay.
func (f *frontend) needsRedirect() bool {
	if f.creator == nil {
		return true
	}
	for o := range f.served {
		keptRedirect := o.treatment == kept && o.Redirect
		if o.treatment == orphan || keptRedirect {
			return true
		}
	}
	if len(f.members)+len(f.rules) == 0 && f.defaultLink.backend == "" {
		return f.creator.treatment.stays() // the redirect is all that it has
	}
	wantsPlain := func(m member) bool { return !m.Redirect && !onlyChallenges(m.owner) }
	return len(f.members) > 0 && !slices.ContainsFunc(f.members, wantsPlain)
}

func isChallenge(route model.Route) bool { return pattern.IsChallenge(route.Pattern) }

func onlyChallenges(o *owner) bool {
	other := func(route model.Route) bool { return !isChallenge(route) }
	return len(o.Routes) > 0 && o.Default == "" && !slices.ContainsFunc(o.Routes, other)
}

// reportRedirected warns a member whose plain requests the redirect of a whole
// frontend takes.
func (p *planner) reportRedirected(f *frontend, m member) {
	report := func(what, next string) {
		p.report(m.Ref, model.RouteHidden, "frontend %q of pool %q redirects every request to HTTPS, %s too; %s",
			f.EffectiveName(), p.desired.Name, what, next)
	}
	switch {
	case f.RedirectToHTTPS != nil && slices.ContainsFunc(m.Routes, isChallenge):
		report("a certificate's challenge", "add an exception for the pathBeg "+pattern.ChallengePrefix+" to its redirectToHttps")
	case m.Redirect || onlyChallenges(m.owner):
	case f.RedirectToHTTPS != nil:
		report("this Ingress's", "ask for a redirect, choose another port, or remove its redirectToHttps")
	default:
		report("this Ingress's", "that ends once the invalid, paused or orphaned Ingresses on it are mended or removed")
	}
}
