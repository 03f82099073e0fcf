package sync

import (
	"context"
	"errors"
	"fmt"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
)

// A loop reads only V2 pools, so to it a V1 pool of its name is absent. The log
// must not say so.

var errV1 = fmt.Errorf("%w: a V1 pool has its name; convert that to V2, or choose another name", errRefused)

// recordV1 logs a version of the V1 pool that has the loop's name, unless the
// loop knows of a V2 pool or is writing one.
func (l *loop) recordV1(e events.Event) (recorded bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := &l.recorder
	if l.retired {
		return false, nil
	}
	if err := r.load(); err != nil {
		return false, err
	}
	hasV2 := r.live != "" && !r.isV1
	if hasV2 || r.open != nil {
		return false, nil
	}
	if _, err := l.config.Store.Append(nil, e); err != nil {
		return false, err
	}
	r.loaded = false
	r.outline = nil
	return true, r.load()
}

// checkNotV1 keeps a write from being tried against a V1 pool that the log has.
func (l *loop) checkNotV1(ctx context.Context, step Step) error {
	if !l.recorder.isV1 {
		return nil
	}
	version, err := l.config.Client.APIVersion(ctx, l.name)
	switch {
	case version == edgelbclient.V1:
		if err := l.recorder.recordFindings(step.Findings); err != nil {
			return err
		}
		return errV1
	case version == edgelbclient.V2:
		return errors.New("the V1 pool has just been converted")
	case !errors.Is(err, edgelbclient.ErrNotFound) && !errors.Is(err, edgelbclient.ErrDenied):
		return fmt.Errorf("read the V1 pool: %w", err)
	}
	// Where the account may no longer ask, Edge-LB's answer to the creation tells.
	return l.recorder.appendVersion(events.Event{Type: events.PoolObserved}, nil, "")
}
