package plan

import (
	"hash/crc32"
	"maps"
	"slices"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// Edge-LB routes HTTPS by the SNI, while a Service goes by the Host. So a request
// whose Host is one of ours gets 421 unless its SNI is the same.
//
// These lines follow from the pool's rules alone, whatever the namespace filter.
// So daemons that share a frontend agree on them, and kept rules have them too.

// guardFrontends writes the lines against smuggled and misdirected requests.
// next has the same order as p.frontends.
func (p *planner) guardFrontends(next []edgelbclient.Frontend) {
	if p.desired.Settings.EarlierRules() {
		return // so that a standby's plans still lead to what its leader wrote then
	}
	for i, f := range p.frontends {
		var live []string
		for _, line := range f.MiscStrs {
			if p.isFrontendGuard(line) {
				live = append(live, line)
			}
		}
		if len(f.members) == 0 && len(live) == 0 {
			continue // nothing on it is ours to change
		}
		if p.holdback != nil && len(live) == 0 && p.wasDueGuards(next[i].Port()) {
			continue // no change of this write calls for them
		}
		wanted := p.frontendGuards(&next[i], next)
		if slices.Equal(live, wanted) {
			continue
		}
		// They go ahead of any line that could let a request pass.
		rest := slices.DeleteFunc(slices.Clone(f.MiscStrs), p.isFrontendGuard)
		at := 0
		if len(rest) > 0 && model.IsForwardingLine(rest[0]) {
			at = 1
		}
		next[i].MiscStrs = slices.Insert(rest, at, wanted...)
	}
}

// wasDueGuards reports whether the live frontend on a port calls for guards as it is.
func (p *planner) wasDueGuards(port int) bool {
	all := p.live.HAProxy.Frontends
	return slices.ContainsFunc(all, func(f edgelbclient.Frontend) bool {
		return f.Port() == port && len(p.frontendGuards(&f, all)) > 0
	})
}

func (p *planner) isFrontendGuard(line string) bool {
	text, ours := p.names.CutFrontendLine(line)
	return ours && model.IsFrontendGuard(text)
}

func (p *planner) frontendGuards(f *edgelbclient.Frontend, all []edgelbclient.Frontend) (lines []string) {
	_, ours := p.names.Unscoped().FrontendOwner(f.Name)
	if ours && (f.Protocol == edgelbclient.HTTP || f.Protocol == edgelbclient.HTTPS) {
		lines = slices.Clone(model.SmugglingGuards)
	}
	if f.Protocol == edgelbclient.HTTPS && SendsTo(p.names.Unscoped(), f) {
		lines = append(lines, p.misdirectionLines(f, all)...)
	}
	for i, text := range lines {
		lines[i] = p.names.FrontendLine(text)
	}
	return lines
}

// SendsTo reports whether a frontend has a rule or a default for one of our backends.
func SendsTo(names model.Names, f *edgelbclient.Frontend) bool {
	isOurs := func(r edgelbclient.Rule) bool {
		_, _, ours := names.BackendOwner(r.Backend)
		return ours
	}
	return isOurs(edgelbclient.Rule{Backend: f.LinkBackend.DefaultBackend}) || slices.ContainsFunc(f.LinkBackend.Map, isOurs)
}

func (p *planner) misdirectionLines(f *edgelbclient.Frontend, all []edgelbclient.Frontend) []string {
	services := p.servicesByHost(all)
	if len(services) == 0 {
		return nil
	}
	hosts := slices.Sorted(maps.Keys(services))
	lines := []string{model.SetNames}
	for _, test := range hostTests(hosts) {
		lines = append(lines, model.MisdirectMismatch+test)
	}
	lines = append(lines, model.DropNames)
	for _, test := range hostTests(p.leftToDefault(f, hosts, services)) {
		lines = append(lines, model.Misdirect+test)
	}
	return lines
}

// servicesByHost returns the Services to which the cluster's rules send each host.
// A rule for an ACME challenge does not say who serves its host.
func (p *planner) servicesByHost(frontends []edgelbclient.Frontend) map[string][]events.Ref {
	services := map[string][]events.Ref{}
	for i := range frontends {
		for j := range frontends[i].LinkBackend.Map {
			r := &frontends[i].LinkBackend.Map[j]
			_, service, ofCluster := p.names.Unscoped().BackendOwner(r.Backend)
			if !ofCluster || !looksGenerated(r) || pattern.IsChallenge(r.PathReg) {
				continue
			}
			host, _ := hostOf(r)
			if services[host] != nil || pattern.CheckHost(host) == nil {
				services[host] = append(services[host], service)
			}
		}
	}
	return services
}

// leftToDefault returns the hosts that have no rule on a frontend, and whose
// requests its default would give to another host's Service.
func (p *planner) leftToDefault(f *edgelbclient.Frontend, hosts []string, services map[string][]events.Ref) []string {
	_, service, ofCluster := p.names.Unscoped().BackendOwner(f.LinkBackend.DefaultBackend)
	if !ofCluster || model.IsFallback(f.LinkBackend.DefaultBackend) {
		return nil
	}
	routed := map[string]bool{}
	var patterns []*edgelbclient.Rule
	for i := range f.LinkBackend.Map {
		r := &f.LinkBackend.Map[i]
		if host, ok := hostOf(r); ok && host != "" {
			routed[host] = true
		} else {
			patterns = append(patterns, r)
		}
	}
	return slices.DeleteFunc(slices.Clone(hosts), func(host string) bool {
		if routed[host] || routed[pattern.WildcardOver(host)] || slices.Contains(services[host], service) {
			return true
		}
		if pattern.IsWildcard(host) {
			for other := range routed {
				if pattern.WildcardOver(other) == host {
					return true
				}
			}
		}
		return slices.ContainsFunc(patterns, func(r *edgelbclient.Rule) bool { return p.matcher.Host(f.Protocol, r, sampleHost(host)) })
	})
}

const (
	// hostsPerTest is an average.
	hostsPerTest = 64
	// maxHostBytes keeps a test's pattern below what HAProxy is known to load.
	maxHostBytes = 2000
)

// hostTests packs sorted hosts into a few tests of the Host header.
func hostTests(hosts []string) (tests []string) {
	for _, group := range hostGroups(hosts) {
		tests = append(tests, patternTest(hostHeader, pattern.HostSpellings(group...)))
	}
	return tests
}

// hostGroups cuts hosts into groups for one pattern each. A group ends at a host
// that its checksum picks, so a new host changes one group, not all that follow.
func hostGroups(hosts []string) (groups [][]string) {
	start := 0
	size := 0
	for i, host := range hosts {
		size += len(host)
		picked := crc32.ChecksumIEEE([]byte(host))%hostsPerTest == 0
		if picked || size > maxHostBytes || i == len(hosts)-1 {
			groups = append(groups, hosts[start:i+1])
			start = i + 1
			size = 0
		}
	}
	return groups
}

const hostHeader = "req.hdr(host)"

// patternTest matches what HAProxy fetches against patterns, in any case.
func patternTest(fetch, patterns string) string {
	return "{ " + fetch + " -i -m reg " + patterns + " }"
}
