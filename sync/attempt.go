package sync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/redact"
	"github.com/edgesync/edgesync/internal/system/wait"
)

var (
	// errNotPermitted ends an attempt that Refresh will start again.
	errNotPermitted = errors.New("not permitted now")
	// errRefused marks a write that is not worth sending again unchanged.
	errRefused = errors.New("Edge-LB does not take the pool")
)

// lateWrite is how long after we gave up on it a write can still take effect:
// Edge-LB lets one wait 10 seconds for its lock.
const lateWrite = 12 * time.Second

// attempt sends at most one write, and returns when to look again, if at all.
func (l *loop) attempt(ctx context.Context, listingWillDo bool) (again time.Duration, err error) {
	config := &l.syncer.config
	l.mu.Lock()
	defer l.mu.Unlock()
	listed := l.listed
	l.lookout = lookout{}
	l.listed, l.era = nil, l.syncer.currentEra()
	if !l.syncer.surveyed.Load() || config.Planner.Permit() == Nothing {
		return 0, errNotPermitted
	}
	began := time.Now()
	defer func() {
		l.busyUntil = time.Now()
		if config.OnAttempt != nil && ctx.Err() == nil && !errors.Is(err, errNotPermitted) {
			config.OnAttempt(l.name, time.Since(began), err)
		}
	}()

	// A pool that is absent at first sight is about to be created, and planning
	// that twice would hold up a cold start.
	first := !l.attempted
	l.attempted = true
	if listingWillDo && listed != nil && (listed.pool != nil || !first) {
		if step := config.Planner.Plan(l.name, listed.pool); step.Prepare == nil && step.Intent.Action == "" {
			return l.rest(step, listed.pool)
		}
	}

	if err := wait.Sleep(ctx, time.Until(l.lastWrite.Add(config.MinWriteInterval))); err != nil {
		return 0, err
	}
	release, err := l.syncer.takeSlot(ctx)
	if err != nil {
		return 0, err
	}
	defer release()
	began = time.Now()
	return l.reconcile(ctx, release)
}

func (l *loop) reconcile(ctx context.Context, written func()) (time.Duration, error) {
	live, step, err := l.readAndPlan(ctx)
	for err == nil && step.Prepare != nil {
		if err = step.Prepare(ctx); err == nil {
			live, step, err = l.readAndPlan(ctx)
		}
	}
	if err != nil {
		return 0, err
	}
	if step.Intent.Action == "" {
		return l.rest(step, live)
	}
	if step.Withhold || l.syncer.config.Planner.Permit() != Write {
		l.withhold(step)
		return l.rest(step, live)
	}
	if l.overtaken() {
		return 0, errNotPermitted
	}

	// From here on a stop waits a little, so that the log has the outcome.
	ctx, cancel := withGrace(ctx)
	defer cancel()
	writeErr := l.write(ctx, step)
	written()
	if !l.recorder.isOpen() {
		return 0, writeErr
	}
	revision := l.recorder.open.revision
	after, err := l.read(ctx)
	if err != nil {
		return 0, cmp.Or(writeErr, err) // the next read settles the intent
	}
	result, err := l.recorder.observe(after)
	if err != nil {
		return 0, err
	}
	if step.Settled != nil && step.Settled(result, revision, writeErr) {
		wait.Signal(l.wake)
		return 0, nil
	}
	if err := l.judge(ctx, step, result, writeErr, after.Equal(live)); err != nil {
		return 0, err
	}
	if live == nil || step.Intent.Relaunch || after != nil && !samePlaces(live, after) {
		l.addresses.expectChange()
	}

	// Planning on what was read back brings the findings up to date, and shows
	// whether the desired state has moved on.
	next := l.plan(after)
	if next.Prepare != nil || next.Intent.Action != "" {
		l.addresses.watch(after)
		wait.Signal(l.wake)
		return 0, nil
	}
	return l.rest(next, after)
}

// overtaken reports whether what the attempt has read may be older than another
// writer's last write. Ask the Permit first: it widens only after a Resurvey.
func (l *loop) overtaken() bool { return l.era.Err() != nil }

// samePlaces reports whether two versions of a pool have the same addresses,
// given that one does not relaunch the other.
func samePlaces(a, b *edgelbclient.Pool) bool {
	places := func(p *edgelbclient.Pool) *edgelbclient.Pool {
		return &edgelbclient.Pool{Count: p.Count, CloudProvider: p.CloudProvider}
	}
	return places(a).Equal(places(b))
}

