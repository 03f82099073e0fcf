package watch

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/kinds"
)

// query is another goroutine's read of the cache. Run's goroutine calls it while
// the view is fresh, once the log has all that is selected by then.
type query func()

// query has read called as a query, and waits for that.
func (s *source) query(ctx context.Context, read func()) error {
	done := make(chan struct{})
	select {
	case s.queries <- func() { read(); close(done) }:
		select {
		case <-done:
			return nil
		case <-ctx.Done():
		}
	case <-ctx.Done():
	}
	if fresh, reason := s.View(); !fresh {
		return fmt.Errorf("the view of the cluster is stale: %s", reason)
	}
	return ctx.Err()
}

func (s *source) answerQueries() {
	for _, answer := range s.waiting {
		answer()
	}
	s.waiting = nil
}

// Flush does what Recheck does, and waits until the view is fresh and the result
// is in the log.
func (s *source) Flush(ctx context.Context) error { return s.query(ctx, func() {}) }

// ServicesWithNodePorts returns the Services, logged or not, that have any of these
// node ports or are named.
func (s *source) ServicesWithNodePorts(ctx context.Context, ports []int, named ...events.Ref) ([]events.Object, error) {
	listed := func(p events.ServicePort) bool { return slices.Contains(ports, p.NodePort) }
	var services []events.Object
	if err := s.query(ctx, func() {
		for _, object := range s.cache.objects {
			if kinds.HasNodePort(object, listed) || slices.Contains(named, object.Ref) {
				services = append(services, *object)
			}
		}
	}); err != nil {
		return nil, err
	}
	return services, nil
}

// catchUpPoll is how long the watches get before they are checked again.
const catchUpPoll = 50 * time.Millisecond

// CatchUp returns once the log has an object, and all that it names, in a
// version no older than the call. The zero Ref stands for every object. It
// reports whether the object exists.
func (c *Cluster) CatchUp(ctx context.Context, ref events.Ref) (exists bool, err error) {
	// current has nil for an object that does not exist.
	var current map[events.Ref]*events.Object
	whole := ref == events.Ref{}
	if whole {
		current, err = c.listByRef(ctx)
	} else {
		current, err = c.fetchWithNamed(ctx, ref)
	}
	exists = current[ref] != nil

	// Only the objects that differed are fetched again, so a busy cluster cannot
	// keep this from ending.
	for ; err == nil; whole = false {
		var behind []events.Ref
		if err := c.query(ctx, func() { behind = c.cache.differences(current, whole) }); err != nil {
			return false, err
		}
		if len(behind) == 0 {
			return exists, nil
		}
		select {
		case <-ctx.Done():
			return false, fmt.Errorf("the watch has not brought the last change to %s: %w", behind[0], ctx.Err())
		case <-time.After(catchUpPoll):
		}
		current, err = gather(ctx, behind, c.fetch)
	}
	return false, err
}

func (c *Cluster) fetch(ctx context.Context, ref events.Ref) (*events.Object, error) {
	item, _, err := c.client.Fetch(ctx, ref)
	return item.Object, err
}

func (c *Cluster) listByRef(ctx context.Context) (map[events.Ref]*events.Object, error) {
	all, err := c.List(ctx)
	objects := make(map[events.Ref]*events.Object, len(all))
	for i := range all {
		objects[all[i].Ref] = &all[i]
	}
	return objects, err
}

func (c *Cluster) fetchWithNamed(ctx context.Context, ref events.Ref) (map[events.Ref]*events.Object, error) {
	object, err := c.fetch(ctx, ref)
	if err != nil || object == nil {
		return map[events.Ref]*events.Object{ref: object}, err
	}
	named := map[events.Ref]bool{}
	for _, to := range kinds.References(object) {
		if slices.Contains(c.watchedKinds(), to.Kind) {
			named[to.Ref] = true
		}
	}
	if class, ok := kinds.ClassOf(object); ok {
		named[class] = true
	}
	objects, err := gather(ctx, slices.Collect(maps.Keys(named)), c.fetch)
	if err == nil {
		objects[ref] = object
	}
	return objects, err
}

// CatchUp returns once the log has the files as they were at the call, or later.
// It reports whether an object exists, and gives a *manifest.Error if its file
// cannot be used. The zero Ref stands for every object.
func (f *Folder) CatchUp(ctx context.Context, ref events.Ref) (bool, error) {
	var object *events.Object
	var fault error
	if err := f.query(ctx, func() {
		object = f.cache.objects[ref]
		for _, e := range f.Errors() {
			file := f.files.byName[e.File]
			isItsFile := object != nil && object.File == e.File
			mentionsIt := file != nil && file.Mentions(ref)
			if ref == (events.Ref{}) || isItsFile || mentionsIt {
				fault = &e
			}
		}
	}); err != nil {
		return false, err
	}
	return object != nil, fault
}
