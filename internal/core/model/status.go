package model

import (
	"time"

	"github.com/edgesync/edgesync/events"
)

// Status is what Kubernetes should show for one object.
type Status struct {
	Owner events.Ref `json:"owner"`
	UID   string     `json:"uid,omitempty"`
	// Pool is the pool that the owner belongs in, if that is known.
	Pool string `json:"pool,omitempty"`
	// Write says what to do with Addresses.
	Write     AddressWrite     `json:"-"`
	Addresses []Address        `json:"addresses,omitempty"`
	Problems  []events.Problem `json:"problems,omitempty"`
	Progress  Progress         `json:"progress,omitzero"`
	// HasEntries says that some pool has entries which go when the object does.
	HasEntries bool `json:"-"`
	// Owned says that the object is ours to serve, and PoolsListed that the live
	// pools have been read since the daemon started. The daemon sets both.
	Owned, PoolsListed bool `json:"-"`
}

// Progress says how far the last change to an object's entries is.
type Progress struct {
	// State is empty while the object's pool does not serve it.
	State events.RolloutState `json:"state,omitempty"`
	// Revision is the first that had its entries as they are now, and Published
	// is when Edge-LB took that. Both are zero if we did not write them.
	Revision  string    `json:"revision,omitempty"`
	Published time.Time `json:"publishedAt,omitzero"`
	// Behind says why the entries are not what the object asks for, if they are
	// known not to be.
	Behind string `json:"behind,omitempty"`
	// DrainEnds is when an object that has moved leaves its old pool, if that is known.
	DrainEnds time.Time `json:"drainEndsAt,omitzero"`
}

// AddressWrite says how an object's status.loadBalancer is to be treated.
type AddressWrite int

const (
	// LeaveAddresses is for a paused object, and while Edge-LB has not said
	// where the pool is.
	LeaveAddresses AddressWrite = iota
	// SetAddresses replaces the status's addresses with Addresses, in order.
	SetAddresses
	// WithdrawAddresses takes Addresses out of the status of an object that is
	// no longer ours, and leaves what its new controller has put there.
	WithdrawAddresses
)

// Address is an entry of status.loadBalancer.ingress. One field is set.
type Address struct {
	Hostname string `json:"hostname,omitempty"`
	IP       string `json:"ip,omitempty"`
}

// String returns whichever field is set.
func (a Address) String() string { return a.Hostname + a.IP }
