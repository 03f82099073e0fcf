// Package check finds out whether statements about requests hold: now, throughout a
// span, after a plan, or as a daemon runs.
package check

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/policy"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/inspect/routes"
	"github.com/edgesync/edgesync/internal/inspect/why"
)

// Verdict says whether a check holds.
type Verdict string

// The verdicts.
const (
	Holds Verdict = "holds"
	// Unmatched is a check of requests none of which is served, as after a slip in
	// the host's name.
	Unmatched  Verdict = "unmatched"
	CannotTell Verdict = "cannot-tell"
	Breached   Verdict = "breached"
)

// Verdicts has them all, the gravest last.
var Verdicts = []Verdict{Holds, Unmatched, CannotTell, Breached}

func graver(a, b Verdict) Verdict {
	return Verdicts[max(slices.Index(Verdicts, a), slices.Index(Verdicts, b))]
}

// Condition is a key of a check.
type Condition string

// The conditions.
const (
	OnlyFrom    Condition = "onlyFrom"
	GoesTo      Condition = "goesTo"
	HTTPSOnly   Condition = "httpsOnly"
	Unreachable Condition = "unreachable"
)

// Finding is a class of requests that broke a check for some time, or may have.
type Finding struct {
	// Verdict is Breached or CannotTell.
	Verdict   Verdict   `json:"verdict"`
	Condition Condition `json:"condition,omitempty"`
	Pool      string    `json:"pool"`
	// Example is the URL of one of the requests, and Problem says what becomes of it.
	// Without an example, Problem is about the pool.
	Example string `json:"example,omitempty"`
	Problem string `json:"problem"`
	// Client is an address that gets through, and is not to.
	Client netip.Addr `json:"client,omitzero"`
	// Unconfirmed says why the pool's instances may not have served it.
	Unconfirmed string `json:"unconfirmed,omitempty"`
	routes.Period
	// Since is the change that brought it about, and Replica whose sequences that has.
	Since   *why.Change `json:"since,omitempty"`
	Replica string      `json:"replica,omitempty"`
}

// Result is the answer for one check.
type Result struct {
	Name    string  `json:"name"`
	Verdict Verdict `json:"verdict"`
	// Findings is never nil. It has the breaches first, each kind in order of time.
	Findings []*Finding `json:"findings"`
}

// Report is the answer for all checks.
type Report struct {
	// Verdict is the gravest of the results'.
	Verdict Verdict  `json:"verdict"`
	Checks  []Result `json:"checks"`
	// Unsure has the times and the pools of which the log knows nothing.
	Unsure []string `json:"unsure,omitempty"`
}

// Over checks what the pools' instances served throughout a span.
func Over(ctx context.Context, span moment.Span, checks []policy.Check) (*Report, error) {
	c := newChecker(checks)
	c.isInstant = span.IsInstant()
	w := c.walker()
	w.Visited = func(m *moment.Moment, at time.Time) error {
		for _, l := range c.ledgers {
			for _, f := range l.update(at, c.isInstant) {
				if err := c.findCause(ctx, m, l, f); err != nil {
					return err
				}
			}
		}
		return nil
	}
	blind, err := w.Walk(ctx, span)
	if err != nil {
		return nil, err
	}
	return c.report(blind), nil
}

// Planned checks pools that have no credential in them, and that a state explains.
func Planned(state *projector.State, pools []*edgelbclient.Pool, checks []policy.Check) *Report {
	c := newChecker(checks)
	for _, pool := range pools {
		c.survey(state, &routes.View{Pool: pool.Name, Versions: []routes.Candidate{{Pool: pool, IsSure: true}}})
	}
	for _, l := range c.ledgers {
		l.update(time.Time{}, true)
	}
	return c.report(nil)
}

// checker keeps a ledger for each check.
type checker struct {
	ledgers   []*ledger
	isInstant bool
	matcher   routing.Matcher
}

func newChecker(checks []policy.Check) *checker {
	c := new(checker)
	for i := range checks {
		c.ledgers = append(c.ledgers, &ledger{Check: &checks[i], surveys: map[string]*survey{}, open: map[string]*Finding{}})
	}
	return c
}

func (c *checker) walker() *routes.Walker {
	return &routes.Walker{
		Cares: func(host string) bool {
			return slices.ContainsFunc(c.ledgers, func(l *ledger) bool { return l.cares(host) })
		},
		Visit: func(v *routes.View) { c.survey(v.Moment.State(), v) },
	}
}

func (c *checker) survey(state *projector.State, v *routes.View) {
	s := surveyor{
		matcher: &c.matcher, view: v, state: state, legend: routes.NewLegend(state, v.Pool),
		tables: map[*edgelbclient.Frontend]*routing.Table{},
	}
	for _, l := range c.ledgers {
		isForPool := len(l.Pools) == 0 || model.MatchesAny(l.Pools, v.Pool)
		isAffected := v.Hosts == nil || slices.ContainsFunc(v.Hosts, l.cares)
		if isForPool && isAffected {
			l.surveys[v.Pool] = s.survey(l.Check)
		}
	}
}

func (c *checker) report(blind []string) *Report {
	r := &Report{Verdict: Holds, Unsure: blind}
	for _, l := range c.ledgers {
		result := Result{Name: l.Name, Verdict: verdictOf(l.findings, l.isMatched(l.wasServed)), Findings: []*Finding{}}
		for _, verdict := range []Verdict{Breached, CannotTell} {
			for _, f := range l.findings {
				if f.Verdict == verdict {
					result.Findings = append(result.Findings, f)
				}
			}
		}
		if len(blind) > 0 {
			result.Verdict = graver(result.Verdict, CannotTell)
		}
		r.Verdict = graver(r.Verdict, result.Verdict)
		r.Checks = append(r.Checks, result)
	}
	return r
}

func verdictOf(findings []*Finding, isMatched bool) Verdict {
	verdict := Unmatched
	if isMatched {
		verdict = Holds
	}
	for _, f := range findings {
		verdict = graver(verdict, f.Verdict)
	}
	return verdict
}
