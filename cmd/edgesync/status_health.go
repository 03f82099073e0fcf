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
	for _, warning := range health.Shortages() {
		display.Linef(w, "warning: %s", warning)
	}
}
