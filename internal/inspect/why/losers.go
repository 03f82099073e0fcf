package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/inspect/status"
)

// Loss is why a rule does not take a request that it asks for.
type Loss string

// The losses.
const (
	Outranked  Loss = "outranked"
	Hidden     Loss = "hidden"
	Conflict   Loss = "conflict"
	Invalid    Loss = "invalid"
	Paused     Loss = "paused"
	Forbidden  Loss = "forbidden"
	NotYetLive Loss = "not-yet-live"
	OtherPort  Loss = "other-port"
	Tainted    Loss = "tainted"
	Pinned     Loss = "pinned"
	// NearMiss is a rule whose path only comes near the request's.
	NearMiss Loss = "near-miss"
	// Retained and Held are rules whose route is still that of a deleted object.
	Retained Loss = "retained"
	Held     Loss = "held"
	// Absent is a rule that is not in the pool for any other reason.
	Absent Loss = "absent"
)

// Loser is a rule of an object that asks for a request and does not get it.
type Loser struct {
	Owner  events.Ref `json:"owner"`
	Rule   string     `json:"rule"`
	Loss   Loss       `json:"reason"`
	Detail string     `json:"detail"`
}

// String says it all in one sentence.
func (l Loser) String() string {
	return fmt.Sprintf("%s, %s: %s: %s", l.Owner, l.Rule, l.Loss, l.Detail)
}

const maxLosers = 10

// problemsOf returns an owner's problems with one of those reasons, or with any,
// whether the log has them yet or only the plan.
func (in *inquiry) problemsOf(owner events.Ref, planned []events.Problem, reasons ...model.Reason) []events.Problem {
	st, _ := in.state.Status(owner)
	problems := slices.DeleteFunc(slices.Concat(st.Problems, planned), func(p events.Problem) bool {
		selected := len(reasons) == 0 || slices.Contains(reasons, model.Reason(p.Reason))
		return p.Owner != owner || model.IsNotice(p) || !selected
	})
	slices.SortFunc(problems, model.CompareProblems)
	return slices.Compact(problems)
}

func messages(problems []events.Problem) string {
	var texts []string
	for _, p := range problems[:min(len(problems), 3)] {
		texts = append(texts, p.Message)
	}
	return strings.Join(texts, "; ")
}

func (in *inquiry) routeProblems(a *Answer, planned []events.Problem) []events.Problem {
	if a.Owner == (events.Ref{}) {
		return nil
	}
	reasons := []model.Reason{model.TranslationPaused, model.Pinned, model.PolicyBreach}
	if a.Kept == nil {
		reasons = append(reasons, model.Orphan)
	}
	if in.state.Sync(a.Pool).Failing == "" {
		reasons = append(reasons, model.TranslationError)
	}
	if a.Disabled || a.InPlaceOf != (events.Ref{}) {
		reasons = append(reasons, model.InvalidBackendService, model.NodePortReused)
	}
	return in.problemsOf(a.Owner, planned, reasons...)
}

// whyKept returns the loss of an owner whose spec is not acted on.
func (in *inquiry) whyKept(owner events.Ref) (Loss, string) {
	st, _ := in.state.Status(owner)
	overrides := in.overridesOf(st.Pool)
	if kept := overrides.keptOwner(owner); kept != nil && kept.Kind == status.KeptTainted {
		return Tainted, kept.Detail()
	}
	if paused := in.problemsOf(owner, nil, model.TranslationPaused); len(paused) > 0 {
		return Paused, messages(paused)
	}
	if invalid := in.problemsOf(owner, nil, model.TranslationError); len(invalid) > 0 {
		return Invalid, messages(invalid)
	}
	if breaches := in.problemsOf(owner, nil, model.PolicyBreach); len(breaches) > 0 {
		return Forbidden, messages(breaches)
	}
	if pin := overrides.pinOf(owner); pin != nil {
		return Pinned, pin.Explain(st.Pool)
	}
	return Absent, cmp.Or(messages(in.problemsOf(owner, nil)), "its entries are kept as they are")
}

