// Package why explains where a request went at a moment: by which rule, since
// which change, and which other rules lost it.
package why

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/inspect/routes"
	"github.com/edgesync/edgesync/internal/inspect/status"
	"github.com/edgesync/edgesync/store"
)

// Question asks where a request went.
type Question struct {
	URL routing.URL
	// Pool, if set, is the only one that is looked at.
	Pool string
	// Asked is the instant within the moment, or zero for its event's.
	Asked time.Time
	// Timeout, if set, ends the search for the last change after that long.
	Timeout time.Duration
}

// Explanation answers a Question.
type Explanation struct {
	URL  string     `json:"url"`
	Seq  events.Seq `json:"seq"`
	Time time.Time  `json:"time,omitzero"`
	// Replica is whose sequences these are, where several logs are read.
	Replica string `json:"replica,omitempty"`
	// Answers has one for each pool and scheme. Which pool a client reaches is up
	// to DNS.
	Answers []Answer `json:"answers"`
	// Unplaced are the objects that ask for the request and are in no pool.
	Unplaced []Loser `json:"unplaced,omitempty"`
	// OtherPools listen on the port too, and are not explained.
	OtherPools []string `json:"otherPools,omitempty"`
}

// Answer is what one pool did with a request, and why.
type Answer struct {
	URL string `json:"url"`
	// Pool is empty if none listens on the port.
	Pool     string `json:"pool,omitempty"`
	Revision string `json:"revision,omitempty"`
	// Destination is by the Revision that the pool's instances served.
	routes.Destination
	Lag *Lag `json:"lag,omitempty"`
	// Outage is the backend's. Unless it is in doubt, the Outcome is unavailable.
	Outage *moment.Outage `json:"outage,omitempty"`
	// Problems are those of the route's owner that bear on where requests go.
	Problems []events.Problem `json:"problems,omitempty"`
	// Pin is the pool's, and Kept says why the route's owner is kept, if it is.
	Pin  *status.Pin  `json:"pin,omitempty"`
	Kept *status.Kept `json:"snag,omitempty"`
	// Since is the last change to where the request goes, if the log has one.
	Since *Change `json:"since,omitempty"`
	// Pending is where it was to go, and Delay why Edge-LB did not have that yet.
	Pending *routes.Destination `json:"pending,omitempty"`
	Delay   string              `json:"delay,omitempty"`
	// Today is set if an earlier release ran then, and today's rules would have sent
	// the request somewhere else.
	Today *routes.Destination `json:"today,omitempty"`
	// Unsure is set if Edge-LB may have had a version that sends it elsewhere.
	Unsure *Successor `json:"unsure,omitempty"`
	// Losers are the rules that might have been expected to take it.
	Losers     []Loser `json:"losers,omitempty"`
	MoreLosers int     `json:"moreLosers,omitempty"`
}

// Successor is where a request went next, by a change that was logged later but
// may have been live already. If the log has no such change, only Reason is set.
type Successor struct {
	// Replica is whose sequence it is, where several logs are read.
	Replica string             `json:"replica,omitempty"`
	Seq     events.Seq         `json:"seq,omitempty"`
	When    moment.When        `json:"live,omitzero"`
	To      routes.Destination `json:"to,omitzero"`
	Reason  string             `json:"reason,omitempty"`
}

// maxPools bounds the pools that one question explains.
const maxPools = 5

// inquiry is the work on one Question.
type inquiry struct {
	*moment.Moment
	Question
	log     *store.Reader
	state   *projector.State
	matcher routing.Matcher
	claims  []claim
	// misses are the claims whose paths only come near the request.
	misses    []claim
	deadline  time.Time
	overrides map[string]overrides
}

// Explain says where a request went at a moment, by the pools as their
// instances served them.
func Explain(ctx context.Context, m *moment.Moment, q Question) (*Explanation, error) {
	in := &inquiry{Moment: m, Question: q, log: m.Log(), state: m.State(), overrides: map[string]overrides{}}
	if q.Timeout > 0 {
		in.deadline = time.Now().Add(q.Timeout)
	}
	in.findClaims()
	pools, err := in.candidates(ctx)
	if err != nil {
		return nil, err
	}
	x := &Explanation{URL: q.URL.String(), Seq: m.Seq, Time: m.Time, Replica: m.Replica, Unplaced: in.unplaced()}
	for i, c := range pools {
		if i >= maxPools || c.relevance < pools[0].relevance {
			x.OtherPools = append(x.OtherPools, c.name)
			continue
		}
		answers, err := in.explain(ctx, c)
		if err != nil {
			return nil, err
		}
		x.Answers = append(x.Answers, answers...)
	}
	if len(x.Answers) == 0 {
		x.Answers = []Answer{{URL: x.URL, Destination: routes.Destination{Outcome: routing.NotListening}}}
		if unread := m.Unread(); len(unread) > 0 {
			x.Answers[0].Unsure = &Successor{Reason: strings.Join(unread, "; ")}
		}
	}
	slices.Sort(x.OtherPools)
	return x, nil
}

