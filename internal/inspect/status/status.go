// Package status says how pools and their objects stand at a moment, and how far
// each change has got.
package status

import (
	"fmt"
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/text/display"
)

// Status is how things stand at one moment.
type Status struct {
	Seq     events.Seq       `json:"seq"`
	Time    time.Time        `json:"time,omitzero"`
	Cluster string           `json:"cluster"`
	Daemon  projector.Daemon `json:"daemon"`
	Pools   []Pool           `json:"pools"`
	// Others are the pools that are only recorded, and Unread says why some may not be.
	Others []OtherPool `json:"otherPools,omitempty"`
	Unread []string    `json:"unread,omitempty"`
	// Problems are those of the objects that are in no pool.
	Problems []events.Problem `json:"problems,omitempty"`
}

// PoolState sums up a pool.
type PoolState string

// The states of a pool.
const (
	// InStep is a pool that needs no write. Its objects may still have problems.
	InStep PoolState = "in-step"
	// Pending is a pool whose write is due or under way.
	Pending PoolState = "pending"
	// Failing is a pool that Edge-LB does not let us read or write.
	Failing PoolState = "failing"
)

// Pool is how one pool stands.
type Pool struct {
	Name  string    `json:"name"`
	State PoolState `json:"state"`
	projector.Sync
	// Pin is nil unless the pool is rolled back.
	Pin *Pin `json:"pin,omitempty"`
	// ObjectPins are the rollbacks of single objects.
	ObjectPins []Pin           `json:"objectPins,omitempty"`
	Taints     []history.Taint `json:"taints"`
	// Leftovers are the orphans, the retained objects and the held removals.
	Leftovers []projector.Leftover       `json:"leftovers"`
	Frontends []events.FrontendAddresses `json:"frontends"`
	// Addresses are those of Frontends that go into statuses.
	Addresses []string `json:"addresses,omitempty"`
	Objects   []Object `json:"objects"`
	// Problems are those of the pool, its objects and its orphans.
	Problems []events.Problem `json:"problems"`
	// RulesNote is set if an earlier release ran then, and today's rules would have
	// desired something else.
	RulesNote string `json:"rulesNote,omitempty"`
}

// Pin is the rollback that is in force for a pool, or for one object in it.
type Pin struct {
	Object   events.Ref `json:"object,omitzero"`
	Revision string     `json:"revision"`
	By       string     `json:"by"`
	Made     time.Time  `json:"made"`
	Reason   string     `json:"reason,omitempty"`
	// InDoubt is set for an object's pin that is known only from a backup, and so is
	// not carried out.
	InDoubt bool `json:"inDoubt,omitempty"`
}

// Object is how one owner stands in a pool.
type Object struct {
	events.Ref
	State     model.State     `json:"state"`
	Addresses []model.Address `json:"addresses,omitempty"`
	Progress  model.Progress  `json:"progress,omitzero"`
	// MovesTo is the pool that it is leaving this one for.
	MovesTo string `json:"movesTo,omitempty"`
}

// Of returns the status of the named pools, or of all.
func Of(m *moment.Moment, now time.Time, pools ...string) (*Status, error) {
	st := &Status{Seq: m.Seq, Time: m.Time, Cluster: m.State().Settings().Cluster, Daemon: m.State().Daemon(), Pools: []Pool{}}
	st.Unread = m.Unread()
	if len(pools) == 0 {
		pools = listedPools(m)
		st.Problems = unplacedProblems(m, now)
	}
	for _, name := range pools {
		if m.State().OtherAPIVersion(name) != "" {
			other, err := otherPool(m, name)
			if err != nil {
				return nil, err
			}
			st.Others = append(st.Others, other)
		}
		if m.OnlyRecords(name) {
			continue
		}
		pool, err := poolStatus(m, name, now)
		if err != nil {
			return nil, err
		}
		st.Pools = append(st.Pools, pool)
	}
	return st, nil
}

// listedPools returns the names of the pools, others' too, less those under which
// only unplaced objects are filed.
func listedPools(m *moment.Moment) []string {
	state := m.State()
	isPlaced := func(ref events.Ref) bool { return !state.IsUnplaced(ref) }
	return slices.DeleteFunc(m.Pools(), func(name string) bool {
		owners := state.Owners(name)
		isWanted := len(owners) == 0 || slices.ContainsFunc(owners, isPlaced)
		isReal := state.Sync(name).Exists || state.IsLost(name) || state.Pin(name) != nil || state.OtherAPIVersion(name) != ""
		return !isWanted && !isReal
	})
}

