package status

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/source/kube"
)

const (
	addressWorkers   = 8
	problemWorkers   = 4
	finalizerWorkers = 4
	milestoneWorkers = 2
)

// Client writes to the API server. A [*kube.Client] is one.
type Client interface {
	SetAddresses(ctx context.Context, ref events.Ref, seen kube.Status, addrs []model.Address) error
	RemoveAddresses(ctx context.Context, ref events.Ref, seen kube.Status, addrs []model.Address) error
	KeepsConditions() bool
	SetConditions(ctx context.Context, ref events.Ref, seen kube.Status, conditions []metav1.Condition, addrs *[]model.Address) error
	SetFinalizer(ctx context.Context, ref events.Ref, seen kube.Status, present bool) error
	RecordEvent(ctx context.Context, event *corev1.Event) error
	ListEvents(ctx context.Context, selector fields.Selector) ([]corev1.Event, error)
	DeleteEvent(ctx context.Context, namespace, name string) error
	Resource(ctx context.Context, kind events.Kind) (kube.Resource, error)
}

// Cache holds the statuses that a watch has seen. A *watch.Cluster is one.
type Cache interface {
	Status(ref events.Ref) (kube.Status, bool)
	Marked() []events.Ref
	OnStatus(listener func(events.Ref)) (stop func())
}

// reporterConfig says what to report, and in whose name.
type reporterConfig struct {
	// Status returns what an object should show now. It is called from several
	// goroutines, also for objects that are not ours. After false, nothing is
	// done for the object until it is enqueued again or its status changes.
	Status func(events.Ref) (model.Status, bool)
	// Finalizers says whether to add the finalizer. It is removed either way.
	Finalizers bool
	// Component and Host are the source of Events.
	Component, Host string
	// Class is the daemon's Ingress class, or empty for the default one. A daemon
	// deletes only the Events of its own class.
	Class string
	Log   zerolog.Logger
}

// Reporter keeps statuses and Events in step with the Status function. Its methods
// are safe for concurrent use.
type Reporter struct {
	client  Client
	cache   Cache
	config  reporterConfig
	started time.Time
	inbox   inbox
	// Each has a queue and workers of its own, so that addresses never wait
	// behind Events.
	addresses  *queue[addressMemory]
	problems   *queue[struct{}]
	finalizers *queue[lastWrite]
	milestones *queue[milestoneMemory]

	problemEvents problemEvents
	sweepDue      chan struct{}
	toldForbidden sync.Once
}

// newReporter returns a reporter that collects work until Run does it. Run also frees
// its queues, so it must be called, once.
func newReporter(client Client, cache Cache, config reporterConfig) *Reporter {
	r := &Reporter{client: client, cache: cache, config: config, started: time.Now(), inbox: inbox{filled: make(chan struct{}, 1)}}
	r.problemEvents.written = map[events.Ref]map[string]time.Time{}
	r.sweepDue = make(chan struct{}, 1)
	r.addresses = newQueue(r, r.syncStatus)
	r.problems = newQueue(r, r.syncProblems)
	r.finalizers = newQueue(r, r.syncFinalizer)
	r.milestones = newQueue(r, r.syncMilestones)
	r.milestones.yield = r.yield
	return r
}

// Run reports until ctx ends, and then returns nil.
func (r *Reporter) Run(ctx context.Context) error {
	defer r.cache.OnStatus(func(ref events.Ref) { r.Enqueue(ref) })()
	var queues sync.WaitGroup
	queues.Go(func() { r.addresses.run(ctx, addressWorkers) })
	queues.Go(func() { r.problems.run(ctx, problemWorkers) })
	queues.Go(func() { r.finalizers.run(ctx, finalizerWorkers) })
	queues.Go(func() { r.milestones.run(ctx, milestoneWorkers) })
	queues.Go(func() { r.inbox.run(ctx, r.deliver) })
	queues.Go(func() { r.runSweeps(ctx) })
	queues.Wait()
	return nil
}

// Enqueue says that the Status of some objects may have changed. It never
// blocks.
func (r *Reporter) Enqueue(refs ...events.Ref) { r.inbox.add(refs) }

func (r *Reporter) deliver(ref events.Ref) {
	if _, exists, due := r.taskFor(ref); exists && !due {
		return // most objects are none of our business
	}
	r.addresses.items.Add(ref)
	r.problems.items.Add(ref)
	r.finalizers.items.Add(ref)
	r.milestones.items.Add(ref)
}

// EnqueueMarked is Enqueue for the objects that have a finalizer or a condition
// of ours, which the log need not know.
func (r *Reporter) EnqueueMarked() { r.Enqueue(r.cache.Marked()...) }

// Carries reports whether an object's status, as last seen, holds every one of
// addrs. It is false for no addresses, which prove nothing.
func (r *Reporter) Carries(ref events.Ref, addrs []model.Address) bool {
	seen, _ := r.cache.Status(ref)
	return len(addrs) > 0 && !slices.ContainsFunc(addrs, func(a model.Address) bool { return !slices.Contains(seen.Addresses, a) })
}
