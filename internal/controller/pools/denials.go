package pools

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/edgesync/edgesync/edgelbclient"
)

// denials remembers what Edge-LB has refused this replica for want of rights.
type denials struct {
	// inDoubt says that a request was denied, and no listing has worked since.
	inDoubt atomic.Bool
	// write is the last write, if that was denied. Only a write can show that the
	// right is back, so it counts until one is taken or the pool needs none. The Lease
	// therefore does not go round among replicas that all lack the right.
	write atomic.Pointer[deniedWrite]
}

type deniedWrite struct {
	pool string
	err  error
}

// attempted is told how each of a pool's cycles has ended.
func (d *denials) attempted(err error) {
	if errors.Is(err, edgelbclient.ErrDenied) {
		d.inDoubt.Store(true)
	}
}

// answered is told Edge-LB's answer to a write of a pool that can still be read.
func (d *denials) answered(pool string, err error) {
	if err == nil {
		d.write.Store(nil)
	} else if errors.Is(err, edgelbclient.ErrDenied) {
		d.write.Store(&deniedWrite{pool, err})
	}
}

// inStep is told of a pool that needs no write.
func (d *denials) inStep(pool string) {
	if last := d.write.Load(); last != nil && last.pool == pool {
		d.write.CompareAndSwap(last, nil)
	}
}

// Ping returns why this replica cannot work on Edge-LB's pools, or nil.
func (c *Controller) Ping(ctx context.Context) error {
	if last := c.denials.write.Load(); last != nil {
		return last.err
	}
	err := c.config.EdgeLB.Ping(ctx)
	// Rights are given by route, so only the pools' own route settles a doubt.
	if errors.Is(err, edgelbclient.ErrDenied) || c.denials.inDoubt.Load() {
		_, err = c.config.EdgeLB.Pools(ctx)
		c.denials.inDoubt.Store(errors.Is(err, edgelbclient.ErrDenied))
	}
	return err
}
