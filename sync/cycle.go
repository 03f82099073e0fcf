package sync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/redact"
	"github.com/edgesync/edgesync/internal/system/wait"
)

var (
	// errNotPermitted ends a cycle that Refresh will start again.
	errNotPermitted = errors.New("not permitted now")
	// errNotSent marks a write that was given up after its intent was recorded.
	errNotSent = errors.New("not sent")
	// errRefused marks a write that is not worth sending again unchanged.
	errRefused = errors.New("Edge-LB does not take the pool")
	// errRedacted is settled as a refusal, so that the planner finds whose change
	// it is and lets the others go ahead.
	errRedacted = fmt.Errorf("%w: it holds %q, which stands for a credential that the log does not keep", edgelbclient.ErrInvalid, redact.Marker)
)

// cycle brings the pool one write closer to what it should be. It returns when to
// run again even if nothing changes, or 0. listed, if set, is a recent listing.
func (l *loop) cycle(ctx context.Context, listed *listedPool) (again time.Duration, err error) {
	// At a resync, the listing is enough to show that most pools are in step.
	if listed != nil {
		if step := l.planner.Plan(listed.pool); step.isIdle() {
			return l.rest(step, listed.pool)
		}
	}

	release, err := l.awaitTurn(ctx)
	if err != nil {
		return 0, err
	}
	defer release()

	// Read and plan. Slow preparations are followed by a new read.
	live, step, err := l.readAndPlan(ctx)
	for err == nil && step.Prepare != nil {
		if err = step.Prepare(ctx); err == nil {
			live, step, err = l.readAndPlan(ctx)
		}
	}
	switch {
	case err != nil:
		return 0, err
	case step.isIdle():
		return l.rest(step, live)
	case step.Withhold || l.config.Permit() != Write:
		l.logWithheld(step)
		return l.rest(step, live)
	case l.wasReset():
		return 0, errNotPermitted
	}
	if err := l.checkNotV1(ctx, step); err != nil {
		return 0, err
	}

	// Record the intent, see that the pool is still as it was read, and write.
	// From here on a stop waits a little, so that the log has the outcome.
	ctx, cancel := withGrace(ctx)
	defer cancel()
	revision, err := l.recorder.intend(step)
	if err != nil {
		return 0, err
	}
	outcome := Outcome{Revision: revision, Err: l.checkUnchanged(ctx, live)}
	if outcome.Err == nil {
		outcome.Err = l.write(ctx, step, live)
	}
	l.recorder.answered(outcome.Err)
	release()

	// Edge-LB's answer proves nothing, so the write is settled by a read.
	after, err := l.read(ctx)
	if err != nil {
		return 0, cmp.Or(outcome.Err, err) // the next read settles the intent
	}
	if outcome.Result, err = l.recorder.observe(after); err != nil {
		return 0, err
	}
	if l.planner.Settled(outcome) {
		wait.Signal(l.wake)
		return 0, nil
	}
	if err := l.judge(ctx, step, outcome, after.Equal(live)); err != nil {
		return 0, err
	}
	if step.Intent.Relaunch || mayHaveMoved(live, after) {
		l.addresses.expectChange()
	}

	// Planning on what was read back brings the findings up to date, and shows
	// whether the desired state has moved on.
	step = l.plan(after)
	if step.isIdle() {
		return l.rest(step, after)
	}
	l.addresses.watch(after)
	wait.Signal(l.wake)
	return 0, nil
}

// awaitTurn waits out the least interval between writes, and for a free slot.
func (l *loop) awaitTurn(ctx context.Context) (release func(), err error) {
	if err := wait.Sleep(ctx, time.Until(l.lastWrite.Add(l.config.MinWriteInterval))); err != nil {
		return nil, err
	}
	release, err = l.syncer.takeSlot(ctx)
	l.began = time.Now()
	return release, err
}

// wasReset reports whether what the cycle has read may be older than another
// writer's last write. Ask the Permit first: it widens only after a Reset.
func (l *loop) wasReset() bool { return l.epoch.Err() != nil }

// read returns the live pool, or nil if it is absent.
func (l *loop) read(ctx context.Context) (*edgelbclient.Pool, error) {
	// After a Reset every pool waits for this cycle, so the read is broken off.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.epoch, cancel)()
	live, err := l.reader.Read(ctx)
	switch {
	case err == nil || errors.Is(err, edgelbclient.ErrNotFound):
		return live, nil
	case l.wasReset():
		return nil, errNotPermitted
	}
	return nil, fmt.Errorf("read the pool: %w", err)
}

func (l *loop) readAndPlan(ctx context.Context) (*edgelbclient.Pool, Step, error) {
	live, err := l.read(ctx)
	if err != nil {
		return nil, Step{}, err
	}
	if _, err := l.recorder.observe(live); err != nil {
		return nil, Step{}, err
	}
	if l.config.Permit() == Nothing {
		return nil, Step{}, errNotPermitted
	}
	return live, l.plan(live), nil
}

