package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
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

// claim is a part of an object's spec that asks for the request. It is read
// from the object, since an invalid one has no desired state.
type claim struct {
	owner events.Ref
	pool  string
	rule  string
	// host and path are an Ingress rule's.
	host string
	path events.Path
	// backend is the name that its backend would have.
	backend string
	// specific says that it names the host or, for a Service, the port.
	specific bool
	// lastResort marks a default backend, and refused a path that cannot be used.
	lastResort, refused bool
	// miss says why a path that comes near the request does not match it.
	miss string
}

func (in *inquiry) findClaims() {
	names := model.NamesFor(in.state.Settings())
	for _, ref := range in.state.AllOwners() {
		if !in.state.Owns(ref) {
			continue
		}
		var claims []claim
		if obj := in.state.Object(ref); obj.Ingress == nil {
			claims = in.serviceClaims(names, obj)
		} else if in.URL.Scheme != routing.TCP {
			claims = in.ingressClaims(names, obj)
		}
		for _, c := range claims {
			st, _ := in.state.Status(ref)
			c.owner, c.pool = ref, st.Pool
			// An object whose annotation cannot be read has only a made-up pool.
			if sync := in.state.Sync(c.pool); !sync.Exists && sync.Failing == "" {
				if loss, _ := in.kept(ref); loss != Absent {
					c.pool = ""
				}
			}
			if c.miss != "" {
				in.misses = append(in.misses, c)
			} else {
				in.claims = append(in.claims, c)
			}
		}
	}
}

func (in *inquiry) serviceClaims(names model.Names, obj *events.Object) (claims []claim) {
	// Where the annotation is invalid, the Service's own ports are the best guess.
	config, _ := annotation.Parse(obj)
	for _, port := range obj.Service.Ports {
		if bound, mapped := config.Ports[port.Port]; mapped && bound == in.URL.Port || !mapped && port.Port == in.URL.Port {
			claims = append(claims, claim{rule: fmt.Sprintf("port %d", port.Port), backend: names.ServicePort(obj.Ref, port.Port), specific: true})
		}
	}
	return claims
}

func (in *inquiry) ingressClaims(names model.Names, obj *events.Object) (claims []claim) {
	host := strings.TrimSuffix(in.URL.Host, ".")
	_, parent, _ := strings.Cut(host, ".")
	style := in.state.PathStyle(obj.Ref)
	covered := len(obj.Ingress.Rules) == 0
	named := false
	for _, rule := range obj.Ingress.Rules {
		if rule.Host != "" && !strings.EqualFold(rule.Host, host) && rule.Host != "*."+parent {
			continue
		}
		covered = true
		named = named || rule.Host != ""
		for _, typed := range rule.Paths {
			path := style.Read(obj.Ingress, typed)
			text, err := pattern.Path(path.Type, path.Path)
			c := claim{host: rule.Host, path: path, backend: names.IngressBackend(obj.Ref, path.Backend), specific: rule.Host != "", refused: err != nil}
			if err == nil && !in.matcher.Path(edgelbclient.HTTP, &edgelbclient.Rule{PathReg: text}, in.URL.Path) {
				c.miss = style.NearMiss(obj.Ingress, typed, in.URL.Path)
				if c.miss == "" {
					continue
				}
			}
			c.rule = fmt.Sprintf("%s %s to %s", cmp.Or(rule.Host, "any host"), cmp.Or(model.Clip(typed.Path), "/"), cmp.Or(path.Backend.Service, path.Backend.Resource))
			if path.Backend.Resource != "" {
				c.backend = names.Fallback(obj.Ref)
			}
			claims = append(claims, c)
		}
	}
	if to := obj.Ingress.Default; to != nil && covered {
		claims = append(claims, claim{rule: "default backend " + to.Service, backend: names.IngressBackend(obj.Ref, *to), specific: named, lastResort: true})
	}
	return claims
}

