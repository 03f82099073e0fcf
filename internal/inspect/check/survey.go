package check

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
	"github.com/edgesync/edgesync/internal/core/policy"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/inspect/routes"
)

// survey is what one pool does with the requests of one check.
type survey struct {
	// hasHost says that the pool has a rule for the host, or is named by the check.
	hasHost bool
	// isServed says that a request which is meant for the pool is forwarded or
	// redirected, and services has those to which one is forwarded.
	isServed bool
	services map[string]bool
	faults   []*fault
}

// fault is a class of requests that breaks a check, or may, if its clients reach
// that frontend.
type fault struct {
	Finding
	// key is the same for as long as the fault is.
	key string
	// isMeant says that the frontend is one which the host's clients use.
	isMeant bool
	targets []string

	url      routing.URL
	frontend edgelbclient.Frontend
	// version is the one in which it was found.
	version events.Seq
}

// surveyor makes the surveys of one view.
type surveyor struct {
	matcher *routing.Matcher
	view    *routes.View
	state   *projector.State
	legend  *routes.Legend
	tables  map[*edgelbclient.Frontend]*routing.Table
}

// survey goes through every version of the view. A fault is confirmed if a sure
// version has it, or if every version breaks that condition.
func (s *surveyor) survey(c *policy.Check) *survey {
	all := &survey{services: map[string]bool{}}
	known := map[string]bool{}
	versionsBreaking := map[Condition]int{}
	for _, version := range s.view.Versions {
		broken := map[Condition]bool{}
		for _, f := range s.faultsOf(c, version.Pool, all) {
			if f.Verdict == Breached && f.isMeant && !broken[f.Condition] {
				broken[f.Condition] = true
				versionsBreaking[f.Condition]++
			}
			if known[f.key] {
				continue
			}
			known[f.key] = true
			f.version = version.Seq
			if !version.IsSure {
				f.Unconfirmed = s.view.Reason
			}
			all.faults = append(all.faults, f)
		}
	}
	for _, f := range all.faults {
		isInAll := versionsBreaking[f.Condition] == len(s.view.Versions) && !s.view.IsIncomplete
		if isInAll && f.version == s.view.Versions[0].Seq {
			f.Unconfirmed = ""
		}
	}
	if s.view.IsIncomplete {
		problem := "its instances may have run versions that were not looked at: " + s.view.Reason
		all.faults = append(all.faults, &fault{Finding: Finding{Verdict: CannotTell, Pool: s.view.Pool, Problem: problem}, key: "incomplete", isMeant: true})
	}
	return all
}

// faultsOf returns the faults of one version, and adds the rest to the survey.
func (s *surveyor) faultsOf(c *policy.Check, pool *edgelbclient.Pool, into *survey) (faults []*fault) {
	if pool == nil {
		return nil
	}
	frontends := pool.HAProxy.Frontends
	cases := make([][]routing.Case, len(frontends))
	hasHost := make([]bool, len(frontends))
	for i := range frontends {
		f := &frontends[i]
		if s.tables[f] == nil {
			s.tables[f] = routing.NewTable(pool, f)
		}
		cases[i] = s.matcher.Cases(s.tables[f], scopeOf(c))
		hasHost[i] = c.Host == "" || s.hasHost(f, c.Host, cases[i])
	}
	poolHasHost := len(c.Pools) > 0 || slices.Contains(hasHost, true)
	into.hasHost = into.hasHost || poolHasHost

	for i := range frontends {
		f := &frontends[i]
		ports := routes.ListenerOf(s.state, pool, f).Ports
		if c.Port != 0 && !slices.Contains(ports, c.Port) {
			continue
		}
		isUsualPort := c.Port != 0 || slices.Contains(ports, 80) || slices.Contains(ports, 443)
		isMeant := hasHost[i] || poolHasHost && isUsualPort
		for _, request := range cases[i] {
			to := s.legend.LiveDestination(f, request.Decision)
			targets := s.targetsOf(to)
			if isMeant {
				into.isServed = into.isServed || len(targets) > 0 || to.Outcome == routing.Redirected
				for _, target := range targets {
					into.services[target] = true
				}
			}
			for _, finding := range s.findingsOf(c, request, to) {
				shown := request.URL
				if len(ports) > 0 {
					shown.Port = cmp.Or(c.Port, ports[0])
				}
				finding.Pool = s.view.Pool
				finding.Example = shown.String()
				faults = append(faults, &fault{
					Finding: finding, key: fmt.Sprintf("%d %q %s %q %q", f.Port(), f.Name, finding.Condition, to.Match, finding.Problem),
					isMeant: isMeant, targets: targets, url: request.URL,
					frontend: edgelbclient.Frontend{Name: f.Name, BindAddress: f.BindAddress, BindPort: f.BindPort},
				})
			}
		}
	}
	return faults
}

