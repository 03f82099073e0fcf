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
	"github.com/edgesync/edgesync/internal/source/kube"
)

// survey checks running watches against a fresh list. It changes nothing: a
// difference that the watches bring soon was only on its way, and any other
// shows that they cannot be trusted, which ends the view.
type survey struct {
	// cursors is where the watches stood when the list was asked for.
	cursors events.Cursors
	// watched holds the objects for which they have brought a change since.
	watched map[events.Ref]bool
	// differing holds those in which the list differed from the ledger.
	differing []events.Ref
}

func (s *survey) saw(ref events.Ref) {
	if s != nil {
		s.watched[ref] = true
	}
}

// startSurvey lists in the background, so that no change waits for it. The
// channel must have room for the result.
func (f *follower) startSurvey(ctx context.Context, result chan<- map[events.Kind]kube.Snapshot) {
	f.survey = &survey{cursors: maps.Clone(f.cursors), watched: map[events.Ref]bool{}}
	f.workers.Go(func() {
		apis, err := f.client.Discover(ctx)
		if err == nil && apis != f.apis {
			err = errors.New("the server's Ingress APIs have changed")
		}
		if err == nil {
			err = f.reviewAgain(ctx)
		}
		var snapshots map[events.Kind]kube.Snapshot
		if err == nil {
			snapshots, err = f.listAll(ctx, apis)
		}
		if err != nil {
			f.fail(err)
			return
		}
		result <- snapshots
	})
}

// reviewAgain asks for a new view if the kinds to watch have changed.
func (f *follower) reviewAgain(ctx context.Context) error {
	access := f.review(ctx)
	if access.StatefulSets != f.watchesSets.Load() {
		return errRelist
	}
	return access.Record()
}

// compareSurvey returns how long to give the watches before endSurvey.
func (f *follower) compareSurvey(snapshots map[events.Kind]kube.Snapshot) (time.Duration, error) {
	s := f.survey
	listed := make(map[events.Ref]bool, len(f.ledger.objects))
	for kind, snapshot := range snapshots {
		if wentBack(s.cursors[kind], snapshot.Cursor) {
			return 0, errors.New("the server's resource version has gone back, as after a restore of etcd")
		}
		for _, item := range snapshot.Items {
			ref := item.Object.Ref
			listed[ref] = true
			status, _ := f.Status(ref)
			if !same(f.ledger.objects[ref], item.Object) ||
				hasStatus(kind) && (status.Version != item.Version || !slices.Equal(status.Addresses, item.Addresses)) {
				s.differing = append(s.differing, ref)
			}
		}
	}
	for ref := range f.ledger.objects {
		if _, surveyed := snapshots[ref.Kind]; surveyed && !listed[ref] {
			s.differing = append(s.differing, ref)
		}
	}
	if len(s.unexplained()) == 0 {
		return 0, nil
	}
	return f.timing.lag, nil
}

func (f *follower) endSurvey(ctx context.Context) error {
	if len(f.changes) > 0 {
		if err := f.fold(ctx, <-f.changes); err != nil {
			return err
		}
	}
	missed := f.survey.unexplained()
	f.survey = nil
	if len(missed) > 0 {
		return fmt.Errorf("a fresh list shows a change to %s that its watch did not bring", slices.MinFunc(missed, compareRefs))
	}
	return nil
}

func (s *survey) unexplained() []events.Ref {
	s.differing = slices.DeleteFunc(s.differing, func(ref events.Ref) bool { return s.watched[ref] })
	return s.differing
}

// wentBack reports whether a list is older than a cursor that came before it.
// A watch from such a cursor stays silent. Versions need not be numbers, so
// this can prove a restore but never rule one out.
func wentBack(cursor, listed string) bool {
	before, err1 := strconv.ParseUint(cursor, 10, 64)
	after, err2 := strconv.ParseUint(listed, 10, 64)
	return err1 == nil && err2 == nil && after < before
}
