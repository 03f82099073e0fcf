package status

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/source/kube"
)

// The pause before an object is tried again doubles between these.
const (
	firstRetry = 100 * time.Millisecond
	lastRetry  = 30 * time.Second
)

// errWaiting asks for another try, with backoff, when nothing is wrong.
var errWaiting = errors.New("waiting for the watch")

// task is one turn of work on an object.
type task struct {
	ref  events.Ref
	want model.Status
	seen kube.Status
}

// taskFor says whether an object exists, and whether there is anything to do for it.
func (r *Reporter) taskFor(ref events.Ref) (t task, exists, due bool) {
	seen, exists := r.cache.Status(ref)
	hasEvents := r.problemEvents.has(ref)
	if !exists && !hasEvents {
		return t, false, false
	}
	want, ok := r.config.Status(ref)
	if !ok {
		return t, exists, false
	}
	if !exists {
		return task{ref: ref}, false, true // only its Events are left
	}
	if want.UID != "" && want.UID != seen.UID {
		// That is about another object of its name. This one may still have been
		// made from a copy, finalizer and all.
		want = model.Status{Owner: ref, PoolsListed: want.PoolsListed}
	}
	due = want.UID != "" || want.Owned || want.Write != model.LeaveAddresses || len(want.Problems) > 0 || seen.Marked() || hasEvents
	return task{ref, want, seen}, true, due
}

// step does a task, given what earlier ones remembered of the object. It
// returns when to come back, 0 for no need.
type step[M any] func(ctx context.Context, t task, memory *M) (time.Duration, error)

// lane is a queue of objects with a memory of type M for each. The queue gives
// an object to one worker at a time, so a memory needs no lock.
type lane[M any] struct {
	reporter *Reporter
	queue    workqueue.TypedRateLimitingInterface[events.Ref]
	step     step[M]
	// yield, if set, is called before each task.
	yield func(context.Context)

	mu      sync.Mutex
	records map[events.Ref]*record[M]
}

type record[M any] struct {
	uid    string
	memory M
	// failure is the last error that was logged.
	failure string
}

func newLane[M any](r *Reporter, s step[M]) *lane[M] {
	limiter := workqueue.NewTypedItemExponentialFailureRateLimiter[events.Ref](firstRetry, lastRetry)
	return &lane[M]{reporter: r, queue: workqueue.NewTypedRateLimitingQueue(limiter), step: s, records: map[events.Ref]*record[M]{}}
}

// run works with that many goroutines until ctx ends.
func (l *lane[M]) run(ctx context.Context, workers int) {
	var group sync.WaitGroup
	for range workers {
		group.Go(func() { l.work(ctx) })
	}
	<-ctx.Done()
	l.queue.ShutDown()
	group.Wait()
}

func (l *lane[M]) work(ctx context.Context) {
	for {
		ref, closed := l.queue.Get()
		if l.yield != nil {
			l.yield(ctx)
		}
		if closed || ctx.Err() != nil {
			return
		}
		if l.handle(ctx, ref) {
			l.queue.Forget(ref)
		} else {
			l.queue.AddRateLimited(ref)
		}
		l.queue.Done(ref)
	}
}

// handle reports whether the object needs no retry.
func (l *lane[M]) handle(ctx context.Context, ref events.Ref) bool {
	t, exists, due := l.reporter.taskFor(ref)
	if !exists {
		l.forget(ref)
	}
	if !due {
		return true
	}
	rec := l.record(ref, t.seen.UID)
	again, err := l.step(ctx, t, &rec.memory)
	switch {
	case err == nil:
		rec.failure = ""
		if again > 0 {
			l.queue.AddAfter(ref, again)
		}
	case !errors.Is(err, errWaiting) && ctx.Err() == nil && err.Error() != rec.failure:
		rec.failure = err.Error()
		l.reporter.config.Log.Warn().Err(err).Stringer("object", ref).Msg("report to Kubernetes failed; retrying")
	}
	if rec.failure == "" && reflect.ValueOf(&rec.memory).Elem().IsZero() {
		l.forget(ref) // most objects leave most lanes nothing to remember
	}
	return err == nil
}

func (l *lane[M]) forget(ref events.Ref) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.records, ref)
}

// record returns a new one for an object that has been made anew.
func (l *lane[M]) record(ref events.Ref, uid string) *record[M] {
	l.mu.Lock()
	defer l.mu.Unlock()
	if rec := l.records[ref]; rec == nil || rec.uid != uid {
		l.records[ref] = &record[M]{uid: uid}
	}
	return l.records[ref]
}
