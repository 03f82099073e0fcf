package watch

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/source/kube"
)

// backlog is how many changes may wait while a batch is being appended.
const backlog = 2048

// session is one unbroken view of a cluster: a list of every kind, then their
// watches. The first failure ends it as a whole, because whatever broke one
// watch, such as a restart on a restored etcd, may have misled the others. The one
// exception is in throttle.go.
type session struct {
	*Cluster
	apis    kube.APIs
	changes chan kube.Change
	fail    context.CancelCauseFunc
	workers sync.WaitGroup
	// prefetched has the versions that were fetched before their watch brought
	// them. Until it brings that version, its changes are older and are skipped.
	prefetched map[events.Ref]string
	// resync is the periodic list that is under way, if one is.
	resync *resync
	// secretsUnlisted says that the list of Secrets was throttled, so that they have
	// no watch. It is set before the view is fresh.
	secretsUnlisted bool
	// secretsLate is set while a throttle is being waited out.
	secretsLate atomic.Bool
}

// follow runs one session, and returns why it ended.
func (c *Cluster) follow(ctx context.Context) error {
	// Clusters are upgraded under a running daemon.
	apis, err := c.client.Discover(ctx)
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	s := &session{Cluster: c, apis: apis, fail: fail, changes: make(chan kube.Change, backlog), prefetched: map[events.Ref]string{}}
	if err = s.listAndWatch(ctx); err == nil {
		err = s.logChanges(ctx)
	}
	fail(err)
	s.workers.Wait()
	if len(c.staged) > 0 {
		// These are not in the log yet. The next session replays what follows them.
		c.replayed = false
	}
	return context.Cause(ctx)
}

// listAndWatch brings the log up to a fresh list, and leaves the watches running.
func (s *session) listAndWatch(ctx context.Context) error {
	access := s.review(ctx)
	s.watchesStatefulSets.Store(access.StatefulSets)
	var missed []kube.Change
	if !s.replayed {
		missed = s.readReplay(ctx)
	}
	snapshots, err := s.open(ctx)
	if err != nil {
		return err
	}
	if !access.StatefulSets {
		if err := access.Record(); err != nil {
			return err
		}
	}
	s.cache.watchStatefulSets(access.StatefulSets)
	if !s.noteRestore(missed, snapshots) {
		s.applyReplay(missed, snapshots)
	}
	s.replayed = true

	clear(s.cursors)
	for _, kind := range s.watchedKinds() {
		if kind == events.KindSecret && s.secretsUnlisted {
			continue
		}
		snapshot := snapshots[kind]
		objects := make([]*events.Object, len(snapshot.Items))
		for i, item := range snapshot.Items {
			objects[i] = item.Object
			s.setStatus(item.Object.Ref, item.Status)
		}
		s.cache.replace(kind, objects, events.ViaList)
		if snapshot.Cursor != "" {
			s.cursors[kind] = snapshot.Cursor
		}
	}
	s.pruneStatuses(s.cache.objects)
	s.cache.reselectAll(events.ViaList)
	if err := s.commit(ctx); err != nil {
		return err
	}
	if access.StatefulSets {
		if err := access.Record(); err != nil {
			return err
		}
	}
	if ctx.Err() == nil {
		s.turnFresh()
	}
	return ctx.Err()
}

// open lists every kind and starts its watch. A kind that failed last time
// goes first and alone, so that a lasting refusal does not have all the others
// listed over and over.
func (s *session) open(ctx context.Context) (map[events.Kind]kube.Snapshot, error) {
	var firstFailure sync.Once
	request := func(listing context.Context, kind events.Kind) (kube.Snapshot, error) {
		r := s.apis.Resource(kind)
		snapshot, err := s.client.List(listing, r)
		if isSecretsThrottle(kind, err) {
			s.relistAfterThrottle(ctx, err)
			return snapshot, nil
		}
		if err == nil && snapshot.Cursor != "" {
			err = s.startWatch(ctx, r, snapshot.Cursor)
		}
		if err != nil {
			firstFailure.Do(func() { s.failing = kind })
		}
		return snapshot, err
	}
	first := s.failing
	rest := s.watchedKinds()
	s.failing = ""
	if !slices.Contains(rest, first) {
		first = "" // it is no longer watched
	}
	var firstSnapshot kube.Snapshot
	if first != "" {
		var err error
		if firstSnapshot, err = request(ctx, first); err != nil {
			return nil, err
		}
		rest = slices.DeleteFunc(rest, func(kind events.Kind) bool { return kind == first })
	}
	snapshots, err := gather(ctx, rest, request)
	if err == nil && first != "" {
		snapshots[first] = firstSnapshot
	}
	return snapshots, err
}

// startWatch returns once the server has accepted the watch, so a view that
// cannot be kept fresh is never called fresh. A throttled watch of Secrets goes on
// later from its cursor.
func (s *session) startWatch(ctx context.Context, r kube.Resource, cursor string) error {
	var w *kube.Watch
	open := func() (err error) {
		term := s.timing.watchTerm
		w, err = s.client.Watch(ctx, r, cursor, term-rand.N(term/5))
		return err
	}
	err := open()
	if err != nil && !isSecretsThrottle(r.Kind, err) {
		return err
	}
	s.workers.Go(func() {
		for {
			switch {
			case err == nil:
				err = s.forward(ctx, w, &cursor)
			case errors.Is(err, kube.ErrWatchOver):
				err = open()
			case isSecretsThrottle(r.Kind, err):
				err = s.outwait(ctx, err, open)
			default:
				s.fail(err)
				return
			}
		}
	})
	return nil
}

