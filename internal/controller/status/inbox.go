package status

import (
	"context"
	"sync"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/system/wait"
)

const (
	// A burst of objects comes from a list or a large change, whose pools are being
	// planned at that moment. It waits, and leaves them the CPU and the fold's lock.
	burst      = 100
	burstPause = 150 * time.Millisecond
)

// inbox collects objects on their way to the queues, so that whoever enqueues them
// pays little, and each goes on once however often it comes.
type inbox struct {
	filled chan struct{}

	mu    sync.Mutex
	order []events.Ref
	has   map[events.Ref]bool
}

func (in *inbox) add(refs []events.Ref) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.has == nil {
		in.has = make(map[events.Ref]bool, len(refs))
	}
	for _, ref := range refs {
		if !in.has[ref] {
			in.has[ref] = true
			in.order = append(in.order, ref)
		}
	}
	wait.Signal(in.filled)
}

func (in *inbox) hasBurst() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return len(in.order) >= burst
}

func (in *inbox) take() (refs []events.Ref) {
	in.mu.Lock()
	defer in.mu.Unlock()
	refs = in.order
	in.order = nil
	in.has = nil
	return refs
}

// run hands on what is added, in order, until ctx ends.
func (in *inbox) run(ctx context.Context, deliver func(events.Ref)) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-in.filled:
		}
		if in.hasBurst() {
			time.Sleep(burstPause)
		}
		for _, ref := range in.take() {
			deliver(ref)
		}
	}
}
