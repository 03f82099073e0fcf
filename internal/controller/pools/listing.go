package pools

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
)

// listing is what is kept of a listing of all pools. The log may not have them all yet.
type listing struct {
	names []string
	size  Size
}

// Size says how much of their one ZooKeeper node all of Edge-LB's pools take.
type Size struct {
	Bytes int64 `json:"bytes"`
	// Limit is 0 if there is none.
	Limit int64 `json:"limit,omitempty"`
}

// Percent is the share of the limit that is taken, or 0 without one.
func (r Size) Percent() int64 {
	if r.Limit <= 0 {
		return 0
	}
	return 100 * r.Bytes / r.Limit
}

// Tight reports whether an operator should be warned.
func (r Size) Tight() bool { return r.Percent() >= 80 }

// Size returns the size of all pools, or nil if they have not been listed yet.
func (c *Controller) Size() *Size {
	if last := c.listing.Load(); last != nil {
		return &last.size
	}
	return nil
}

func (c *Controller) sizeOf(pools []*edgelbclient.Pool) Size {
	size := Size{Limit: c.config.SizeLimit}
	for _, pool := range pools {
		size.Bytes += int64(len(pool.Source()))
	}
	return size
}

// measureTime bounds how long Edge-LB can hold up an operator's command.
const measureTime = 3 * time.Second

// Excess returns by how many bytes the pools, as they are now, would pass their
// limit if they grew by that many. It is 0 if they would not, or Edge-LB does not tell.
func (c *Controller) Excess(ctx context.Context, growth int64) int64 {
	if growth <= 0 || c.config.SizeLimit <= 0 {
		return 0
	}
	ctx, cancel := context.WithTimeout(ctx, measureTime)
	defer cancel()
	pools, err := c.config.EdgeLB.Pools(ctx)
	if err != nil {
		return 0
	}
	return max(c.sizeOf(pools).Bytes+growth-c.config.SizeLimit, 0)
}

// noteListing warns when the pools come near their limit, and again for each
// further 5% of it. The limit is a guess about a server that we cannot ask, so no
// write is refused for it.
func (c *Controller) noteListing(pools []*edgelbclient.Pool) {
	size := c.sizeOf(pools)
	names := make([]string, len(pools))
	for i, pool := range pools {
		names[i] = strings.Clone(pool.Name) // or it would keep the whole pool in memory
	}
	before := c.listing.Swap(&listing{names, size})
	if before != nil && size.Bytes < before.size.Bytes {
		c.roomFreed()
	}
	wasTight := before != nil && before.size.Tight()
	isWorse := !wasTight || size.Percent()/5 > before.size.Percent()/5
	switch {
	case size.Tight() && isWorse:
		c.config.Log.Warn().Int64("bytes", size.Bytes).Int64("limit", size.Limit).
			Msg("Edge-LB's pools are near ZooKeeper's limit, past which no pool can grow")
	case !size.Tight() && wasTight:
		c.config.Log.Info().Int64("bytes", size.Bytes).Int64("limit", size.Limit).Msg("Edge-LB's pools have room again")
	}
}

// existingPools returns the names of the pools in the log and in the last listing.
func (c *Controller) existingPools() []string {
	names := journal.Ask(c.config.Journal, func(s *projector.State) []string {
		return slices.DeleteFunc(s.Pools(), func(name string) bool { return !s.Sync(name).Exists })
	})
	if last := c.listing.Load(); last != nil {
		names = append(names, last.names...)
	}
	return names
}
