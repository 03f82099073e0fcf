package sync

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/edgesync/edgesync/edgelbclient"
)

// readList returns all pools, and never nil, which to the Planner is no listing.
// Edge-LB's list can be short for a moment, so a pool is gone only if a read of
// it says so too. The first listing must be whole, since it also finds the pools
// that the log does not know.
func (s *Syncer) readList(ctx context.Context, first bool) ([]*edgelbclient.Pool, error) {
	pools, err := s.config.Client.Pools(ctx)
	if err != nil {
		return nil, err
	}
	listed := make(map[string]bool, len(pools))
	for _, pool := range pools {
		listed[pool.Name] = true
	}
	// An empty log cannot contradict an empty list, so every pool is asked for.
	doubtAll := first && len(pools) == 0
	for _, name := range s.config.Planner.Pools(nil) {
		if listed[name] {
			continue
		}
		logged, err := s.config.Store.Latest(name, math.MaxUint64)
		if err != nil {
			return nil, err
		}
		mayExist := logged.Text != "" || logged.Event.Intent != nil
		if !mayExist && !doubtAll {
			continue
		}
		switch pool, err := s.config.Client.Pool(ctx, name); {
		case errors.Is(err, edgelbclient.ErrNotFound):
		case err != nil && mayExist:
			return nil, err
		case err != nil: // its own loop reports that
		case first:
			return nil, fmt.Errorf("the list lacks pool %q, which exists", name)
		default:
			pools = append(pools, pool)
		}
	}
	if pools == nil {
		pools = []*edgelbclient.Pool{}
	}
	return pools, nil
}