func (l *loop) read(ctx context.Context) (*edgelbclient.Pool, error) {
	// A Resurvey waits for this attempt, and every other pool with it.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.era, cancel)()
	switch live, err := l.syncer.config.Client.Pool(ctx, l.name); {
	case err == nil || errors.Is(err, edgelbclient.ErrNotFound):
		return live, nil
	case l.overtaken():
		return nil, errNotPermitted
	default:
		return nil, fmt.Errorf("read the pool: %w", err)
	}
}

func (l *loop) readAndPlan(ctx context.Context) (*edgelbclient.Pool, Step, error) {
	live, err := l.read(ctx)
	if err != nil {
		return nil, Step{}, err
	}
	if _, err := l.recorder.observe(live); err != nil {
		return nil, Step{}, err
	}
	if l.syncer.config.Planner.Permit() == Nothing {
		return nil, Step{}, errNotPermitted
	}
	return live, l.plan(live), nil
}

// plan answers every wake so far, those that our own records caused included.
func (l *loop) plan(live *edgelbclient.Pool) Step {
	select {
	case <-l.wake:
	default:
	}
	return l.syncer.config.Planner.Plan(l.name, live)
}

// rest ends an attempt that has nothing more to write.
func (l *loop) rest(step Step, live *edgelbclient.Pool) (again time.Duration, err error) {
	l.addresses.watch(live)
	again = step.Again
	l.lookout = lookout{step.Reread, sumOf(live)}
	if left := time.Until(l.recorder.doubtful.Add(lateWrite)); left > 0 && (again == 0 || left < again) {
		again = left
	}
	return again, l.recorder.note(step.Findings)
}

func (l *loop) withhold(step Step) {
	if text, _ := redact.Text(step.Next); l.withheld != string(step.Intent.Action)+text {
		l.withheld = string(step.Intent.Action) + text
		l.log.Info().Str("action", string(step.Intent.Action)).Bool("relaunch", step.Intent.Relaunch).Msg("write withheld")
	}
}

// write records an intent and sends it.
func (l *loop) write(ctx context.Context, step Step) (err error) {
	if err := l.recorder.intend(step); err != nil {
		return err
	}
	client := l.syncer.config.Client
	l.lastWrite = time.Now()
	switch {
	case l.syncer.config.Planner.Permit() != Write || l.overtaken():
		err = errNotPermitted // it was withdrawn while the intent went to disk
	case step.Intent.Action == events.Create:
		err = client.CreatePool(ctx, step.Next)
	case step.Intent.Action == events.Update:
		err = client.UpdatePool(ctx, step.Next)
	default:
		err = client.DeletePool(ctx, l.name)
	}
	if err != nil {
		err = fmt.Errorf("%s the pool: %w", step.Intent.Action, err)
	}
	l.recorder.answered(err)
	return err
}

// judge says whether a settled write has brought the pool forward.
func (l *loop) judge(ctx context.Context, step Step, result events.Result, writeErr error, unchanged bool) error {
	switch {
	case errors.Is(writeErr, edgelbclient.ErrExists):
		if version, _ := l.syncer.config.Client.APIVersion(ctx, l.name); version == "V1" {
			return fmt.Errorf("%w: a V1 pool has its name; convert that to V2, or choose another name", errRefused)
		}
	case result == events.Refused && step.Intent.Action == events.Update:
		// Not so a creation: it is also turned down while an old pool of that
		// name is being uninstalled.
		return fmt.Errorf("%w: %w", errRefused, writeErr)
	case writeErr == nil && unchanged && step.Intent.Action == events.Update && l.hadNoEffect:
		return fmt.Errorf("%w: it accepts the write and keeps the old version; its release may lack a field that an annotation sets", errRefused)
	case writeErr == nil && unchanged:
		// Once, that may be another writer undoing ours.
		l.hadNoEffect = true
		return errors.New("the pool is as it was, although Edge-LB accepted the write")
	}
	l.hadNoEffect = false
	if result == events.Applied && writeErr != nil {
		// Whether to send it again is the Planner's to say.
		l.log.Warn().Err(writeErr).Msg("write failed but took effect")
		return nil
	}
	return writeErr
}

// withGrace returns a context that ends stopGrace after its parent.
func withGrace(parent context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() {
		_ = wait.Sleep(ctx, stopGrace) // it ends early if the work does
		cancel()
	})
	return ctx, func() { stop(); cancel() }
}