// forward passes on the changes of one watch request, and advances the cursor.
func (s *session) forward(ctx context.Context, w *kube.Watch, cursor *string) error {
	defer w.Close()
	for {
		change, err := w.Next()
		if err != nil {
			return err
		}
		select {
		case s.changes <- change:
			*cursor = change.Version
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// logChanges logs changes as they come, with all that are waiting in one batch.
func (s *session) logChanges(ctx context.Context) error {
	timer := time.NewTimer(s.config.Resync)
	defer timer.Stop()
	resyncLists := make(chan map[events.Kind]kube.Snapshot, 1)
	for ctx.Err() == nil {
		s.answerQueries()
		var err error
		select {
		case <-ctx.Done():
		case change := <-s.changes:
			err = s.commitBatch(ctx, change)
		case <-s.relist:
			err = errRelist
		case <-s.recheck:
			s.cache.reselectByPorts()
			err = s.commit(ctx)
		case q := <-s.queries:
			s.waiting = append(s.waiting, q)
			s.cache.reselectByPorts()
			err = s.commit(ctx)
		case <-timer.C:
			if s.resync == nil {
				s.startResync(ctx, resyncLists)
			} else {
				err = s.endResync(ctx)
				timer.Reset(s.config.Resync)
			}
		case snapshots := <-resyncLists:
			var wait time.Duration
			wait, err = s.compareResync(snapshots)
			timer.Reset(wait)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// commitBatch commits a change together with those that wait behind it.
func (s *session) commitBatch(ctx context.Context, change kube.Change) error {
	for left := len(s.changes); ; left-- {
		if err := s.apply(ctx, change); err != nil {
			return err
		}
		if left == 0 {
			return s.commit(ctx)
		}
		change = <-s.changes
	}
}

func (s *session) apply(ctx context.Context, change kube.Change) error {
	if change.Object == nil {
		s.cursors[change.Kind] = change.Version
		return nil
	}
	cursor := change.Version
	// In place of a suspect change comes the current version, whatever led to it.
	suspect := s.suspect[change.Kind]
	change, err := s.verify(ctx, change)
	if err != nil {
		return err
	}
	ref := change.Object.Ref
	object := versionAfter(change)
	// Each version gets its event, however fast the next one follows.
	if s.cache.overwrites(ref, object) {
		if err := s.confirm(ctx); err != nil {
			return err
		}
		s.stage(s.cursors)
	}
	s.cursors[change.Kind] = cursor
	s.resync.saw(ref)
	if version, ok := s.prefetched[ref]; ok {
		if version == cursor {
			delete(s.prefetched, ref)
		}
		return nil
	}
	if suspect {
		s.cache.set(ref, object, events.ViaWatch)
	} else {
		s.cache.follow(change, events.ViaWatch)
	}
	if change.Deleted {
		s.dropStatus(ref)
	} else {
		s.setStatus(ref, change.Status)
	}
	return nil
}

// versionAfter returns the version that a change leaves, nil for none.
func versionAfter(change kube.Change) *events.Object {
	if change.Deleted {
		return nil
	}
	return change.Object
}

func (s *session) commit(ctx context.Context) error {
	if err := s.confirm(ctx); err != nil {
		return err
	}
	s.classes.Store(new(s.cache.selector.Classes()))
	s.stage(s.cursors)
	if err := s.flush(); err != nil {
		return err
	}
	s.announce()
	return nil
}

// confirm fetches the objects whose watches may be late. Logging an Ingress
// before a Service that was applied with it would withdraw a live route.
func (s *session) confirm(ctx context.Context) error {
	asked := map[events.Ref]bool{}
	for {
		// A fetched object may refer to others that have to be confirmed.
		unconfirmed := s.cache.unconfirmed()
		maps.DeleteFunc(unconfirmed, func(ref events.Ref, _ events.Via) bool {
			throttled := ref.Kind == events.KindSecret && s.secretsThrottled()
			return asked[ref] || throttled
		})
		if len(unconfirmed) == 0 {
			return nil
		}
		items, err := gather(ctx, slices.Collect(maps.Keys(unconfirmed)), func(ctx context.Context, ref events.Ref) (kube.Item, error) {
			item, _, err := s.client.Fetch(ctx, ref)
			if isSecretsThrottle(ref.Kind, err) {
				return kube.Item{}, nil // its watch will bring it
			}
			return item, err
		})
		if err != nil {
			return err
		}
		for ref, item := range items {
			asked[ref] = true
			if item.Object != nil && !same(s.cache.objects[ref], item.Object) {
				s.prefetched[ref] = item.Version
				s.cache.set(ref, item.Object, unconfirmed[ref])
				s.setStatus(ref, item.Status)
			}
		}
	}
}
