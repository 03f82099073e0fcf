package moment

import (
	"cmp"
	"slices"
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

// Outage returns nil unless a backend had no healthy server at this moment, or
// may have had none. asked is the instant, or zero for the event's own.
func (m *Moment) Outage(pool, backend string, asked time.Time) (*Outage, error) {
	asked = cmp.Or(asked, m.Time)
	current := healthOf(backend, m.state.Troubled(pool))
	head, err := m.log.Head()
	if err != nil {
		return nil, err
	}
	for record, err := range m.log.Records(m.Seq+1, min(head.Seq, m.Seq+healthSearch)) {
		if err != nil {
			return nil, err
		}
		if record.Time.Sub(asked) > healthDelay {
			break
		}
		next := healthOf(backend, record.Health)
		switch {
		case record.Pool != pool, next.State == "":
		case !next.Since.After(asked):
			if next.State == events.HealthUnknown && current.Troubled() {
				return &Outage{Since: current.Since, Doubt: "no instance told of it at this moment"}, nil
			}
			current = next
		case !next.After.IsZero() && next.After.Before(asked) && next.Troubled():
			return &Outage{Since: next.Since, Doubt: "that began around this moment"}, nil
		case !next.After.IsZero() && next.After.Before(asked) && current.Troubled():
			return &Outage{Since: current.Since, Doubt: "that ended around this moment"}, nil
		}
	}
	switch {
	case current.State == events.Flapping:
		return &Outage{Since: current.Since, Doubt: "its servers keep failing and recovering"}, nil
	case current.State != events.Unhealthy:
		return nil, nil
	}
	blind, err := m.Blind(asked)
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