// scopeOf leaves out ACME challenges, which any host has to answer for anyone over
// HTTP, unless the check is about those or the host is to answer nothing.
func scopeOf(c *policy.Check) routing.Scope {
	scope := routing.Scope{Host: c.Host, Prefix: c.Prefix}
	if !c.Unreachable && !strings.HasPrefix(c.Prefix+"/", pattern.ChallengePrefix) {
		scope.Except = pattern.ChallengePrefix
	}
	return scope
}

// hasHost reports whether a rule or a hand-made line of a frontend is for a host, or
// for one under a wildcard.
func (s *surveyor) hasHost(f *edgelbclient.Frontend, host string, cases []routing.Case) bool {
	mentionsHost := func(doubt string) bool {
		return strings.Contains(strings.ToLower(strings.ReplaceAll(doubt, `\`, "")), strings.TrimPrefix(host, "*"))
	}
	tried := map[string]bool{}
	for _, c := range cases {
		if slices.ContainsFunc(c.Decision.Doubts, mentionsHost) {
			return true
		}
		if tried[c.URL.Host] {
			continue
		}
		tried[c.URL.Host] = true
		if slices.ContainsFunc(f.LinkBackend.Map, func(r edgelbclient.Rule) bool { return s.matcher.NamesHost(f.Protocol, &r, c.URL) }) {
			return true
		}
	}
	return false
}

// targetsOf returns what a request reaches, as [policy.Check.GoesTo] has it. The
// daemon's default backend is an error page, and so reaches nothing.
func (s *surveyor) targetsOf(to routes.Destination) (targets []string) {
	switch {
	case to.Outcome != routing.Forwarded, s.legend.IsErrorPage(to.Route):
	case len(to.Split) > 0:
		for _, share := range to.Split {
			// A client can ask for a canary that has no share.
			isOnRequest := to.Canary != nil && to.Canary.Service == share.Service.Name && len(to.Canary.Overrides()) > 0
			if !share.Disabled || isOnRequest {
				targets = append(targets, share.Service.String())
			}
		}
	case to.Service == events.Ref{}:
		targets = []string{policy.BackendPrefix + to.Backend}
	default:
		targets = []string{to.Service.String()}
	}
	return targets
}

// findingsOf returns one for each condition that a class of requests breaks, or may.
func (s *surveyor) findingsOf(c *policy.Check, request routing.Case, to routes.Destination) (findings []Finding) {
	protocol := to.Frontend.Protocol
	asksOnlyForTLS := c.HTTPSOnly && len(c.OnlyFrom)+len(c.GoesTo) == 0
	switch {
	case asksOnlyForTLS && (protocol == edgelbclient.HTTPS || protocol == edgelbclient.TLS):
		return nil
	case request.TooComplex:
		return []Finding{{Verdict: CannotTell, Problem: "is for a host whose patterns combine in too many ways to go through"}}
	case len(to.Doubts) > 0:
		return []Finding{{Verdict: CannotTell, Problem: "may be routed by " + strings.Join(to.Doubts, ", or by ")}}
	}
	targets := s.targetsOf(to)
	if len(targets) == 0 {
		return nil
	}
	add := func(verdict Verdict, condition Condition, client netip.Addr, detail string) {
		findings = append(findings, Finding{Verdict: verdict, Condition: condition, Client: client, Problem: "goes to " + to.Target() + detail})
	}
	if c.Unreachable {
		add(Breached, Unreachable, netip.Addr{}, "")
	}
	if client, found := to.Sources.Beyond(c.OnlyFrom); found {
		add(Breached, OnlyFrom, client, " from "+describeSources(to.Sources))
	}
	isUnlisted := func(target string) bool { return !slices.Contains(c.GoesTo, target) }
	if len(c.GoesTo) > 0 && slices.ContainsFunc(targets, isUnlisted) {
		add(Breached, GoesTo, netip.Addr{}, "")
	}
	if c.HTTPSOnly && protocol == edgelbclient.HTTP {
		add(Breached, HTTPSOnly, netip.Addr{}, " without TLS")
	}
	if c.HTTPSOnly && protocol == edgelbclient.TCP {
		add(CannotTell, HTTPSOnly, netip.Addr{}, " over TCP, with TLS or without")
	}
	return findings
}

func describeSources(sources model.Sources) string {
	if sources.Open() {
		return "anywhere"
	}
	return sources.String()
}
