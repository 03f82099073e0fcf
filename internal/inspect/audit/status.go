package audit

import (
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/projector"
)

// Status is how things stand at one moment.
type Status struct {
	Seq     events.Seq       `json:"seq"`
	Time    time.Time        `json:"time,omitzero"`
	Cluster string           `json:"cluster"`
	Daemon  projector.Daemon `json:"daemon"`
	Pools   []PoolStatus     `json:"pools"`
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

// PoolStatus is how one pool stands.
type PoolStatus struct {
	Name  string    `json:"name"`
	State PoolState `json:"state"`
	projector.Sync
	// Pin is nil unless the pool is rolled back.
	Pin    *Pin    `json:"pin,omitempty"`
	Taints []Taint `json:"taints"`
	// Leftovers are the orphans, the retained objects and the held removals.
	Leftovers []projector.Leftover       `json:"leftovers"`
	Frontends []events.FrontendAddresses `json:"frontends"`
	// Addresses are those of Frontends that go into statuses.
	Addresses []string       `json:"addresses,omitempty"`
	Objects   []ObjectStatus `json:"objects"`
	// Problems are those of the pool, its objects and its orphans.
	Problems []events.Problem `json:"problems"`
}

// Pin is the rollback that is in force for a pool.
type Pin struct {
	Revision string    `json:"revision"`
	By       string    `json:"by"`
	Made     time.Time `json:"made"`
	Reason   string    `json:"reason,omitempty"`
}

// Taint is an object whose current version a pool does not take.
type Taint struct {
	events.Ref
	events.Taint
}

// ObjectStatus is how one owner stands in a pool.
type ObjectStatus struct {
	events.Ref
	State     model.State     `json:"state"`
	Addresses []model.Address `json:"addresses,omitempty"`
	Progress  model.Progress  `json:"progress,omitzero"`
}

// State returns the moment's fold, for a caller that supposes further events.
func (m *Moment) State() *projector.State { return m.state }

// Status returns the status of the named pools, or of all.
func (m *Moment) Status(now time.Time, pools ...string) (*Status, error) {
	status := &Status{Seq: m.Seq, Time: m.Time, Cluster: m.state.Settings().Cluster, Daemon: m.state.Daemon(), Pools: []PoolStatus{}}
	if len(pools) == 0 {
		pools = m.state.Pools()
	}
	for _, name := range pools {
		pool, err := m.poolStatus(name, now)
		if err != nil {
			return nil, err
		}
		status.Pools = append(status.Pools, pool)
	}
	return status, nil
}

func (m *Moment) poolStatus(name string, now time.Time) (PoolStatus, error) {
	next, err := m.Plan(name)
	if err != nil {
		return PoolStatus{}, err
	}
	pool := m.safeguards(name)
	pool.State = InStep
	pool.Sync = m.state.Sync(name)
	pool.Objects = []ObjectStatus{}
	pool.Frontends = append([]events.FrontendAddresses{}, m.state.Addresses(name)...)
	pool.Addresses = m.state.StatusAddresses(name)
	pool.Problems = append([]events.Problem{}, m.state.Findings(name)...)
	switch {
	case pool.Failing != "":
		pool.State = Failing
	case next.Action != "" || pool.OpenIntent != 0:
		pool.State = Pending
	}

	for _, o := range m.state.Desired(name).Owners {
		if o.State == model.Gone || !m.state.Owns(o.Ref) {
			continue
		}
		status, _ := m.state.StatusAt(o.Ref, now)
		pool.Objects = append(pool.Objects, ObjectStatus{Ref: o.Ref, State: o.State, Addresses: status.Addresses, Progress: status.Progress})
		pool.Problems = append(pool.Problems, status.Problems...)
	}
	slices.SortFunc(pool.Objects, func(a, b ObjectStatus) int { return a.Compare(b.Ref) })
	slices.SortFunc(pool.Problems, model.CompareProblems)
	pool.Problems = slices.DeleteFunc(slices.Compact(pool.Problems), func(p events.Problem) bool {
		return model.IsNotice(p) || pool.Failing != "" && p == projector.HeldUp(p.Owner, name, pool.Failing)
	})
	return pool, nil
}
