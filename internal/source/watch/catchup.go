package watch

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/source/kube"
)

// visit is a look at the ledger for another goroutine. Run's goroutine calls it
// while the view is fresh, once the log has all that is relevant by then.
type visit func()

func (s *source) visit(ctx context.Context, look func()) error {
	done := make(chan struct{})
	select {
	case s.visits <- func() { look(); close(done) }:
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

func (s *source) endVisits() {
	for _, v := range s.visiting {
		v()
	}
	s.visiting = nil
}

// Flush is Recheck, and a wait for a fresh view with its result in the log.
func (s *source) Flush(ctx context.Context) error { return s.visit(ctx, func() {}) }

// ServicesWithNodePorts returns the Services, logged or not, that have any of these
// node ports.
func (s *source) ServicesWithNodePorts(ctx context.Context, ports []int) ([]events.Object, error) {
	var holders []events.Object
	if err := s.visit(ctx, func() {
		for _, object := range s.ledger.objects {
			if object.Service != nil && slices.ContainsFunc(object.Service.Ports, func(p events.ServicePort) bool {
				return slices.Contains(ports, p.NodePort)
			}) {
				holders = append(holders, *object)
			}
		}
	}); err != nil {
		return nil, err
	}
	return holders, nil
}

// catchUpPoll is how long the watches get before they are checked again.
const catchUpPoll = 50 * time.Millisecond

// CatchUp returns once the log has an object, and all that it names, in a
// version no older than the call. The zero Ref stands for every object. It
// reports whether the object exists.
func (c *Cluster) CatchUp(ctx context.Context, ref events.Ref) (exists bool, err error) {
	// current holds nil for an object that does not exist.
	var current map[events.Ref]*events.Object
	whole := ref == events.Ref{}
	if whole {
		current, err = c.listByRef(ctx)
	} else {
		current, err = c.fetchWithNamed(ctx, ref)
	}
	exists = current[ref] != nil

	// An object that has agreed once is done, so a busy cluster cannot keep
	// this from ending.
	for ; err == nil; whole = false {
		var behind []events.Ref
		if err := c.visit(ctx, func() { behind = c.ledger.differences(current, whole) }); err != nil {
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
	if err != nil || object == nil || object.Ingress == nil {
		return map[events.Ref]*events.Object{ref: object}, err
	}
	named := map[events.Ref]bool{}
	for dependency := range dependencies(object) {
		if slices.Contains(c.kinds(), dependency.Kind) {
			named[dependency] = true
		}
	}
	if _, annotated := object.Annotations[kube.ClassAnnotation]; !annotated {
		named[events.Ref{Kind: events.KindIngressClass, Name: object.Ingress.ClassName}] = true
	}
	objects, err := gather(ctx, slices.Collect(maps.Keys(named)), c.fetch)
	if err == nil {
		objects[ref] = object
	}
	return objects, err
}

// differences returns the objects that the ledger has otherwise than current.
// If that is whole, what it lacks does not exist.
func (l *ledger) differences(current map[events.Ref]*events.Object, whole bool) (refs []events.Ref) {
	for ref, object := range current {
		if !same(l.objects[ref], object) {
			refs = append(refs, ref)
		}
	}
	if whole {
		for ref := range l.objects {
			if current[ref] == nil {
				refs = append(refs, ref)
			}
		}
	}
	return refs
}

// CatchUp returns once the log has the files as they were at the call, or later.
// It reports whether an object exists, and gives a *manifest.Error if its file
// cannot be used. The zero Ref stands for every object.
func (f *Folder) CatchUp(ctx context.Context, ref events.Ref) (bool, error) {
	var object *events.Object
	var fault error
	if err := f.visit(ctx, func() {
		object = f.ledger.objects[ref]
		for _, e := range f.Errors() {
			file := f.shelf.files[e.File]
			if ref == (events.Ref{}) || object != nil && object.File == e.File || file != nil && file.Mentions(ref) {
				fault = &e
			}
		}
	}); err != nil {
		return false, err
	}
	return object != nil, fault
}