func (in *inquiry) unplaced() (losers []Loser) {
	for _, c := range in.claims {
		if c.pool == "" && c.specific && len(losers) < maxLosers {
			loss, detail := in.whyKept(c.owner)
			losers = append(losers, Loser{c.owner, c.rule, loss, detail})
		}
	}
	return losers
}

func (t *tracer) addLosers(a *Answer, next plan.Plan) {
	for _, c := range t.claims {
		if t.state.IsCanary(c.owner) {
			t.addCanaryLoser(a, c)
			continue
		}
		o := t.legend.Owner(c.owner)
		won := c.backend == model.PlainBackend(a.Backend) && !c.refused
		defaultNotReached := c.isDefault && a.Step == routing.ByRule
		if o == nil || c.pool != t.pool || won || defaultNotReached {
			continue
		}
		if loss, detail := t.loss(c, o, a, next); loss != "" {
			a.addLoser(Loser{c.owner, c.rule, loss, detail})
		}
	}
	for _, c := range t.misses {
		if c.pool == t.pool && !t.state.IsCanary(c.owner) && c.backend != model.PlainBackend(a.Backend) && !t.takenByLonger(c, a) {
			a.addLoser(Loser{c.owner, c.rule, NearMiss, c.miss})
		}
	}
}

// addCanaryLoser adds a canary that a problem keeps out of the request's backend.
func (t *tracer) addCanaryLoser(a *Answer, c claim) {
	inEffect := a.Canary != nil && a.Canary.Ingress == c.owner.Name && a.Owner.Namespace == c.owner.Namespace
	if c.pool == t.pool && !inEffect && len(t.problemsOf(c.owner, nil)) > 0 {
		loss, detail := t.whyKept(c.owner)
		a.addLoser(Loser{c.owner, c.rule, loss, detail})
	}
}

func (a *Answer) addLoser(l Loser) {
	if len(a.Losers) == maxLosers {
		a.MoreLosers++
		return
	}
	a.Losers = append(a.Losers, l)
}

// takenByLonger reports whether the request would go where it does even if the
// claim matched.
func (t *tracer) takenByLonger(c claim, a *Answer) bool {
	return slices.ContainsFunc(t.claims, func(w claim) bool {
		return w.backend == model.PlainBackend(a.Backend) && w.host == c.host && len(w.path.Path) > len(c.path.Path)
	})
}

// loss says why a claim does not get the request. It returns "" if that is not
// worth reporting.
func (t *tracer) loss(c claim, o *model.Owner, a *Answer, next plan.Plan) (Loss, string) {
	if t.offers(t.frontend, c) && !c.refused {
		switch {
		case a.Outcome == routing.WrongProtocol, a.Outcome == routing.Redirected && a.Owner == c.owner:
			return "", ""
		case a.Outcome == routing.Misdirected:
			return Hidden, "the frontend refuses the request before any rule is tried"
		case a.Step == routing.ByDefault:
			return "", "" // its rule is among the doubts
		case a.Step != routing.ByRule:
			return Hidden, "the frontend redirects the request before any rule is tried"
		case !a.Managed:
			return Hidden, fmt.Sprintf("unmanaged rule %d comes first", a.Rule)
		}
		if c.host == "" && model.IsFallback(a.Backend) {
			return Conflict, fmt.Sprintf("the host is another namespace's, so rule %d keeps the rest of it from rules with no host", a.Rule)
		}
		return Outranked, t.advantage(c, a)
	}
	if o.State == model.Kept {
		return t.whyKept(c.owner)
	}
	if f, _ := t.decide(next.Next); t.offers(f, c) {
		return NotYetLive, t.delay()
	}
	if breaches := t.problemsOf(c.owner, next.Problems, model.PolicyBreach); len(breaches) > 0 {
		return Forbidden, messages(breaches)
	}

	var ports []string
	listens := o.Kind == events.KindService
	for _, l := range o.Listeners {
		ports = append(ports, fmt.Sprintf("%s on port %d", l.Protocol, l.Port))
		if l.Port == t.url.Port && routing.Understands(edgelbclient.Protocol(l.Protocol), t.url.Scheme) {
			listens = true
		}
	}
	if !listens && !c.specific {
		return "", ""
	}
	if !listens {
		return OtherPort, "it asks for " + cmp.Or(strings.Join(ports, " and "), "no port")
	}

	if pin := t.overridesOf(t.pool).pinOf(c.owner); pin != nil {
		return Pinned, pin.Explain(t.pool)
	}

	refusals := slices.DeleteFunc(t.problemsOf(c.owner, next.Problems, model.HostConflict), func(p events.Problem) bool {
		return !t.refuses(p, c)
	})
	if len(refusals) > 0 {
		return Conflict, messages(refusals)
	}

	onThisPort := fmt.Sprintf("port %d ", t.url.Port)
	conflicts := slices.DeleteFunc(t.problemsOf(c.owner, next.Problems, model.PortConflict), func(p events.Problem) bool {
		return !strings.HasPrefix(p.Message, onThisPort)
	})
	rivalled := len(t.problemsOf(c.owner, next.Problems, model.RouteConflict)) > 0 && t.frontend != nil
	switch loss, detail := t.lostToLeftover(a); {
	case loss != "" && (rivalled || len(conflicts) > 0):
		return loss, detail
	case len(conflicts) > 0:
		return Conflict, messages(conflicts)
	case rivalled:
		return Conflict, t.rival(c, a)
	}
	return Absent, cmp.Or(messages(t.problemsOf(c.owner, next.Problems)), "the pool has no such rule")
}

