package preview

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/admin"
	"github.com/edgesync/edgesync/internal/core/diff"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/inspect/impact"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/store"
)

// Proposal is what one command would decide. It has a fold of its own, so a
// preview changes nothing else.
type Proposal struct {
	// Decisions is empty if there is nothing to decide.
	Decisions []events.Decision
	// Needs are a rollback's. They leave out the secrets that the pool has now.
	Needs admin.Needs

	log        *store.Reader
	now        *moment.Moment
	state      *projector.State
	by, reason string
}

// Propose returns an empty proposal at the end of the log.
func Propose(log *store.Reader, by, reason string) (*Proposal, error) {
	now, err := moment.Now(log)
	if err != nil {
		return nil, err
	}
	return &Proposal{Decisions: []events.Decision{}, log: log, now: now, state: now.State(), by: by, reason: reason}, nil
}

func (p *Proposal) add(d events.Decision) {
	slices.SortFunc(d.Owners, events.Ref.Compare)
	d.Owners = slices.Compact(d.Owners)
	d.ID = strings.ToLower(rand.Text())
	d.Made = time.Now().UTC()
	d.By = p.by
	d.Reason = p.reason
	p.Decisions = append(p.Decisions, d)
}

// Retry proposes to end the taints in a pool or, unless only is zero, that
// object's.
func (p *Proposal) Retry(pool string, only events.Ref) error {
	if err := p.now.CheckPool(pool); err != nil {
		return err
	}
	owners := slices.Collect(maps.Keys(p.state.Taints(pool)))
	if only != (events.Ref{}) {
		if !slices.Contains(owners, only) {
			return fmt.Errorf("%s is not tainted in pool %q; \"edgesync status %s\" lists what is", only, pool, pool)
		}
		owners = []events.Ref{only}
	}
	if len(owners) > 0 {
		p.add(events.Decision{Verb: events.Retry, Pool: pool, Owners: owners})
	}
	return nil
}

func (p *Proposal) leftovers(pools []string, fates ...projector.Fate) (owners []events.Ref) {
	for _, pool := range pools {
		for _, l := range p.state.Leftovers(pool) {
			if slices.Contains(fates, l.Fate) {
				owners = append(owners, l.Ref)
			}
		}
	}
	return owners
}

// Approve proposes to let the removals that are held now go ahead.
func (p *Proposal) Approve() {
	if owners := p.leftovers(p.state.Pools(), projector.Held); len(owners) > 0 {
		p.add(events.Decision{Verb: events.Approve, Owners: owners})
	}
}

// Prune proposes to remove orphans, retained objects and empty pools: all, those
// of one pool, or only that object.
func (p *Proposal) Prune(pool string, only events.Ref) error {
	pools := p.state.Pools()
	if pool != "" {
		if err := p.now.CheckPool(pool); err != nil {
			return err
		}
		pools = []string{pool}
	}
	owners := p.leftovers(pools, projector.Orphaned, projector.Retained)
	if only != (events.Ref{}) {
		if !slices.Contains(owners, only) {
			return fmt.Errorf("%s is neither an orphan nor retained; \"edgesync status\" lists what is", only)
		}
		owners = []events.Ref{only}
		pools = nil
	}
	if len(owners) > 0 {
		p.add(events.Decision{Verb: events.Prune, Pool: pool, Owners: owners})
	}
	for _, name := range pools {
		reported := slices.ContainsFunc(p.state.Findings(name), func(f events.Problem) bool { return f.Reason == string(model.EmptyPool) })
		// The default pool is meant to stay, so it goes only when it is named.
		idleDefault := pool == p.state.Settings().DefaultPool && name == pool && len(p.state.Owners(name)) == 0
		if reported || idleDefault {
			p.add(events.Decision{Verb: events.Prune, Pool: name})
		}
	}
	return nil
}

