package plan

import (
	"regexp"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
	"github.com/edgesync/edgesync/internal/core/routing"
)

// place decides where our rules, which are sorted by rank, go among the
// unmanaged ones. It sets each rule's slot.
//
// A live rule keeps its slot, unless it has to stay behind a rule of ours that
// outranks it. A new rule goes as late as its rank allows, so that it takes
// nothing from an unmanaged rule. A rule is shadowed by an earlier one that
// takes all its requests.
func (p *planner) place(f *frontend, ours, others, live []*rule) {
	if len(others) == 0 {
		for _, r := range ours {
			r.slot = 0
		}
		return
	}
	type routeOfOwner struct {
		owner *owner
		routeKey
	}
	slots := make(map[routeOfOwner]int, len(live))
	firstSlot := map[*owner]int{}
	for _, r := range slices.Backward(live) {
		slots[routeOfOwner{r.owner, r.key()}] = r.slot
		firstSlot[r.owner] = r.slot
	}

	placeOf := make(map[[6]string]int, len(others))
	for i, r := range slices.Backward(others) {
		placeOf[ruleText(&r.Rule)] = i
	}

	latest := make([]int, len(ours))
	var behind overlaps // counts the unmanaged rules behind each of ours
	for i, r := range slices.Backward(ours) {
		if slot, isLive := slots[routeOfOwner{r.owner, r.key()}]; isLive && r.slot == unplaced {
			r.slot = slot
		}
		if r.slot == unplaced {
			r.slot = formerSlot(r, placeOf)
		}
		latest[i] = len(others) - behind.most(r.route.Host)
		if r.slot != unplaced {
			behind.add(r.route.Host, len(others)-r.slot)
		}
	}

	shadows := p.indexShadows(f, others)
	var ahead overlaps
	for i, r := range ours {
		shadow := shadows.first(r)
		if r.slot == unplaced {
			ownSlot, hasPlace := firstSlot[r.owner]
			ownerIsAhead := hasPlace && ownSlot <= shadow
			mayPass := shadow == len(others) || ownerIsAhead || p.takesAnyHost(f, &others[shadow].Rule)
			switch {
			case !mayPass:
				// A new owner never goes ahead of an unmanaged rule for its host.
				r.slot = max(latest[i], shadow+1)
			case len(live) > 0 && shadow >= live[0].slot:
				// Where an operator has put a broader rule behind ours, ours stay
				// ahead of it.
				r.slot = min(latest[i], shadow)
			default:
				r.slot = latest[i]
			}
		}
		// A rule that gets no requests is no reason to move others, except for
		// a fence, which has to hold once the rule that shadows it goes.
		r.slot = max(r.slot, ahead.most(r.route.Host))
		fencesHost := r.rank.tier == fencedPreciseHost || r.rank.tier == fencedWildcardHost
		if shadow >= r.slot || fencesHost {
			ahead.add(r.route.Host, r.slot)
		}

		if shadow < r.slot && r.treatment() == active && !r.isFence() {
			p.report(r.owner.Ref, model.RouteHidden, "%s gets no requests on port %d of pool %q: an unmanaged rule before it sends them to %q. "+
				"Narrow or remove that rule, or move it behind this one", describe(r.route), f.Port(), p.desired.Name, others[shadow].backend)
		}
	}
}

// formerSlot returns the slot just ahead of the first unmanaged rule that
// followed a recorded rule and is still there, or unplaced.
func formerSlot(r *rule, placeOf map[[6]string]int) int {
	for i := range r.followers {
		if place, stillThere := placeOf[ruleText(&r.followers[i])]; stillThere {
			return place
		}
	}
	return unplaced
}

func ruleText(r *edgelbclient.Rule) [6]string {
	return [6]string{r.Backend, r.HostEq, r.HostReg, r.PathBeg, r.PathEnd, r.PathReg}
}

// overlaps keeps a number for each rule, and finds the greatest among the rules
// that could take a request for some host, which may be a wildcard or "".
type overlaps struct {
	byHost map[string]int
	// under is by wildcard, for the precise hosts that it covers.
	under map[string]int
	all   int
}

func (o *overlaps) add(host string, n int) {
	if n == 0 {
		return
	}
	if o.byHost == nil {
		o.byHost = map[string]int{}
		o.under = map[string]int{}
	}
	wildcard := pattern.WildcardOver(host)
	o.byHost[host] = max(o.byHost[host], n)
	o.under[wildcard] = max(o.under[wildcard], n)
	o.all = max(o.all, n)
}

func (o *overlaps) most(host string) int {
	if host == "" || o.all == 0 {
		return o.all
	}
	return max(o.byHost[host], o.byHost[""], o.byHost[pattern.WildcardOver(host)], o.under[host])
}

func (p *planner) takesAnyHost(f *frontend, r *edgelbclient.Rule) bool {
	return p.matcher.Host(f.Protocol, r, routing.ProbeHost)
}

// shadowIndex finds unmanaged rules by host. Another cluster can have
// thousands, and to try each against each of ours would take longer than the
// rest of the plan.
type shadowIndex struct {
	p      *planner
	f      *frontend
	rules  []*rule
	byHost map[string][]int
	rest   []int
}

func (p *planner) indexShadows(f *frontend, others []*rule) shadowIndex {
	h := shadowIndex{p: p, f: f, rules: others, byHost: map[string][]int{}}
	for i, r := range others {
		host, ok := hostOf(&r.Rule)
		if ok && !pattern.IsWildcard(host) && pattern.CheckHost(host) == nil {
			h.byHost[host] = append(h.byHost[host], i)
		} else {
			h.rest = append(h.rest, i)
		}
	}
	return h
}

// first returns the index of the first unmanaged rule that would take all of
// r's requests, going by samples of them, or the number of such rules.
func (h shadowIndex) first(r *rule) int {
	first := len(h.rules)
	host := sampleHost(r.route.Host)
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

// sampleHost returns a name that a route's host matches. That host may be a
// wildcard or "".
func sampleHost(host string) string {
	if host == "" {
		return routing.ProbeHost
	}
	return strings.Replace(host, "*", "z9", 1)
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
