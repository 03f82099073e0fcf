package companions

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/companion"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/source/kube"
	"github.com/edgesync/edgesync/internal/system/wait"
)

const (
	workers = 8
	// The pause before a write is tried again doubles between these.
	firstRetry = 250 * time.Millisecond
	lastRetry  = 30 * time.Second
	// deleteDelay is how long a Service outlasts its last use. Instances reload at most
	// every 3 s, and send to it until they have.
	deleteDelay = 5 * time.Second
	// maxWait bounds how long a pool's write waits for a companion.
	maxWait = 3 * time.Second
)

// Client writes to the API server. A [*kube.Client] is one.
type Client interface {
	PutService(ctx context.Context, want *events.Object) (wrote bool, err error)
	RemoveService(ctx context.Context, seen *events.Object) error
	Books(ctx context.Context) (map[events.Ref]kube.LiveBook, error)
	PutBook(ctx context.Context, want *companion.Book) (kube.LiveBook, error)
	DeleteCompanion(ctx context.Context, ref events.Ref, uid, version string) error
}

// parts are what a Reconciler works with.
type parts struct {
	Client  Client
	Desired func() companion.Desired
	// MayWrite is asked before each write. MayAct also says that what the log
	// has of live pools is current.
	MayWrite, MayAct func() bool
	// OnProblems is told of the objects whose Problems have changed.
	OnProblems func(...events.Ref)
	// Resync is the time between two looks at the ConfigMaps, which are not watched.
	Resync time.Duration
	Log    zerolog.Logger
}

// Reconciler keeps companions. Its methods are safe for concurrent use.
type Reconciler struct {
	config parts
	wakeUp chan struct{}

	mu       sync.Mutex
	problems map[events.Ref][]events.Problem
	attempts map[events.Ref]*attempt
	waiting  map[string]*poolWait
	// books is nil until the ConfigMaps have been listed.
	books  map[events.Ref]kube.LiveBook
	listed time.Time
}

// poolWait is a pool's wait for companions.
type poolWait struct {
	since time.Time
	// lacked is how many it lacked then, and lacks how many it did at the last look.
	lacked, lacks int
}

// job is one difference between the cluster and the desired.
type job struct {
	ref events.Ref
	// goal tells it from the last job for the same object, whose backoff it does
	// not inherit.
	goal any
	// delay comes before the first try.
	delay time.Duration
	// optional says that it is no fault if the name is taken.
	optional  bool
	concerned []events.Ref
	do        func(context.Context) error
}

// attempt is how a job has gone so far. One that succeeded is also tried again,
// should its effect never show.
type attempt struct {
	goal  any
	due   time.Time
	pause time.Duration
	err   error
}

func newReconciler(config parts) *Reconciler {
	return &Reconciler{config: config, wakeUp: make(chan struct{}, 1), waiting: map[string]*poolWait{}}
}

// wake says that the desired may have changed. It never blocks.
func (r *Reconciler) wake() { wait.Signal(r.wakeUp) }

// seen says that a Service has come, gone or changed, which may free its name.
func (r *Reconciler) seen(ref events.Ref) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if a := r.attempts[ref]; a != nil && errors.Is(a.err, kube.ErrTaken) {
		a.due = time.Time{}
		r.wake()
	}
}

// Problems returns what is wrong with an object's companions.
func (r *Reconciler) Problems(ref events.Ref) []events.Problem {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.problems[ref]
}

// Awaits reports whether a write to a pool should wait, given the companions that
// the pool lacks. They take a moment to make, and without them a route that works
// would be taken down until the next reload.
func (r *Reconciler) Awaits(pool string, lacking []events.Ref) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.ContainsFunc(lacking, func(ref events.Ref) bool { return r.attempts[ref] == nil || r.attempts[ref].err == nil }) {
		delete(r.waiting, pool)
		return false
	}
	if r.waiting[pool] == nil {
		r.waiting[pool] = &poolWait{since: time.Now(), lacked: len(lacking)}
	}
	r.waiting[pool].lacks = len(lacking)
	return time.Since(r.waiting[pool].since) < maxWait
}

