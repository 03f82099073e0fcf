package routing

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/model"
)

// Outcome is what becomes of a request.
type Outcome string

// The outcomes.
const (
	// Forwarded is a request that goes to a backend's servers.
	Forwarded Outcome = "forwarded"
	// Redirected is a request that HAProxy sends to HTTPS, or to a Location.
	Redirected Outcome = "redirected"
	// Unavailable is a request with no backend, or none with a server. HAProxy
	// answers 503 or, where it does not speak HTTP, closes the connection.
	Unavailable Outcome = "unavailable"
	// Denied is a request that a line of ours answers with 403, whoever sends it.
	Denied Outcome = "denied"
	// Misdirected is a request that a line of ours answers with 421.
	Misdirected Outcome = "misdirected"
	// WrongProtocol is a request that the frontend does not understand.
	WrongProtocol Outcome = "wrong-protocol"
	// NotListening is a request for a port that has no frontend.
	NotListening Outcome = "not-listening"
)

// Step is the part of a pool that settles a request.
type Step string

// The steps. A request that nothing takes has none.
const (
	ByRule             Step = "rule"
	ByDefault          Step = "default"
	ByFrontendRedirect Step = "frontend-redirect"
	ByFrontendLine     Step = "frontend-line"
)

// Decision is what a frontend does with a request, unless one of its Doubts
// comes first.
type Decision struct {
	Outcome Outcome
	Step    Step
	// Rule is an index into the frontend's map, if Step is ByRule.
	Rule int
	// Backend is the one that a rule or the default chose, or nil.
	Backend *edgelbclient.Backend
	// Line is the miscStrs line, of the frontend or the backend, that answers.
	Line string
	// Sources, if there are any, are the only clients that the backend admits for
	// the sake of other Ingresses; Line is then the last that says so. They also have
	// the frontend's ranges, if those are not the backend's.
	Sources model.Sources
	Handling
	// Doubts name what may route the request otherwise, and cannot be evaluated
	// here.
	Doubts []string
	// OtherBackends are those of the rules among the Doubts.
	OtherBackends []string
}

// RedirectPort returns the port to which a request that came in on a port is
// redirected. It is 0 for 443, and if there is no redirect.
func (d Decision) RedirectPort(from int) int {
	if d.Outcome != Redirected || d.Location != "" {
		return 0
	}
	port, stated := model.RedirectPort(d.Line)
	// Any other redirect keeps the Host as it is.
	if !stated && from != defaultPorts[HTTP] {
		port = from
	}
	if port == defaultPorts[HTTPS] {
		return 0
	}
	return port
}

// Understands reports whether a frontend of that protocol can take the scheme.
func Understands(protocol edgelbclient.Protocol, scheme Scheme) bool {
	return protocol == edgelbclient.TCP || protocol == edgelbclient.TLS || strings.EqualFold(string(protocol), string(scheme))
}

