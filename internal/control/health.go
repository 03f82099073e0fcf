package control

import "context"

// Health is what a daemon knows of itself that is not in its log.
type Health struct {
	// StoreFailing says why the store cannot be written, if it cannot.
	StoreFailing string `json:"storeFailing,omitempty"`
	// Pools is nil until Edge-LB's pools have been listed.
	Pools *PoolsRoom `json:"poolsSize,omitempty"`
}

// PoolsRoom says how much of their one ZooKeeper node all of Edge-LB's pools take.
type PoolsRoom struct {
	Bytes int64 `json:"bytes"`
	// Limit is 0 if there is none.
	Limit int64 `json:"limit,omitempty"`
}

// Percent is the share of the limit that is taken, or 0 without one.
func (r PoolsRoom) Percent() int64 {
	if r.Limit <= 0 {
		return 0
	}
	return 100 * r.Bytes / r.Limit
}

// Tight reports whether an operator should be warned.
func (r PoolsRoom) Tight() bool { return r.Percent() >= 80 }

// Health implements [Daemon].
func (c Client) Health(ctx context.Context) (Health, error) {
	return call[Health](ctx, c.Log, request{Health: true})
}
