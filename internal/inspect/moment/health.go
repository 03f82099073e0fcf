package moment

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/edgesync/edgesync/events"
)

// Outage is a backend's lack of a healthy server.
type Outage struct {
	// Since is when it was first seen.
	Since time.Time `json:"since"`
	// Doubt says why it may not have held at this very moment, if it may not.
	Doubt string `json:"doubt,omitempty"`
}

// A change of health is logged after it was first seen. These bound the search
// for one that had begun by a moment.
const (
	healthDelay  = 15 * time.Minute
	healthSearch = 2_000
)

// Health tells the outages at a moment, at the cost of one search for all backends.
type Health struct {
	moment *Moment
	asked  time.Time
	// later holds the changes that were logged soon after, by pool.
	later map[string][][]events.BackendHealth
	blind func() (string, error)
}

// Health is valid until the moment moves on. asked is the instant, or zero for the
// event's own.
func (m *Moment) Health(asked time.Time) (*Health, error) {
	h := &Health{moment: m, asked: cmp.Or(asked, m.Time), later: map[string][][]events.BackendHealth{}}
	h.blind = sync.OnceValues(func() (string, error) { return m.Blind(h.asked) })
	head, err := m.log.Head()
	if err != nil {
		return nil, err
	}
	for record, err := range m.log.Records(m.Seq+1, min(head.Seq, m.Seq+healthSearch)) {
		if err != nil {
			return nil, err
		}
		if record.Time.Sub(h.asked) > healthDelay {
			break
		}
		if record.Health != nil {
			h.later[record.Pool] = append(h.later[record.Pool], record.Health)
		}
	}
	return h, nil
}

// Outage is [Health.Outage] for a single backend.
func (m *Moment) Outage(pool, backend string, asked time.Time) (*Outage, error) {
	h, err := m.Health(asked)
	if err != nil {
		return nil, err
	}
	return h.Outage(pool, backend)
}

// Outage returns nil unless a backend had no healthy server, or may have had none.
func (h *Health) Outage(pool, backend string) (*Outage, error) {
	current := healthOf(backend, h.moment.state.Troubled(pool))
	for _, change := range h.later[pool] {
		next := healthOf(backend, change)
		isAround := !next.After.IsZero() && next.After.Before(h.asked)
		switch {
		case next.State == "":
		case !next.Since.After(h.asked):
			if next.State == events.HealthUnknown && current.Troubled() {
				return &Outage{Since: current.Since, Doubt: "no instance told of it at this moment"}, nil
			}
			current = next
		case isAround && next.Troubled():
			return &Outage{Since: next.Since, Doubt: "that began around this moment"}, nil
		case isAround && current.Troubled():
			return &Outage{Since: current.Since, Doubt: "that ended around this moment"}, nil
		}
	}
	switch {
	case current.State == events.Flapping:
		return &Outage{Since: current.Since, Doubt: "its servers keep failing and recovering"}, nil
	case current.State != events.Unhealthy:
		return nil, nil
	}
	blind, err := h.blind()
	if blind != "" {
		return &Outage{Since: current.Since, Doubt: "edgesync was not watching at this moment"}, err
	}
	return &Outage{Since: current.Since}, err
}

// healthOf returns the zero value for a backend that is not in the list.
func healthOf(backend string, list []events.BackendHealth) events.BackendHealth {
	if i := slices.IndexFunc(list, func(h events.BackendHealth) bool { return h.Backend == backend }); i >= 0 {
		return list[i]
	}
	return events.BackendHealth{}
}
