package plan

import (
	"regexp"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/model"
	"github.com/edgesync/edgesync/internal/pattern"
)

// place sets the gap of each of our rules, which are sorted by rank.
//
// A rule that is live keeps its gap, unless it has to stay behind a rule of
// ours that outranks it. A new rule goes as late as its rank allows, so that
// it takes nothing from an unmanaged rule.
func (p *planner) place(f *frontend, ours, others, live []*rule) {
	type routeOfOwner struct {
		owner *owner
		routeKey
	}
	gaps := make(map[routeOfOwner]int, len(live))
	firstGap := map[*owner]int{}
	for _, r := range slices.Backward(live) {
		gaps[routeOfOwner{r.owner, r.key()}], firstGap[r.owner] = r.gap, r.gap
	}

	latest := make([]int, len(ours))
	limit, hostLimit := len(others), len(others)
	for i, r := range slices.Backward(ours) {
		// Rules for different precise hosts cannot overlap, so only those for the
		// same host, and the broader ones, set a limit.
		if i+1 < len(ours) && ours[i+1].rank.host != r.rank.host {
			hostLimit = limit
		}
		if gap, isLive := gaps[routeOfOwner{r.owner, r.key()}]; isLive && r.gap == unplaced {
			r.gap = gap
		}
		if r.gap != unplaced {
			if hostLimit = min(hostLimit, r.gap); r.rank.tier != preciseHost {
				limit = min(limit, r.gap)
			}
		}
		latest[i] = hostLimit
	}

	hiders := p.indexHiders(f, others)
	floor, hostFloor := 0, map[string]int{}
	for i, r := range ours {
		earliest := floor
		if r.rank.tier == preciseHost {
			earliest = hostFloor[r.route.Host]
		}
		hider := hiders.first(r)
		if r.gap == unplaced {
			r.gap = latest[i]
			// Where an operator has put a broader rule behind ours, ours stay
			// ahead of it. But a newcomer never passes a rule for its own host.
			ownGap, hasPlace := firstGap[r.owner]
			if hider < r.gap && len(live) > 0 && hider >= live[0].gap &&
				(hasPlace && ownGap <= hider || p.takesAnyHost(f, &others[hider].Rule)) {
				r.gap = hider
			}
		}
		r.gap = max(r.gap, earliest)
		floor, hostFloor[r.route.Host] = max(floor, r.gap), r.gap

		if hider < r.gap && r.standing() == active {
			p.report(r.owner.Ref, model.RouteHidden, "%s gets no requests on port %d of pool %q: an unmanaged rule before it sends them to %q. "+
				"Narrow or remove that rule, or move it behind this one", describe(r.route), f.Port(), p.desired.Name, others[hider].backend)
		}
	}
}

// unnamedHost is a host that no rule is meant for.
const unnamedHost = "z9.unnamed.invalid"

func (p *planner) takesAnyHost(f *frontend, r *edgelbclient.Rule) bool {
	return p.matcher.Host(f.Protocol, r, unnamedHost)
}

// hiders finds unmanaged rules by host. Another cluster's can be thousands, and
// trying each against each of ours would dwarf the rest of the plan.
type hiders struct {
	p      *planner
	f      *frontend
	rules  []*rule
	byHost map[string][]int
	rest   []int
}

func (p *planner) indexHiders(f *frontend, others []*rule) hiders {
	h := hiders{p: p, f: f, rules: others, byHost: map[string][]int{}}
	for i, r := range others {
		if host, ok := hostOf(&r.Rule); ok && !pattern.IsWildcard(host) && pattern.CheckHost(host) == nil {
			h.byHost[host] = append(h.byHost[host], i)
		} else {
			h.rest = append(h.rest, i)
		}
	}
	return h
}

// first returns the index of the first unmanaged rule that would take all of
// r's requests, going by samples of them, or the number of such rules.
func (h hiders) first(r *rule) int {
	first := len(h.rules)
	host := strings.Replace(r.route.Host, "*", "z9", 1)
	if host == "" {
		host = unnamedHost
	}
	var paths []string
	for _, candidates := range [][]int{h.byHost[host], h.rest} {
		for _, i := range candidates {
			other := &h.rules[i].Rule
			if i >= first || !h.p.matcher.Host(h.f.Protocol, other, host) {
				continue
			}
			if paths == nil {
				paths = samplePaths(r.route)
			}
			if !slices.ContainsFunc(paths, func(path string) bool { return !h.p.matcher.Path(h.f.Protocol, other, path) }) {
				first = i
			}
		}
	}
	return first
}

func samplePaths(route model.Route) []string {
	switch {
	case route.Type == events.Exact:
		return []string{route.Path}
	case route.Type == events.Prefix && route.Path != "/":
		path := strings.TrimRight(route.Path, "/")
		return []string{path, path + "/z9"}
	case route.Type == events.Prefix || route.Path == "":
		return []string{"/", "/z9"}
	}
	start, whole := "/", false
	if re, err := regexp.Compile(route.Path); err == nil {
		start, whole = re.LiteralPrefix()
	}
	if whole {
		return []string{start}
	}
	return []string{start, start + "z9"}
}
