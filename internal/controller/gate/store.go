package gate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/system/wait"
	"github.com/edgesync/edgesync/store"
)

const (
	// faultPoll is how often the store is asked for a fault, which costs nothing.
	faultPoll = time.Second
	// diskPoll is how often the free space is measured, and diskReminder how often
	// a warning of it is repeated.
	diskPoll     = 10 * time.Second
	diskReminder = time.Hour
	// StoreRetry is the time between two tries of a failing store's disk.
	StoreRetry = 2 * time.Second
)

// StoreFault returns why the store cannot be written, or nil. It never waits for
// the disk, and does not flap while the disk is nearly full.
func (g *Gate) StoreFault() error {
	err := g.journal.Fault()
	if err == nil {
		return nil
	}
	if advice := store.DiskAdvice(err); advice != "" {
		err = fmt.Errorf("%w; %s", err, advice)
	}
	return fmt.Errorf("the store cannot be written: %w", err)
}

// IsFinal reports whether a fault of the store lasts as long as the process.
func IsFinal(fault error) bool {
	return errors.Is(fault, store.ErrDamaged) || errors.Is(fault, store.ErrInDoubt) || errors.Is(fault, store.ErrUnmapped)
}

// WatchStore holds all writes while the store fails, so that nothing is begun
// whose end could not be recorded. It returns a final fault, or nil when ctx ends.
func (g *Gate) WatchStore(ctx context.Context) error {
	for wait.Sleep(ctx, faultPoll) == nil {
		fault := g.StoreFault()
		if fault == nil {
			continue
		}
		if IsFinal(fault) {
			return g.journal.Fault()
		}
		since := time.Now()
		g.HoldUnrecorded(Store, fault.Error())
		g.log.Error().Err(fault).Msg("store is failing; pools are left alone until it can be written")

		for recovered := false; !recovered; recovered = g.journal.TryWrite() == nil {
			if wait.Sleep(ctx, StoreRetry) != nil {
				return nil
			}
			if err := g.journal.Fault(); IsFinal(err) {
				return err
			}
		}

		// The log could not say so at the time.
		reason := fmt.Sprintf("since %s, %v", since.UTC().Format(time.RFC3339), fault)
		if _, err := g.journal.Append(nil, events.Event{Type: events.WritesHeld, Reason: reason}); err != nil {
			continue // the fault is back
		}
		g.log.Info().Dur("after", time.Since(since)).Msg("store has recovered")
		g.recordView(nil)
		g.Hold(Store, "")
	}
	return nil
}

// WatchDisk warns while the store's disk is nearly full. It returns nil when ctx ends.
func (g *Gate) WatchDisk(ctx context.Context) error {
	for {
		pause := diskPoll
		if warning := g.journal.DiskWarning(); warning != "" {
			g.log.Warn().Str("reason", warning).Msg("store needs room")
			pause = diskReminder
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}