// Written says that a pool has been written. If its companions were arriving, the
// next write waits anew, so that a long series of them causes few reloads.
func (r *Reconciler) Written(pool string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if w := r.waiting[pool]; w != nil && w.lacks < w.lacked {
		delete(r.waiting, pool)
	}
}

// Run works until ctx ends, and then returns nil.
func (r *Reconciler) Run(ctx context.Context) error {
	for {
		var due <-chan time.Time
		if r.config.MayWrite() {
			due = time.After(r.pass(ctx))
		}
		select {
		case <-ctx.Done():
			return nil
		case <-r.wakeUp:
		case <-due:
		}
	}
}

// pass does the jobs that are due, and returns when to come back.
func (r *Reconciler) pass(ctx context.Context) time.Duration {
	// What is asked first cannot be newer than the desired.
	mayAct := r.config.MayAct()
	desired := r.config.Desired()
	jobs := r.serviceJobs(&desired, mayAct)
	if mayAct && desired.ManagesBooks {
		jobs = append(jobs, r.bookJobs(&desired)...)
	}

	var group errgroup.Group
	group.SetLimit(workers)
	for _, j := range r.schedule(jobs) {
		group.Go(func() error {
			if ctx.Err() == nil && r.config.MayWrite() {
				r.note(j, j.do(ctx))
			}
			return nil
		})
	}
	_ = group.Wait() // each job has noted its own
	return r.conclude(jobs, desired.Problems)
}

// schedule forgets the jobs that are over, and returns those that are due.
func (r *Reconciler) schedule(jobs []job) (due []job) {
	r.mu.Lock()
	defer r.mu.Unlock()
	attempts := make(map[events.Ref]*attempt, len(jobs))
	for _, j := range jobs {
		a := r.attempts[j.ref]
		if a == nil || !reflect.DeepEqual(a.goal, j.goal) {
			a = &attempt{goal: j.goal, due: time.Now().Add(j.delay)}
		}
		attempts[j.ref] = a
		if !time.Now().Before(a.due) {
			due = append(due, j)
		}
	}
	r.attempts = attempts
	return due
}

func (r *Reconciler) note(j job, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	a := r.attempts[j.ref]
	a.pause = min(max(2*a.pause, firstRetry), lastRetry)
	a.due = time.Now().Add(a.pause)
	if errors.Is(err, kube.ErrOutdated) || errors.Is(err, context.Canceled) {
		return
	}
	repeats := err != nil && a.err != nil && a.err.Error() == err.Error()
	if err != nil && !repeats && !j.excuses(err) {
		r.config.Log.Warn().Err(err).Stringer("object", j.ref).Msg("cannot keep a companion; retrying")
	}
	a.err = err
}

func (j job) excuses(err error) bool { return j.optional && errors.Is(err, kube.ErrTaken) }

// conclude publishes the problems, and returns the time until a job is due.
func (r *Reconciler) conclude(jobs []job, known []events.Problem) time.Duration {
	problems := map[events.Ref][]events.Problem{}
	for _, p := range known {
		problems[p.Owner] = append(problems[p.Owner], p)
	}
	r.mu.Lock()
	next := time.Until(r.listed.Add(r.config.Resync))
	if next <= 0 {
		next = min(r.config.Resync, lastRetry) // the list has failed, waits for the listing of the pools, or is not needed
	}
	for _, j := range jobs {
		a := r.attempts[j.ref]
		next = min(next, time.Until(a.due))
		if a.err == nil || j.excuses(a.err) {
			continue
		}
		for _, ref := range j.concerned {
			p := model.CompanionFailed.Problem(ref, "edgesync cannot keep %s %q, and goes on trying: %v", j.ref.Kind, j.ref.Name, a.err)
			if errors.Is(a.err, kube.ErrTaken) {
				p = companion.Clash(ref, j.ref)
			}
			problems[ref] = append(problems[ref], p)
		}
	}
	before := r.problems
	r.problems = problems
	r.mu.Unlock()

	all := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(problems))
	r.config.OnProblems(slices.DeleteFunc(all, func(ref events.Ref) bool { return slices.Equal(before[ref], problems[ref]) })...)
	return next
}
