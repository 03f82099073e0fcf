package routes

import (
	"slices"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/routing"
)

// Idleness says why a rule is no route.
type Idleness int

// The reasons why a rule is idle.
const (
	// Hidden is a rule all of whose requests an earlier one takes.
	Hidden Idleness = iota
	// Unevaluated is a rule of which it cannot be told which requests it takes.
	Unevaluated
	// Refused is a rule whose requests get an error.
	Refused
)

// IdleRule is a rule by which no request is known to reach a server or be redirected.
// Its Row has an Example only if it is Refused.
type IdleRule struct {
	*Row
	Why Idleness
}

// ruleUse notes what becomes of the requests of one frontend's rules, by their index.
type ruleUse struct {
	served  map[int]bool
	refused map[int]refusal
	// doubted has the backends of the rules that may take some request.
	doubted      map[string]bool
	isIncomplete bool
}

type refusal struct {
	example routing.URL
	to      Destination
}

func newRuleUse() *ruleUse {
	return &ruleUse{served: map[int]bool{}, refused: map[int]refusal{}, doubted: map[string]bool{}}
}

// note takes a case, its destination, and the decision of the rules alone.
func (u *ruleUse) note(c routing.Case, to Destination, byRules routing.Decision) {
	u.isIncomplete = u.isIncomplete || c.TooComplex
	for _, backend := range byRules.OtherBackends {
		u.doubted[backend] = true
	}
	_, isKnown := u.refused[byRules.Rule]
	switch {
	case byRules.Step != routing.ByRule:
	case to.isRoute():
		u.served[byRules.Rule] = true
	case !isKnown:
		u.refused[byRules.Rule] = refusal{c.URL, to}
	}
}

// idle returns the frontend's idle rules, less those that edgesync adds for its own ends.
func (u *ruleUse) idle(legend *Legend, pool *edgelbclient.Pool, f *edgelbclient.Frontend) (rules []IdleRule) {
	for i, rule := range f.LinkBackend.Map {
		if u.served[i] || model.IsOverride(rule.Backend) || model.IsFallback(rule.Backend) {
			continue
		}
		d := routing.Decision{Outcome: routing.Forwarded, Step: routing.ByRule, Rule: i}
		var idle IdleRule
		if refused, found := u.refused[i]; found {
			idle = IdleRule{rowOf(refused.to), Refused}
			idle.Example = refused.example
		} else {
			if at := slices.IndexFunc(pool.HAProxy.Backends, func(b edgelbclient.Backend) bool { return b.Name == rule.Backend }); at >= 0 {
				d.Backend = &pool.HAProxy.Backends[at]
			}
			idle = IdleRule{rowOf(legend.LiveDestination(f, d)), Hidden}
			if u.isIncomplete || u.doubted[rule.Backend] {
				idle.Why = Unevaluated
			}
		}
		idle.Host, idle.Path = requestsOf(f, d)
		rules = append(rules, idle)
	}
	return rules
}

// isRoute reports whether a request is served or redirected, or may be.
func (d Destination) isRoute() bool {
	return d.Outcome == routing.Forwarded || d.Outcome == routing.Redirected || len(d.Doubts) > 0
}