// Decide follows a request through a frontend of the pool in HAProxy's order:
// the frontend's lines, its redirect, its rules, its default, and then the
// backend's lines and servers. The URL has a scheme and a port.
func (m *Matcher) Decide(pool *edgelbclient.Pool, f *edgelbclient.Frontend, u URL) Decision {
	switch {
	case f == nil:
		return Decision{Outcome: NotListening}
	case !Understands(f.Protocol, u.Scheme):
		return Decision{Outcome: WrongProtocol}
	}

	var d Decision
	lines := m.readLines(fmt.Sprintf("frontend %q", f.EffectiveName()), f.MiscStrs, f.Protocol, u)
	d.Doubts = lines.early
	if lines.outcome != "" {
		d.Outcome = lines.outcome
		d.Step = ByFrontendLine
		d.Line = lines.line
		return d
	}
	switch m.redirects(f, u) {
	case yes:
		d.Outcome, d.Step = Redirected, ByFrontendRedirect
		return d
	case maybe:
		d.Doubts = append(d.Doubts, fmt.Sprintf("the exceptions to the redirect of frontend %q", f.EffectiveName()))
	}
	d.Doubts = append(d.Doubts, lines.switching...)
	frontendHasRanges := lines.hasRanges

	name := m.choose(f, u, &d)
	at := slices.IndexFunc(pool.HAProxy.Backends, func(b edgelbclient.Backend) bool { return b.Name == name })
	d.Outcome = Unavailable
	if at < 0 {
		d.Doubts = append(d.Doubts, lines.lastResort...)
		return d
	}
	d.Backend = &pool.HAProxy.Backends[at]
	lines = m.readLines(fmt.Sprintf("backend %q", name), d.Backend.MiscStrs, f.Protocol, u)
	d.Doubts = append(d.Doubts, lines.early...)
	d.Line, d.Sources = lines.line, lines.sources
	d.Handling = lines.Handling
	switch {
	case lines.outcome != "":
		d.Outcome = lines.outcome
	case pool.IsV1():
		d.Outcome = Forwarded
		d.Doubts = append(d.Doubts, fmt.Sprintf("the V1 list of servers of backend %q", name))
	case slices.ContainsFunc(d.Backend.Services, func(s edgelbclient.Service) bool { return !Disabled(&s) }):
		d.Outcome = Forwarded
	}
	if frontendHasRanges {
		d.narrow(model.EnforcedSources(f.MiscStrs))
	}
	return d
}

// narrow applies a frontend's ranges. Only a hand edit makes them differ from the
// backend's.
func (d *Decision) narrow(sources model.Sources) {
	if len(sources) == 0 || slices.Equal(sources, model.EnforcedSources(d.Backend.MiscStrs)) {
		return
	}
	d.Sources = sources.Within(d.Sources)
	if len(d.Sources) == 0 {
		d.Outcome = Denied
	}
}

// choose returns the name of the backend, or "".
func (m *Matcher) choose(f *edgelbclient.Frontend, u URL, d *Decision) string {
	for i := range f.LinkBackend.Map {
		switch rule := &f.LinkBackend.Map[i]; m.test(f.Protocol, rule, u) {
		case yes:
			d.Step, d.Rule = ByRule, i
			return rule.Backend
		case maybe:
			doubt := fmt.Sprintf("the rule for %s, to backend %q", Conditions(rule), rule.Backend)
			if m.testSent(f.Protocol, rule, u) != maybe {
				doubt += fmt.Sprintf(" (case-sensitive: some clients send %s, others %s)", u.spelling, u.Host)
			}
			d.Doubts = append(d.Doubts, doubt)
			d.OtherBackends = append(d.OtherBackends, rule.Backend)
		}
	}
	if f.LinkBackend.DefaultBackend != "" {
		d.Step = ByDefault
	}
	return f.LinkBackend.DefaultBackend
}

func (m *Matcher) redirects(f *edgelbclient.Frontend, u URL) verdict {
	if f.RedirectToHTTPS == nil || !speaksHTTP(f.Protocol) {
		return no
	}
	excepted := no
	for _, e := range f.RedirectToHTTPS.Except {
		excepted = max(excepted, m.test(edgelbclient.HTTP, &edgelbclient.Rule{HostEq: e.Host, PathBeg: e.PathBeg}, u))
	}
	return yes - excepted
}

func speaksHTTP(p edgelbclient.Protocol) bool {
	return p == edgelbclient.HTTP || p == edgelbclient.HTTPS
}

// Disabled reports whether the servers of a service get no requests.
func Disabled(s *edgelbclient.Service) bool {
	disabled, weight := ServerOptions(s)
	return disabled || weight == "0"
}

// ServerOptions returns what the options of a service's servers say of their share.
// The weight is empty unless it is stated.
func ServerOptions(s *edgelbclient.Service) (disabled bool, weight string) {
	options, _, _ := strings.Cut(s.Endpoint.MiscStr, "#")
	words := strings.Fields(options)
	for i, word := range words {
		switch word {
		case "disabled", "enabled":
			disabled = word == "disabled"
		case "weight":
			if i+1 < len(words) {
				weight = words[i+1]
			}
		}
	}
	return disabled, weight
}
