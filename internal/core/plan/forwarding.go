package plan

import (
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/model"
)

// Edge-LB adds "X-Forwarded-Proto: https" to a backend's requests over TLS, and
// leaves in whatever the client sent. These lines make that one true value.
//
// One line on a frontend of ours does for all its backends. Where that would
// change others' requests, each of our backends has a line instead.

const forwardedProto = "X-Forwarded-Proto"

// forward chooses the frontend's line, if it may have one.
func (p *planner) forward(f *frontend) {
	if p.desired.Settings.Forwarding == nil || !f.speaksHTTP() {
		return
	}
	if f.creator == nil || p.sendsToOthers(f) {
		return
	}
	switch {
	case len(f.members) == 0:
		f.forwarding = p.liveLine(f, model.IsForwardingLine)
	case f.Protocol == edgelbclient.HTTPS:
		f.forwarding = "http-request del-header " + forwardedProto
	default:
		f.forwarding = "http-request set-header " + forwardedProto + " http" + p.unlessTrusted("")
	}
}

// sendsToOthers reports whether a frontend has a rule or a default that this
// cluster did not make. What a namespace filter hides still counts as ours, so
// that narrowing one changes nothing.
func (p *planner) sendsToOthers(f *frontend) bool {
	isOthers := func(l link) bool {
		_, _, ofCluster := p.names.Unscoped().BackendOwner(l.backend)
		return l.treatment() == unmanaged && !ofCluster
	}
	return isOthers(f.defaultLink) || slices.ContainsFunc(f.rules, func(r rule) bool { return isOthers(r.link) })
}

// backendForwarding returns the line for a backend whose frontend has none.
func (p *planner) backendForwarding() string {
	const scheme = "%[ssl_fc,regsub(0,http),regsub(1,https)]"
	return "http-request set-header " + forwardedProto + " " + scheme + p.unlessTrusted("!{ ssl_fc } ")
}

// unlessTrusted returns the condition that leaves the header alone if a trusted
// proxy sent exactly one value.
func (p *planner) unlessTrusted(also string) string {
	trusted := p.desired.Settings.Forwarding.TrustedProxies
	if len(trusted) == 0 {
		return ""
	}
	return " unless " + also + "{ src " + strings.Join(trusted, " ") + " } { req.hdr_cnt(x-forwarded-proto) eq 1 }"
}

// unforwardedBackends returns the backends that need a line of their own.
func (p *planner) unforwardedBackends() map[string]bool {
	if p.desired.Settings.Forwarding == nil {
		return nil
	}
	// The line may have been written by a daemon for other namespaces.
	isClustersLine := func(line string) bool {
		text, ofCluster := p.names.CutFrontendLine(line)
		return ofCluster && model.IsForwardingLine(text)
	}
	var without []edgelbclient.Frontend
	for _, f := range p.frontends {
		if len(f.members) > 0 && !slices.ContainsFunc(f.MiscStrs, isClustersLine) {
			without = append(without, f.Frontend)
		}
	}
	return namedBackends(without)
}
