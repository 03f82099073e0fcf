package watch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/kinds"
	"github.com/edgesync/edgesync/internal/source/kube"
)

// resync checks running watches against a fresh list. It changes nothing: a
// difference that the watches bring soon was only on its way, and any other
// shows that they cannot be trusted, which ends the view.
type resync struct {
	// cursors is where the watches were when the list was asked for.
	cursors events.Cursors
	// watched has the objects for which they have brought a change since.
	watched map[events.Ref]bool
	// differing has those in which the list differed from the cache.
	differing []events.Ref
}

// saw records that a watch has brought a change. The resync may be nil.
func (r *resync) saw(ref events.Ref) {
	if r != nil {
		r.watched[ref] = true
	}
}

// startResync lists in the background, so that no change waits for it. The
// channel must have room for the result.
func (s *session) startResync(ctx context.Context, result chan<- map[events.Kind]kube.Snapshot) {
	s.resync = &resync{cursors: maps.Clone(s.cursors), watched: map[events.Ref]bool{}}
	s.workers.Go(func() {
		apis, err := s.client.Discover(ctx)
		if err == nil && apis != s.apis {
			err = errors.New("the server's Ingress APIs have changed")
		}
		if err == nil {
			err = s.reviewAgain(ctx)
		}
		var snapshots map[events.Kind]kube.Snapshot
		if err == nil {
			snapshots, err = s.listForResync(ctx)
		}
		if err != nil {
			s.fail(err)
			return
		}
		result <- snapshots
	})
}

// listForResync lists every kind, less the Secrets if they are throttled.
func (s *session) listForResync(ctx context.Context) (map[events.Kind]kube.Snapshot, error) {
	wanted := slices.DeleteFunc(s.watchedKinds(), func(kind events.Kind) bool { return kind == events.KindSecret && s.secretsUnlisted })
	snapshots, err := gather(ctx, wanted, func(ctx context.Context, kind events.Kind) (kube.Snapshot, error) {
		snapshot, err := s.client.List(ctx, s.apis.Resource(kind))
		if isSecretsThrottle(kind, err) {
			return kube.Snapshot{}, nil
		}
		return snapshot, err
	})
	if snapshots[events.KindSecret].Cursor == "" {
		delete(snapshots, events.KindSecret)
	}
	return snapshots, err
}

// reviewAgain asks for a new view if the kinds to watch have changed.
func (s *session) reviewAgain(ctx context.Context) error {
	access := s.review(ctx)
	if access.StatefulSets != s.watchesStatefulSets.Load() {
		return errRelist
	}
	return access.Record()
}

// compareResync notes where the lists differ from the cache. It returns how long
// to give the watches before endResync.
func (s *session) compareResync(snapshots map[events.Kind]kube.Snapshot) (time.Duration, error) {
	r := s.resync
	listed := make(map[events.Ref]bool, len(s.cache.objects))
	for kind, snapshot := range snapshots {
		if wentBack(r.cursors[kind], snapshot.Cursor) {
			return 0, errors.New("the server's resource version has gone back, as after a restore of etcd")
		}
		for _, item := range snapshot.Items {
			ref := item.Object.Ref
			listed[ref] = true
			status, _ := s.Status(ref)
			sameStatus := status.Version == item.Version && slices.Equal(status.Addresses, item.Addresses)
			statusDiffers := kube.HasStatus(kind) && !sameStatus
			if statusDiffers || !same(s.cache.objects[ref], item.Object) {
				r.differing = append(r.differing, ref)
			}
		}
	}
	for ref := range s.cache.objects {
		if _, kindListed := snapshots[ref.Kind]; kindListed && !listed[ref] {
			r.differing = append(r.differing, ref)
		}
	}
	if len(r.unexplained()) == 0 {
		return 0, nil
	}
	return s.timing.lag, nil
}

// endResync returns an error if the watches have missed a change.
func (s *session) endResync(ctx context.Context) error {
	if len(s.changes) > 0 {
		if err := s.commitBatch(ctx, <-s.changes); err != nil {
			return err
		}
	}
	missed := s.resync.unexplained()
	s.resync = nil
	onlySecrets := !slices.ContainsFunc(missed, func(ref events.Ref) bool { return ref.Kind != events.KindSecret })
	switch {
	case len(missed) == 0:
		return nil
	case onlySecrets && s.secretsThrottled():
		return errRelist // lists get through, and bring what the watch cannot
	}
	return fmt.Errorf("a fresh list shows a change to %s that its watch did not bring", slices.MinFunc(missed, kinds.Compare))
}

func (r *resync) unexplained() []events.Ref {
	r.differing = slices.DeleteFunc(r.differing, func(ref events.Ref) bool { return r.watched[ref] })
	return r.differing
}

// wentBack reports whether a list is older than a cursor that came before it.
// A watch from such a cursor stays silent. Versions need not be numbers, so
// this can prove a restore but never rule one out.
func wentBack(cursor, listed string) bool {
	before, err1 := strconv.ParseUint(cursor, 10, 64)
	after, err2 := strconv.ParseUint(listed, 10, 64)
	return err1 == nil && err2 == nil && after < before
}
