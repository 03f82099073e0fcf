// Package wait has the two ways in which edgesync's loops wait and are woken.
package wait

import (
	"context"
	"time"
)

// Signal wakes whoever receives from c, which has room for one. Signals that
// come before it looks count as one, so this never blocks.
func Signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Sleep returns after d, or with ctx's error as soon as that ends.
func Sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
