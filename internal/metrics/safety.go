package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/projector"
)

var (
	revisionState = describe("edgesync_pool_revision_state", "1 for the state that a pool's live revision is in, 0 for the others.", "pool", "state")
	publishedAt   = describe("edgesync_pool_revision_published_timestamp_seconds", "When a pool's live revision was written or first seen.", "pool")
	pinned        = describe("edgesync_pool_pinned", "1 while a pool is rolled back, and does not follow its objects.", "pool")
	taints        = describe("edgesync_pool_tainted_objects", "Objects whose current version a pool does not take.", "pool")
	leftovers     = map[projector.Fate]*prometheus.Desc{
		projector.Held:     describe("edgesync_pool_held_removals", "Vanished objects whose removal waits for \"edgesync approve\".", "pool"),
		projector.Orphaned: describe("edgesync_pool_orphans", "Objects that have entries in a pool, and that the log never knew.", "pool"),
		projector.Retained: describe("edgesync_pool_retained_objects", "Deleted objects whose entries stay at their own request.", "pool"),
	}
)

func describeSafety(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{revisionState, publishedAt, pinned, taints} {
		out <- d
	}
	for _, d := range leftovers {
		out <- d
	}
}

func collectSafety(s *projector.State, pool string, all *samples) {
	if sync := s.Sync(pool); sync.Exists {
		for _, state := range []events.RolloutState{events.Published, events.InSync, events.Partial, events.Unreachable, events.Tainted} {
			all.gauge(revisionState, number(sync.Rollout.State == state), pool, string(state))
		}
		all.gauge(publishedAt, float64(sync.PublishedAt.Unix()), pool)
	}
	all.gauge(pinned, number(s.Pin(pool) != nil), pool)
	all.gauge(taints, float64(len(s.Taints(pool))), pool)
	counts := map[projector.Fate]float64{}
	for _, l := range s.Leftovers(pool) {
		counts[l.Fate]++
	}
	for fate, desc := range leftovers {
		all.gauge(desc, counts[fate], pool)
	}
}
