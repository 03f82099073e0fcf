package events

import "time"

// HealthChanged sets Pool, and Health to the backends whose state has changed.
// A backend that is never named has not been seen without a healthy server.
const HealthChanged Type = "health.changed"

// HealthState is what a pool's instances say of a backend's servers.
type HealthState string

const (
	// Healthy is a backend with a server that passes its check on some instance.
	Healthy HealthState = "healthy"
	// Unhealthy is a backend with no such server on any instance that answers.
	Unhealthy HealthState = "unhealthy"
	// Flapping is a backend that changes too often for each change to be logged.
	Flapping HealthState = "flapping"
	// HealthUnknown is a backend that is gone or disabled, or of which no
	// instance tells.
	HealthUnknown HealthState = "unknown"
)

// BackendHealth is the state of one backend.
type BackendHealth struct {
	Backend string `json:"backend"`
	// Owner and Service are zero for an unmanaged backend.
	Owner   Ref         `json:"owner,omitzero"`
	Service Ref         `json:"service,omitzero"`
	State   HealthState `json:"state"`
	// Since is when the state was first seen, which is some time before it is
	// logged. After is when the one before it was last seen, if that is known.
	Since time.Time `json:"since,omitzero"`
	After time.Time `json:"after,omitzero"`
}

// Troubled reports whether the backend is unhealthy or flapping.
func (h BackendHealth) Troubled() bool { return h.State == Unhealthy || h.State == Flapping }