// refuses reports whether a HostConflict is about a claim.
func (t *tracer) refuses(p events.Problem, c claim) bool {
	if !c.isDefault && c.host == "" {
		return strings.HasPrefix(p.Message, fmt.Sprintf("%s on port %d ", model.HostClaim(""), t.url.Port))
	}
	hosts := []string{c.host}
	if c.isDefault {
		host := strings.ToLower(strings.TrimSuffix(t.url.Host, "."))
		hosts = []string{host, pattern.WildcardOver(host)}
	}
	return slices.ContainsFunc(hosts, func(host string) bool { return strings.HasPrefix(p.Message, model.HostClaim(host)) })
}

// advantage says what puts the rule that takes the request ahead of a claim.
func (t *tracer) advantage(c claim, a *Answer) string {
	precision := func(c claim) int {
		if c.host == "" || pattern.IsWildcard(c.host) {
			return min(len(c.host), 1)
		}
		return 2
	}
	length := func(c claim) int { return pattern.Length(c.path.Type, c.path.Path) }
	for _, w := range t.claims {
		switch {
		case w.backend != model.PlainBackend(a.Backend) || w.isDefault || precision(w) < precision(c):
		case precision(w) > precision(c):
			return fmt.Sprintf("rule %d has the more precise host", a.Rule)
		case length(w) > length(c):
			return fmt.Sprintf("rule %d has the longer path", a.Rule)
		case length(w) == length(c) && w.path.Type == events.Exact && c.path.Type != events.Exact:
			return fmt.Sprintf("rule %d has an Exact path", a.Rule)
		}
	}
	return fmt.Sprintf("rule %d comes first", a.Rule)
}

// rival names who has the route that a claim lost.
func (t *tracer) rival(c claim, a *Answer) string {
	if c.isDefault && a.Backend != "" {
		return "the frontend's default is " + a.Target()
	}
	for _, w := range t.claims {
		if w.host == c.host && w.path.Path == c.path.Path && w.path.Type == c.path.Type && t.offers(t.frontend, w) {
			return w.owner.String() + " has the same route, and had it first"
		}
	}
	return "another rule has the same route, and had it first"
}

// offers reports whether a frontend, which may be nil, has an entry for a claim.
func (t *tracer) offers(f *edgelbclient.Frontend, c claim) bool {
	if f == nil {
		return false
	}
	asksForDefault := c.isDefault || c.owner.Kind == events.KindService
	isDefault := asksForDefault && f.LinkBackend.DefaultBackend == c.backend
	return isDefault || slices.ContainsFunc(f.LinkBackend.Map, func(r edgelbclient.Rule) bool {
		return model.PlainBackend(r.Backend) == c.backend && t.matcher.MayTake(f.Protocol, &r, t.url)
	})
}