// unplacedProblems are those of StatefulSets, of canaries without a main Ingress, and
// of objects whose pool cannot be read.
func unplacedProblems(m *moment.Moment, now time.Time) []events.Problem {
	problems := m.State().ExposureProblems()
	for _, v := range LoneCanaries(m) {
		problems = append(problems, v.Problems...)
	}
	for _, ref := range m.State().AllOwners() {
		if !m.State().IsUnplaced(ref) {
			continue
		}
		for _, owner := range append([]events.Ref{ref}, m.State().CanariesOf(ref)...) {
			st, _ := m.State().StatusAt(owner, now)
			problems = append(problems, slices.DeleteFunc(st.Problems, model.ConcernsAll)...)
		}
	}
	slices.SortFunc(problems, model.CompareProblems)
	return slices.DeleteFunc(slices.Compact(problems), model.IsNotice)
}

func poolStatus(m *moment.Moment, name string, now time.Time) (Pool, error) {
	next, err := m.Plan(name)
	if err != nil {
		return Pool{}, err
	}
	rules, err := m.Rules(name)
	if err != nil {
		return Pool{}, err
	}
	pool := Safeguards(m, name)
	pool.RulesNote = rules.Note()
	pool.State = InStep
	pool.Sync = m.State().Sync(name)
	pool.Objects = []Object{}
	pool.Frontends = append([]events.FrontendAddresses{}, m.State().Addresses(name)...)
	pool.Addresses = m.State().StatusAddresses(name)
	pool.Problems = append([]events.Problem{}, m.State().Findings(name)...)
	switch {
	case pool.Failing != "":
		pool.State = Failing
	case next.Action != "" || pool.OpenIntent != 0:
		pool.State = Pending
	}

	for _, o := range m.State().Desired(name).Owners {
		if o.State == model.Gone || !m.State().Owns(o.Ref) || m.State().IsUnplaced(o.Ref) {
			continue
		}
		st, _ := m.State().StatusAt(o.Ref, now)
		object := Object{Ref: o.Ref, State: o.State, Addresses: st.Addresses, Progress: st.Progress}
		if o.Leaving {
			object.MovesTo = st.Pool
		}
		pool.Objects = append(pool.Objects, object)
		pool.Problems = append(pool.Problems, slices.DeleteFunc(st.Problems, model.ConcernsAll)...)
		for _, canary := range m.State().CanariesOf(o.Ref) {
			if slices.ContainsFunc(pool.Objects, func(listed Object) bool { return listed.Ref == canary }) {
				continue
			}
			st, _ := m.State().Status(canary)
			pool.Objects = append(pool.Objects, Object{Ref: canary, State: o.State, Addresses: st.Addresses, Progress: st.Progress})
			pool.Problems = append(pool.Problems, st.Problems...)
		}
	}
	slices.SortFunc(pool.Objects, func(a, b Object) int { return a.Compare(b.Ref) })
	slices.SortFunc(pool.Problems, model.CompareProblems)
	pool.Problems = slices.DeleteFunc(slices.Compact(pool.Problems), func(p events.Problem) bool {
		repeatsFailure := pool.Failing != "" && p == projector.PoolFailure(p.Owner, name, pool.Failing)
		return model.IsNotice(p) || repeatsFailure || m.State().IsUnplaced(p.Owner)
	})
	return pool, nil
}

// Explain says in one sentence what the pin means for a pool.
func (p *Pin) Explain(pool string) string {
	return fmt.Sprintf("%s is pinned to revision %s by %s%s; changes wait until %q", p.Subject(pool), p.Revision, p.By, display.Aside(p.Reason), p.Command(pool))
}

// Subject names what is pinned.
func (p *Pin) Subject(pool string) string {
	if p.Object == (events.Ref{}) {
		return "pool " + pool
	}
	return p.Object.String()
}

// Command returns the command that lifts the pin.
func (p *Pin) Command(pool string) string { return model.ResumeCommand(pool, p.Object) }

// Pins returns the pool's pin, if it has one, and then its objects'.
func (p *Pool) Pins() []Pin {
	if p.Pin == nil {
		return p.ObjectPins
	}
	return append([]Pin{*p.Pin}, p.ObjectPins...)
}

// PinOf returns the pin that decides an owner's entries, or nil.
func (p *Pool) PinOf(owner events.Ref) *Pin {
	if i := slices.IndexFunc(p.ObjectPins, func(pin Pin) bool { return pin.Object == owner }); i >= 0 {
		return &p.ObjectPins[i]
	}
	return p.Pin
}
