package main

import (
	"context"
	"io"
	"time"

	"github.com/edgesync/edgesync/internal/controller/admin"
	"github.com/edgesync/edgesync/internal/text/display"
	"github.com/edgesync/edgesync/store"
)

// askHealth returns the zero value unless a daemon answers. The rest of the
// status is worth having without it.
func askHealth(ctx context.Context, log *store.Reader) admin.Health {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	health, _ := admin.Client{Log: log}.Health(ctx)
	return health
}

func noteHealth(w io.Writer, health admin.Health) {
	if health.StoreFailing != "" {
		display.Linef(w, "warning: nothing is recorded or written, so this state may be old: %s", health.StoreFailing)
	}
	if health.DiskLow != "" {
		display.Linef(w, "warning: %s", health.DiskLow)
	}
	if room := health.Pools; room != nil && room.Tight() {
		display.Linef(w, "warning: all pools in Edge-LB take %d KiB, %d%% of ZooKeeper's limit, past which no pool can grow; "+
			"remove unused pools and objects, or raise jute.maxbuffer and --pools-size-limit", room.Bytes>>10, room.Percent())
	}
}
