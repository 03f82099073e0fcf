package daemon

import (
	"context"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/backstage/synchooks"
	"github.com/edgesync/edgesync/internal/controller/admin"
	"github.com/edgesync/edgesync/internal/serve/metrics"
	"github.com/edgesync/edgesync/sync"
)

// holdLabels are the values of the label "reason" of edgesync_writes_held.
var holdLabels = map[hold]string{holdStore: "store", holdDryRun: "dry-run", holdDklb: "dklb", holdDecisions: "decisions"}

func (d *daemon) newMetrics() *metrics.Metrics {
	return metrics.New(metrics.Config{
		Journal: d.journal, Version: d.options.Version, Fresh: d.gate.fresh, Holds: d.gate.labelledHolds,
		Leader:     func() bool { return d.gate.leads() && !d.options.DryRun },
		PoolsLimit: d.options.PoolsSizeLimit,
		PoolsSize: func() (int64, bool) {
			if room := d.poolsRoom.Load(); room != nil {
				return room.Bytes, true
			}
			return 0, false
		},
	})
}

func (g *writeGate) labelledHolds() map[string]bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	held := make(map[string]bool, len(holdLabels))
	for h, label := range holdLabels {
		held[label] = g.holds[h] != ""
	}
	return held
}

// measured is a planner that tells the metrics when a pool is in step.
type measured struct {
	sync.Planner
	synchooks.Hooks
	metrics *metrics.Metrics
}

func (m measured) Plan(pool string, live *edgelbclient.Pool) sync.Step {
	step := m.Planner.Plan(pool, live)
	if step.Prepare == nil && step.Intent.Action == "" && !step.Intent.Probe {
		m.metrics.InStep(pool, step.Intent.Basis)
	}
	return step
}

// weighPools takes a listing of all pools, and warns when they come near their
// limit, and again for each further 5% of it. The limit is a guess about a
// server that we cannot ask, so no write is refused for it.
func (d *daemon) weighPools(pools []*edgelbclient.Pool) {
	d.planner.Listed(pools)
	room := admin.PoolsSize{Limit: d.options.PoolsSizeLimit}
	for _, pool := range pools {
		text, _ := pool.MarshalJSON() // it has just been decoded
		room.Bytes += int64(len(text))
	}
	before := d.poolsRoom.Swap(&room)
	switch wasTight := before != nil && before.Tight(); {
	case room.Tight() && (!wasTight || room.Percent()/5 > before.Percent()/5):
		d.log.Warn().Int64("bytes", room.Bytes).Int64("limit", room.Limit).
			Msg("Edge-LB's pools are near ZooKeeper's limit, past which no pool can grow")
	case !room.Tight() && wasTight:
		d.log.Info().Int64("bytes", room.Bytes).Int64("limit", room.Limit).Msg("Edge-LB's pools have room again")
	}
}

// Health implements [admin.Daemon].
func (d *daemon) Health(context.Context) (admin.Health, error) {
	health := admin.Health{Pools: d.poolsRoom.Load()}
	if err := d.storeFailing(); err != nil {
		health.StoreFailing = err.Error()
	}
	return health, nil
}