// problemsOf returns an owner's problems with one of those reasons, or with any,
// whether the log has them yet or only the plan.
func (in *inquiry) problemsOf(owner events.Ref, planned []events.Problem, reasons ...model.Reason) []events.Problem {
	st, _ := in.state.Status(owner)
	problems := slices.DeleteFunc(slices.Concat(st.Problems, planned), func(p events.Problem) bool {
		return p.Owner != owner || model.IsNotice(p) || len(reasons) > 0 && !slices.Contains(reasons, model.Reason(p.Reason))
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

// kept returns the loss of an owner whose spec is not acted on.
func (in *inquiry) kept(owner events.Ref) (Loss, string) {
	st, _ := in.state.Status(owner)
	guards := in.guardsOf(st.Pool)
	if snag := guards.snag(owner); snag != nil && snag.Kind == status.KeptTainted {
		return Tainted, snag.Detail()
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
	if guards.pin != nil {
		return Pinned, guards.pin.Explain(st.Pool)
	}
	return Absent, cmp.Or(messages(in.problemsOf(owner, nil)), "its entries are kept as they are")
}

func (in *inquiry) unplaced() (losers []Loser) {
	for _, c := range in.claims {
		if c.pool == "" && c.specific && len(losers) < maxLosers {
			loss, detail := in.kept(c.owner)
			losers = append(losers, Loser{c.owner, c.rule, loss, detail})
		}
	}
	return losers
}

func (t *tracer) addLosers(a *Answer, next plan.Plan) {
	for _, c := range t.claims {
		o := t.legend.Owner(c.owner)
		if o == nil || c.pool != t.pool || c.backend == a.Backend && !c.refused || c.lastResort && a.Step == routing.ByRule {
			continue
		}
		if loss, detail := t.loss(c, o, a, next); loss != "" {
			a.addLoser(Loser{c.owner, c.rule, loss, detail})
		}
	}
	for _, c := range t.misses {
		if c.pool == t.pool && c.backend != a.Backend && !t.takenByLonger(c, a) {
			a.addLoser(Loser{c.owner, c.rule, NearMiss, c.miss})
		}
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
		return w.backend == a.Backend && w.host == c.host && len(w.path.Path) > len(c.path.Path)
	})
}

// loss returns "" for a claim that is not worth a word.
func (t *tracer) loss(c claim, o *model.Owner, a *Answer, next plan.Plan) (Loss, string) {
	if t.offers(t.frontend, c) && !c.refused {
		switch {
		case a.Outcome == routing.WrongProtocol, a.Outcome == routing.Redirected && a.Owner == c.owner:
			return "", ""
		case a.Step == routing.ByDefault:
			return "", "" // its rule is among the doubts
		case a.Step != routing.ByRule:
			return Hidden, "the frontend redirects the request before any rule is tried"
		case !a.Managed:
			return Hidden, fmt.Sprintf("unmanaged rule %d comes first", a.Rule)
		}
		return Outranked, t.advantage(c, a)
	}
	if o.State == model.Kept {
		return t.kept(c.owner)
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
		listens = listens || l.Port == t.url.Port && routing.Understands(edgelbclient.Protocol(l.Protocol), t.url.Scheme)
	}
	if !listens && !c.specific {
		return "", ""
	} else if !listens {
		return OtherPort, "it asks for " + cmp.Or(strings.Join(ports, " and "), "no port")
	}

	if a.Pin != nil {
		return Pinned, a.Pin.Explain(t.pool)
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
		case w.backend != a.Backend || w.lastResort || precision(w) < precision(c):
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
	if c.lastResort && a.Backend != "" {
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
	isDefault := f.LinkBackend.DefaultBackend == c.backend && (c.lastResort || c.owner.Kind == events.KindService)
	return isDefault || slices.ContainsFunc(f.LinkBackend.Map, func(r edgelbclient.Rule) bool {
		return r.Backend == c.backend && t.matcher.MayTake(f.Protocol, &r, t.url)
	})
}
