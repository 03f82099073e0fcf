package sync

import (
	"context"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
)

// A Planner knows what the pools should be. It must follow the store, so that its
// answers reflect every event whose Append has returned. Its methods are called
// concurrently, also for one pool.
type Planner interface {
	// Pools returns the pools that need a loop. After a listing it is given all of
	// Edge-LB's pools, and adds those that hold entries which it has to look after.
	// Otherwise listed is nil.
	Pools(listed []*edgelbclient.Pool) []string
	// Recorded returns what the log says of a pool.
	Recorded(pool string) Recorded
	// Holdings describes a version of a pool, nil if it is absent, for the log.
	Holdings(pool string, version *edgelbclient.Pool) events.Holdings
	// ForPool returns a PoolPlanner that remembers nothing yet. It is called when
	// a pool's loop starts.
	ForPool(pool string) PoolPlanner
}

// A PoolPlanner plans one pool. Only that pool's loop calls it, so its state needs
// no lock.
type PoolPlanner interface {
	// Plan says what to do with the pool, which is absent if live is nil. It
	// must not modify live, which later calls may be given again.
	Plan(live *edgelbclient.Pool) Step
	// Settled is told how the write of the last Step ended, if that is known at
	// once. If it returns true, the pool is planned again and has not failed.
	Settled(Outcome) (planAgain bool)
	// Reset says that someone else may have written the pool since the last Plan.
	// It follows [Syncer.Reset].
	Reset()
}

// Recorded is what the log says of a pool.
type Recorded struct {
	// Needed says whether the pool is one of [Planner.Pools].
	Needed bool
	// Failing is the reason of its last PoolFailing event, until it recovers.
	Failing   string
	Addresses []events.FrontendAddresses
}

// Step is what to do with a pool next.
type Step struct {
	// Prepare, if set, is slow work that has to come first. The rest of the Step
	// is then ignored, and the pool is read and planned again.
	Prepare func(context.Context) error

	// Intent has no Action if the pool is in step, and never a Document.
	Intent events.Intent
	Next   *edgelbclient.Pool
	// Withhold keeps the write from being sent, whatever the Permit.
	Withhold bool
	// Findings, if set, is recorded.
	Findings *events.Findings
	// Again, if positive, is when to plan again even if nothing changes.
	Again time.Duration
}

func (s *Step) isIdle() bool { return s.Prepare == nil && s.Intent.Action == "" }

// Outcome is how a write ended.
type Outcome struct {
	Result events.Result
	// Revision is that of the pool that was sent.
	Revision string
	// Err is Edge-LB's answer. A write can fail and be applied all the same.
	Err error
}

// Permit is how far a Syncer may go.
type Permit int

const (
	// Nothing is for a view of the cluster that may be stale.
	Nothing Permit = iota
	// Observe reads, records and plans, but does not write.
	Observe
	// Write does everything.
	Write
)
