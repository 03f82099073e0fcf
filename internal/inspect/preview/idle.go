package preview

import (
	"context"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/core/routing"
)

// findIdle asks which of the generated pools that share an owner have no
// address. The daemon keeps one that has, and deletes the others.
func (s *simulation) findIdle(ctx context.Context, pools []*edgelbclient.Pool) {
	poolsOf := map[events.Ref][]string{}
	for _, pool := range pools {
		holdings, _ := plan.Holdings(model.NamesFor(s.Settings), pool, s.state.UIDs)
		for _, h := range holdings {
			poolsOf[h.Owner] = append(poolsOf[h.Owner], pool.Name)
		}
	}
	for _, names := range poolsOf {
		for _, name := range names {
			if _, asked := s.idle[name]; !asked && len(names) > 1 && model.IsGeneratedPoolName(s.Settings, name) {
				s.idle[name] = !s.hasAddress(ctx, name)
			}
		}
	}
}

// hasAddress takes any failure for a no, as a daemon with an empty log does.
func (s *simulation) hasAddress(ctx context.Context, pool string) bool {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	metadata, err := s.EdgeLB.Metadata(ctx, pool)
	return err == nil && len(routing.Addresses(metadata)) > 0
}
