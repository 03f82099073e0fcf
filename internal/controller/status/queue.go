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

// queue is a work queue of objects with a memory of type M for each. The queue gives
// an object to one worker at a time, so a memory needs no lock.
type queue[M any] struct {
	reporter *Reporter
	items    workqueue.TypedRateLimitingInterface[events.Ref]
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

func newQueue[M any](r *Reporter, s step[M]) *queue[M] {
	limiter := workqueue.NewTypedItemExponentialFailureRateLimiter[events.Ref](firstRetry, lastRetry)
	return &queue[M]{reporter: r, items: workqueue.NewTypedRateLimitingQueue(limiter), step: s, records: map[events.Ref]*record[M]{}}
}

// run works with that many goroutines until ctx ends.
func (q *queue[M]) run(ctx context.Context, workers int) {
	var group sync.WaitGroup
	for range workers {
		group.Go(func() { q.work(ctx) })
	}
	<-ctx.Done()
	q.items.ShutDown()
	group.Wait()
}

func (q *queue[M]) work(ctx context.Context) {
	for {
		ref, closed := q.items.Get()
		if q.yield != nil {
			q.yield(ctx)
		}
		if closed || ctx.Err() != nil {
			return
		}
		if q.handle(ctx, ref) {
			q.items.Forget(ref)
		} else {
			q.items.AddRateLimited(ref)
		}
		q.items.Done(ref)
	}
}

// handle reports whether the object needs no retry.
func (q *queue[M]) handle(ctx context.Context, ref events.Ref) bool {
	t, exists, due := q.reporter.taskFor(ref)
	if !exists {
		q.forget(ref)
	}
	if !due {
		return true
	}
	rec := q.record(ref, t.seen.UID)
	again, err := q.step(ctx, t, &rec.memory)
	switch {
	case err == nil:
		rec.failure = ""
		if again > 0 {
			q.items.AddAfter(ref, again)
		}
	case !errors.Is(err, errWaiting) && ctx.Err() == nil && err.Error() != rec.failure:
		rec.failure = err.Error()
		q.reporter.config.Log.Warn().Err(err).Stringer("object", ref).Msg("report to Kubernetes failed; retrying")
	}
	if rec.failure == "" && reflect.ValueOf(&rec.memory).Elem().IsZero() {
		q.forget(ref) // most objects leave most queues nothing to remember
	}
	return err == nil
}

func (q *queue[M]) forget(ref events.Ref) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.records, ref)
}

// record returns a new one for an object that has been made anew.
func (q *queue[M]) record(ref events.Ref, uid string) *record[M] {
	q.mu.Lock()
	defer q.mu.Unlock()
	if rec := q.records[ref]; rec == nil || rec.uid != uid {
		q.records[ref] = &record[M]{uid: uid}
	}
	return q.records[ref]
}