// plan answers every wake so far, including those that our own records caused.
func (l *loop) plan(live *edgelbclient.Pool) Step {
	select {
	case <-l.wake:
	default:
	}
	return l.planner.Plan(live)
}

// rest ends a cycle that has nothing more to write.
func (l *loop) rest(step Step, live *edgelbclient.Pool) (again time.Duration, err error) {
	l.addresses.watch(live)
	l.rereads = rereads{settled: l.recorder.lastSettled, planned: sumOf(live)}
	return step.Again, l.recorder.recordFindings(step.Findings)
}

func (l *loop) logWithheld(step Step) {
	text, _ := redact.Text(step.Next) // it only tells one write from the next
	if write := string(step.Intent.Action) + text; write != l.withheld {
		l.withheld = write
		l.log.Info().Str("action", string(step.Intent.Action)).Bool("relaunch", step.Intent.Relaunch).Msg("write withheld")
	}
}

// checkUnchanged is the last read before a write. It records nothing, so the time
// in which another writer's change is lost does not depend on the disk.
func (l *loop) checkUnchanged(ctx context.Context, live *edgelbclient.Pool) error {
	if live == nil {
		return nil // Edge-LB itself refuses to create a pool that exists
	}
	latest, err := l.read(ctx)
	if err != nil {
		return fmt.Errorf("%w: %w", errNotSent, err)
	}
	if latest.Source() != live.Source() {
		return fmt.Errorf("%w: someone else changed the pool while the intent went to disk", errNotSent)
	}
	return nil
}

// write sends a step whose intent is in the log.
func (l *loop) write(ctx context.Context, step Step, live *edgelbclient.Pool) (err error) {
	l.lastWrite = time.Now()
	switch {
	case l.config.Permit() != Write || l.wasReset():
		err = errNotPermitted // it was withdrawn while the intent went to disk
	case l.recorder.intentHasMarker() && countMarkers(step.Next) > countMarkers(live):
		err = errRedacted
	case step.Intent.Action == events.Create:
		err = l.config.Client.CreatePool(ctx, step.Next)
	case step.Intent.Action == events.Update:
		err = l.config.Client.UpdatePool(ctx, step.Next)
	default:
		err = l.config.Client.DeletePool(ctx, l.name)
	}
	if err != nil {
		return fmt.Errorf("%s the pool: %w", step.Intent.Action, err)
	}
	return nil
}

func countMarkers(pool *edgelbclient.Pool) int {
	if pool == nil {
		return 0
	}
	text, _ := pool.MarshalJSON() // the recorder has just encoded it
	return strings.Count(string(text), redact.Marker)
}

// judge returns an error unless a settled write has brought the pool forward.
func (l *loop) judge(ctx context.Context, step Step, outcome Outcome, unchanged bool) error {
	isUpdate := step.Intent.Action == events.Update
	ignored := outcome.Err == nil && unchanged
	switch {
	case errors.Is(outcome.Err, edgelbclient.ErrExists):
		if version, _ := l.config.Client.APIVersion(ctx, l.name); version == edgelbclient.V1 {
			return errV1
		}
	case outcome.Result == events.Refused && isUpdate:
		// A creation is retried, since it is also refused while an old pool of
		// that name is being uninstalled.
		return fmt.Errorf("%w: %w", errRefused, outcome.Err)
	case ignored && isUpdate && l.hadNoEffect:
		return fmt.Errorf("%w: it accepts the write and keeps the old version; its release may lack a field that an annotation sets", errRefused)
	case ignored:
		// The first time, that may be another writer undoing ours.
		l.hadNoEffect = true
		return errors.New("the pool is as it was, although Edge-LB accepted the write")
	}
	l.hadNoEffect = false
	if outcome.Result == events.Applied && outcome.Err != nil {
		// Whether to send it again is the planner's to say.
		l.log.Warn().Err(outcome.Err).Msg("write failed but took effect")
		return nil
	}
	return outcome.Err
}

// mayHaveMoved reports whether a write without a relaunch can change the pool's
// addresses.
func mayHaveMoved(before, after *edgelbclient.Pool) bool {
	if before == nil || after == nil {
		return before == nil
	}
	placement := func(p *edgelbclient.Pool) *edgelbclient.Pool {
		return &edgelbclient.Pool{Count: p.Count, CloudProvider: p.CloudProvider}
	}
	return !placement(before).Equal(placement(after))
}

// stopGrace is how long a write in flight may take to end and be recorded.
const stopGrace = 5 * time.Second

// withGrace returns a context that ends stopGrace after its parent.
func withGrace(parent context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() {
		_ = wait.Sleep(ctx, stopGrace) // it ends early if the work does
		cancel()
	})
	return ctx, func() { stop(); cancel() }
}
