package daemon

import (
	"context"
	"errors"
	"fmt"
	gosync "sync"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/system/wait"
	"github.com/edgesync/edgesync/store"
)

const (
	// faultPoll is how often the store is asked for a fault, which costs nothing.
	faultPoll = time.Second
	// probeEvery is the time between two tries of a failing store's disk.
	probeEvery = 2 * time.Second
)

// holdStore comes before every other reason not to write.
const holdStore hold = -1

// storeFailing returns why the store cannot be written, or nil. It never waits
// for the disk, and does not flap while the disk is nearly full.
func (d *daemon) storeFailing() error {
	err := d.journal.Store.Fault()
	if err == nil {
		return nil
	}
	if advice := store.DiskAdvice(err); advice != "" {
		err = fmt.Errorf("%w; %s", err, advice)
	}
	return fmt.Errorf("the store cannot be written: %w", err)
}

// watchStore holds all writes while the store fails, and ends that by itself.
//
// No write depends on it for its record, since each follows its own append. It
// keeps the daemon from starting what it could not record the end of.
func (d *daemon) watchStore(ctx context.Context) error {
	for wait.Sleep(ctx, faultPoll) == nil {
		fault := d.storeFailing()
		if fault == nil {
			continue
		} else if isFinal(fault) {
			return d.journal.Store.Fault()
		}
		since := time.Now()
		d.gate.setHold(holdStore, fault.Error())
		d.log.Error().Err(fault).Msg("store is failing; pools are left alone until it can be written")

		for recovered := false; !recovered; recovered = d.journal.Store.TryWrite() == nil {
			if wait.Sleep(ctx, probeEvery) != nil {
				return nil
			} else if err := d.journal.Store.Fault(); isFinal(err) {
				return err
			}
		}

		// The log could not say so at the time.
		reason := fmt.Sprintf("since %s, %v", since.UTC().Format(time.RFC3339), fault)
		if _, err := d.journal.Append(nil, events.Event{Type: events.WritesHeld, Reason: reason}); err != nil {
			continue // the fault is back
		}
		d.log.Info().Dur("after", time.Since(since)).Msg("store has recovered")
		d.recordView(nil)
		d.gate.setHold(holdStore, "")
		d.recordHold()
	}
	return nil
}

// isFinal reports whether a fault of the store lasts as long as the process.
func isFinal(fault error) bool {
	return errors.Is(fault, store.ErrDamaged) || errors.Is(fault, store.ErrInDoubt) || errors.Is(fault, store.ErrUnmapped)
}

// abandonAfter outlasts the grace of a write in flight.
const abandonAfter = 10 * time.Second

// awaitParts reports whether the parts have ended. After a final fault it gives
// up on them: a transaction that was under way when bbolt panicked never ends.
func awaitParts(parts *gosync.WaitGroup, cause error) bool {
	if !isFinal(cause) {
		parts.Wait()
		return true
	}
	ended := make(chan struct{})
	go func() {
		parts.Wait()
		close(ended)
	}()
	select {
	case <-ended:
		return true
	case <-time.After(abandonAfter):
		return false
	}
}

// unrecordedView is the last turn of the view, if the store did not take it.
type unrecordedView struct {
	mu    gosync.Mutex
	event *events.Event
}

// recordView appends a turn of the view or, given nil, the one that is owed.
func (d *daemon) recordView(e *events.Event) {
	owed := &d.unrecordedView
	owed.mu.Lock()
	defer owed.mu.Unlock()
	if e != nil {
		owed.event = e
	}
	if owed.event == nil {
		return
	}
	if _, err := d.journal.Append(nil, *owed.event); err != nil {
		d.log.Error().Err(err).Msg("cannot record the state of the view")
		return
	}
	owed.event = nil
}
