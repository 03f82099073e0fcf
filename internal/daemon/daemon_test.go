package daemon

import (
	"context"
	"errors"
	"fmt"
	gosync "sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgesync/edgesync/store"
)

func TestOnlyALostStoreEndsTheWaitForAPartThatHangs(t *testing.T) {
	for cause, want := range map[error]bool{errStopped: true, store.ErrDamaged: false, store.ErrUnmapped: false} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			var parts gosync.WaitGroup
			parts.Go(func() { <-ctx.Done() })
			if ended := awaitParts(&parts, fmt.Errorf("store: %w", cause)); ended != want || ended != errors.Is(ctx.Err(), context.DeadlineExceeded) {
				t.Errorf("after %q, the parts have ended: %t", cause, ended)
			}
			cancel()
		})
	}
}