// tracers returns one for each way in which the URL reaches the pool. If there
// is none, it returns a single tracer, whose answer says why.
func (in *inquiry) tracers(c *candidate) []*tracer {
	var fitting, others []*tracer
	l := routes.NewLegend(in.state, c.name)
	for _, u := range in.URL.Readings() {
		for _, f := range in.frontends(c, u) {
			t := &tracer{inquiry: in, pool: c.name, legend: l, url: u, frontend: f}
			if in.URL.Scheme == "" && in.URL.Port != 0 {
				switch f.Protocol {
				case edgelbclient.TCP:
					t.url.Scheme = routing.TCP
				case edgelbclient.TLS:
					t.url.Scheme = routing.HTTPS
				}
			}
			if !routing.Understands(f.Protocol, t.url.Scheme) {
				others = append(others, t)
			} else if !slices.ContainsFunc(fitting, func(o *tracer) bool { return o.frontend == f }) {
				fitting = append(fitting, t)
			}
		}
	}
	if len(fitting) > 0 {
		return fitting
	}
	return append(others, &tracer{inquiry: in, pool: c.name, legend: l, url: in.URL.Readings()[0]})[:1]
}

func (in *inquiry) explain(ctx context.Context, c candidate) (answers []Answer, err error) {
	tracers := in.tracers(&c)
	next, err := in.Plan(c.name)
	if err != nil && !errors.Is(err, moment.ErrNoPool) {
		return nil, err
	}
	rules, err := in.Rules(c.name)
	if err != nil && !errors.Is(err, moment.ErrNoPool) {
		return nil, err
	}
	last, err := history.RevisionAt(ctx, in.log, c.name, in.Seq)
	if err != nil {
		return nil, err
	}
	stored, err := in.Version(c.name)
	if err != nil {
		return nil, err
	}
	overrides := in.overridesOf(c.name)
	for _, t := range tracers {
		t.inTrial = last.Trial
		t.served = c.Served
		t.rules = rules
		live := in.matcher.Decide(c.Pool.Redacted(), t.frontend, t.url)
		a := Answer{URL: t.url.String(), Pool: c.name, Revision: c.Revision, Destination: t.legend.LiveDestination(t.frontend, live)}
		a.Pin, a.Kept = overrides.pinOf(a.Owner), overrides.keptOwner(a.Owner)
		if a.Lag, err = t.lag(ctx, fingerprint(live)); err != nil {
			return nil, err
		}
		_, written := t.decide(stored.Pool.Redacted())
		if f, wanted := t.decide(next.Next); fingerprint(wanted) != fingerprint(written) {
			a.Pending = new(t.legend.Destination(f, wanted))
			a.Delay = t.delay()
		}
		a.Today = t.today()
		if err := t.addOutage(&a); err != nil {
			return nil, err
		}
		a.Problems = in.routeProblems(&a, next.Problems)
		t.addLosers(&a, next)
		if a.Since, err = t.servedSince(ctx, fingerprint(live)); err != nil {
			return nil, err
		}
		if a.Since != nil {
			if a.Since.Uptake, err = t.uptake(ctx, a.Since.Seq); err != nil {
				return nil, err
			}
			if a.Lag != nil && !a.Lag.Unsure {
				a.Since.Uptake.Running = &Running{Seq: c.Seq, Revision: c.Revision, To: a.Destination}
			}
		}
		if a.Unsure, err = t.successor(ctx, fingerprint(live), a.Pending); err != nil {
			return nil, err
		}
		answers = append(answers, a)
	}
	return answers, nil
}

// today returns where today's rules would have sent the request, unless the
// release that ran then is known to have agreed.
func (t *tracer) today() *routes.Destination {
	if !t.rules.Differ {
		return nil
	}
	f, today := t.decide(t.rules.Today)
	if _, logged := t.decide(t.rules.Logged); fingerprint(today) == fingerprint(logged) {
		return nil
	}
	return new(t.legend.Destination(f, today))
}

// delay says why the pool's plan is not live.
func (t *tracer) delay() string {
	sync := t.state.Sync(t.pool)
	daemon := t.state.Daemon()
	pin := t.overridesOf(t.pool).pinOf(events.Ref{})
	switch {
	case sync.Failing != "":
		return "the pool is failing: " + sync.Failing
	case sync.OpenIntent != 0:
		return fmt.Sprintf("the write of sequence %d is not settled, so Edge-LB may or may not have it", sync.OpenIntent)
	case daemon.Held != "":
		return "nothing is written: " + daemon.Held
	case daemon.Stale != "":
		return "nothing is written: " + daemon.Stale
	case daemon.Standby != "":
		return "this standby has not seen the leader's write: " + daemon.Standby
	case pin != nil:
		return fmt.Sprintf("the write for the rollback to revision %s by %s is due", pin.Revision, pin.By)
	case t.inTrial:
		return "changes are left out while edgesync finds the one that the pool refuses"
	case sync.Rollout.State == events.Tainted:
		return "the pool's instances refuse revision " + sync.Rollout.Revision
	case t.served.Behind:
		return t.served.Reason
	}
	return "the write is due"
}
