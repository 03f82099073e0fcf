package watch

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/companion"
	"github.com/edgesync/edgesync/internal/core/kinds"
	"github.com/edgesync/edgesync/internal/source/kube"
)

// timing has the durations that tests shorten.
type timing struct {
	// watchTerm is the longest that one watch request lasts. It stays under the
	// minute after which proxies tend to cut a silent connection.
	watchTerm time.Duration
	// The replay of a kind ends after replayQuiet without a change, or after
	// replayLimit in all.
	replayQuiet, replayLimit time.Duration
	// lag is how far a healthy watch may be behind a list.
	lag time.Duration
}

// Cluster is the source that follows an API server. Its methods are safe for
// concurrent use.
type Cluster struct {
	source
	statuses
	client *kube.Client
	timing timing
	// These two are copied from the cache's selector for other goroutines.
	classes             atomic.Pointer[kinds.Classes]
	watchesStatefulSets atomic.Bool
	relist              chan struct{}

	// The rest belongs to the goroutine that calls Run.

	// cursors covers the changes that the cache has been given.
	cursors events.Cursors
	// replayed says that the changes since the stored cursors have been read.
	replayed bool
	// suspect has the kinds whose watches may bring changes that a restore of
	// etcd has undone.
	suspect map[events.Kind]bool
	// failing is the kind that failed the last attempt to list, if one did.
	failing events.Kind
}

// NewCluster returns a source that does nothing until Run.
func NewCluster(client *kube.Client, config Config) *Cluster {
	c := &Cluster{
		client:  client,
		relist:  make(chan struct{}),
		cursors: events.Cursors{},
		suspect: map[events.Kind]bool{},
		timing: timing{
			watchTerm:   50 * time.Second,
			replayQuiet: 100 * time.Millisecond,
			replayLimit: 2 * time.Second,
			lag:         2 * time.Second,
		},
	}
	c.init(config)
	maps.Copy(c.cursors, config.Cursors)
	c.watchesStatefulSets.Store(config.StatefulSets)
	c.classes.Store(new(c.cache.selector.Classes().BeforeList(config.Scope)))
	return c
}

// Run keeps the log in step with the cluster until ctx ends, and then returns
// nil. It outlasts every failure, with a stale view. Call it once.
func (c *Cluster) Run(ctx context.Context) error {
	c.run(ctx, func(ctx context.Context) error {
		for {
			if err := c.follow(ctx); !errors.Is(err, errRelist) {
				return err
			}
		}
	})
	return nil
}

// errRelist ends a session that is to be replaced at once. The view stays fresh.
var errRelist = errors.New("a fresh list was asked for")

// Relist returns once a list of every kind that began after the call is in the
// log, and the watches run from there.
func (c *Cluster) Relist(ctx context.Context) error {
	select {
	case c.relist <- struct{}{}:
		return c.Flush(ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Ours reports whether an Ingress, by the classes last seen, or a Service is
// edgesync's to serve.
func (c *Cluster) Ours(object events.Object) bool {
	// What a webhook changed in a companion would only be changed back.
	return companion.Of(&object) == nil && c.classes.Load().Ours(c.config.Scope, &object)
}

// KeyPair reads a Secret afresh and returns its chain and key as PEM. The
// error is [kube.ErrPairChanged] if the Secret no longer has that digest.
func (c *Cluster) KeyPair(ctx context.Context, ref events.Ref, digest string) ([]byte, error) {
	return c.client.KeyPair(ctx, ref, digest)
}

// List returns every object of the watched kinds, ours or not, from a fresh
// list. It needs no Run and logs nothing.
func (c *Cluster) List(ctx context.Context) ([]events.Object, error) {
	apis, err := c.client.Discover(ctx)
	if err != nil {
		return nil, err
	}
	snapshots, err := c.listAll(ctx, apis)
	if err != nil {
		return nil, err
	}
	var all []events.Object
	for _, snapshot := range snapshots {
		for _, item := range snapshot.Items {
			all = append(all, *item.Object)
		}
	}
	slices.SortFunc(all, func(a, b events.Object) int { return kinds.Compare(a.Ref, b.Ref) })
	return all, nil
}

// review returns what the next list is to cover.
func (c *Cluster) review(ctx context.Context) Access {
	if c.config.Review == nil {
		return Access{StatefulSets: c.config.StatefulSets, Record: func() error { return nil }}
	}
	return c.config.Review(ctx)
}

// watchedKinds returns the kinds to list and watch, in the order of a batch.
func (c *Cluster) watchedKinds() []events.Kind {
	return slices.DeleteFunc(kinds.All(), func(kind events.Kind) bool {
		switch kind {
		case events.KindSecret:
			return !c.config.Secrets
		case events.KindStatefulSet:
			return !c.watchesStatefulSets.Load()
		}
		return false
	})
}

func (c *Cluster) listAll(ctx context.Context, apis kube.APIs) (map[events.Kind]kube.Snapshot, error) {
	return gather(ctx, c.watchedKinds(), func(ctx context.Context, kind events.Kind) (kube.Snapshot, error) {
		return c.client.List(ctx, apis.Resource(kind))
	})
}

// gather makes a request for each key, several at a time, and returns every
// result or the first error.
func gather[K comparable, V any](ctx context.Context, keys []K, request func(context.Context, K) (V, error)) (map[K]V, error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	var mu sync.Mutex
	results := make(map[K]V, len(keys))
	for _, key := range keys {
		group.Go(func() error {
			result, err := request(ctx, key)
			mu.Lock()
			defer mu.Unlock()
			results[key] = result
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return results, nil
}