// Effect is how a pool would differ from what is live.
type Effect struct {
	Pool string `json:"name"`
	// Action is empty if the pool would stay as it is.
	Action   events.Action    `json:"action,omitempty"`
	Relaunch bool             `json:"relaunch"`
	Changes  []diff.Change    `json:"changes"`
	Problems []events.Problem `json:"problems"`
	// Impact has the requests that would fare differently.
	Impact []impact.Class `json:"impact"`
	// For the rollback of a whole pool, Namespaces are those whose entries would
	// change, and Waiting those whose later changes would wait.
	Namespaces []string `json:"namespaces,omitempty"`
	Waiting    []string `json:"waiting,omitempty"`
}

// ErrSecretsGone is returned for a rollback whose certificates DC/OS no longer
// has.
var ErrSecretsGone = errors.New("its certificates are gone")

// Check refuses a rollback whose Needs are not met.
func (p *Proposal) Check(needs admin.Examined) error {
	d := p.Decisions[0]
	if needs.Excess > 0 {
		return fmt.Errorf("pool %q cannot go back to revision %s: it does not fit in Edge-LB, by about %d bytes (--pools-size-limit); "+
			"free some room, or choose a smaller revision", d.Pool, d.Pin.Revision, needs.Excess)
	}
	if len(needs.Gone) == 0 {
		return nil
	}
	return fmt.Errorf("pool %q cannot go back to revision %s: %w from DC/OS (%s), and its instances would not start; choose a later revision",
		d.Pool, d.Pin.Revision, ErrSecretsGone, strings.Join(needs.Gone, ", "))
}

// Preview returns the effect on each pool that the decisions bear on, given the
// Services that have a pin's node ports. It is called once.
func (p *Proposal) Preview(holders []events.Object) ([]Effect, error) {
	assume := func(e events.Event) {
		e.Seq = p.state.Seq() + 1
		e.Time = time.Now()
		p.state.Apply(&e)
	}
	for i := range holders {
		if p.state.Object(holders[i].Ref) == nil {
			assume(events.Event{Type: events.ObjectAdded, Object: &holders[i]})
		}
	}
	var pools []string
	for i := range p.Decisions {
		d := &p.Decisions[i]
		for _, name := range p.state.Pools() {
			if slices.ContainsFunc(p.state.Leftovers(name), func(l projector.Leftover) bool { return slices.Contains(d.Owners, l.Ref) }) {
				pools = append(pools, name)
			}
		}
		pools = append(pools, d.Pool)
		if d.Verb == events.ResumeObject {
			target, others := p.state.Placement(d.Object())
			pools = slices.Concat(pools, others, []string{target})
		}
		assume(events.Event{Type: events.OperatorDecided, Pool: d.Pool, Decision: d})
	}
	slices.Sort(pools)

	effects := []Effect{}
	for _, name := range slices.Compact(pools) {
		if !p.state.Knows(name) {
			continue
		}
		live, err := p.now.AsLive(name)
		if err != nil {
			return nil, err
		}
		desired := p.state.Desired(name)
		if err := journal.RecallLost(p.log, desired); err != nil {
			return nil, err
		}
		next := plan.Make(desired, live, nil)
		first := &p.Decisions[0]
		if err := p.refusal(first, live, next); err != nil {
			return nil, err
		}
		changes, classes, err := compare(p.state, name, live, next.Next)
		if err != nil {
			return nil, err
		}
		e := Effect{
			Pool: name, Action: next.Action, Relaunch: next.Relaunch, Changes: changes,
			Problems: append([]events.Problem{}, slices.DeleteFunc(next.Problems, model.IsNotice)...),
			Impact:   classes,
		}
		if first.Verb == events.Rollback {
			e.Namespaces = namespacesOf(plan.Touched(desired, live, next.Next))
			e.Waiting = namespacesOf(slices.DeleteFunc(p.state.Owners(name), func(ref events.Ref) bool { return !p.state.Owns(ref) }))
		}
		if desired.Pin != nil && !first.Verb.SetsPin() {
			e.Problems = append(e.Problems, model.RolledBack.Problem(events.Ref{}, "pool %q is pinned, so this takes effect after \"edgesync resume %s\"", name, name))
		}
		effects = append(effects, e)
	}
	return effects, nil
}
