// Package admin is what commands ask of a running daemon, beyond reading its
// log. It is JSON over HTTP on a Unix socket in the data folder.
package admin

import (
	"context"
	"fmt"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/pools"
	"github.com/edgesync/edgesync/internal/controller/rollout"
)

// Daemon is implemented by [Service], and by [Client] on its behalf.
type Daemon interface {
	// Examine says whether a pin could be carried out.
	Examine(ctx context.Context, needs Needs) (Examined, error)
	// Decide returns once a decision is in the log. It may move its time on, so
	// that it comes after the one that it replaces. Over the socket, By becomes the
	// socket's peer.
	Decide(ctx context.Context, d events.Decision) (events.Decision, error)
	// CatchUp returns once the log has the current version of an object or, for
	// the zero Ref, of all.
	CatchUp(ctx context.Context, object events.Ref) (CaughtUp, error)
	// Attribute appends those of a batch of [events.ObjectAttributed] that add to
	// what the log has, and returns their number.
	Attribute(ctx context.Context, batch []events.Event) (int, error)
	// Servers asks a pool's instances about its backends.
	Servers(ctx context.Context, pool string) (rollout.Servers, error)
	// Health returns at once.
	Health(ctx context.Context) (Health, error)
}

// Needs are what a pin relies on outside its pool.
type Needs struct {
	NodePorts []int
	Services  []events.Ref
	Secrets   []string
	// Growth is about how many bytes it adds to its pool.
	Growth int64
}

// Examined is how a pin's Needs stand.
type Examined struct {
	// Holders are the Services that it names, or that have its node ports now.
	Holders []events.Object
	// Gone are those of its secrets that are no longer in DC/OS.
	Gone []string
	// Excess is how many of its bytes do not fit in Edge-LB.
	Excess int64
}

// CaughtUp is the daemon's word that its log is current.
type CaughtUp struct {
	// Exists says whether the cluster has the object, ours or not.
	Exists bool
	// Checks says whether the daemon asks instances what they run.
	Checks bool
	// AsksServers says that it does, and is of a release that has Servers.
	AsksServers bool
}

// Health is what a daemon knows of itself that is not in its log.
type Health struct {
	// StoreFailing says why the store cannot be written, if it cannot.
	StoreFailing string `json:"storeFailing,omitempty"`
	// DiskLow says that the store's disk is nearly full, if it is.
	DiskLow string `json:"diskLow,omitempty"`
	// Pools is nil until Edge-LB's pools have been listed.
	Pools *pools.Size `json:"poolsSize,omitempty"`
}

// Shortages returns a warning for the disk and for Edge-LB, if they are nearly full.
func (h Health) Shortages() (warnings []string) {
	if h.DiskLow != "" {
		warnings = append(warnings, h.DiskLow)
	}
	if h.Pools != nil && h.Pools.Tight() {
		warnings = append(warnings, fmt.Sprintf("all pools in Edge-LB take %d KiB, %d%% of ZooKeeper's limit, past which no pool can grow; "+
			"remove unused pools and objects, or raise jute.maxbuffer and --pools-size-limit", h.Pools.Bytes>>10, h.Pools.Percent()))
	}
	return warnings
}
