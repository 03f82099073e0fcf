package watch

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/source/kube"
)

// backlog is how many changes may wait while a batch is being appended.
const backlog = 2048

// follower is one unbroken view of a cluster: a list of every kind, then their
// watches. The first failure ends it as a whole, because whatever broke one
// watch, such as a restart on a restored etcd, may have misled the others.
type follower struct {
	*Cluster
	apis    kube.APIs
	changes chan kube.Change
	fail    context.CancelCauseFunc
	workers sync.WaitGroup
	// ahead holds the versions that were fetched before their watch brought
	// them. What it brings first is older, and is skipped.
	ahead map[events.Ref]string
	// survey is the periodic list that is under way, if one is.
	survey *survey
}

// follow returns why the view was lost.
func (c *Cluster) follow(ctx context.Context) error {
	// Clusters are upgraded under a running daemon.
	apis, err := c.client.Discover(ctx)
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	f := &follower{Cluster: c, apis: apis, fail: fail, changes: make(chan kube.Change, backlog), ahead: map[events.Ref]string{}}
	if err = f.catchUp(ctx); err == nil {
		err = f.keepUp(ctx)
	}
	fail(err)
	f.workers.Wait()
	if len(c.staged) > 0 {
		// The log has not taken these, and the server remembers what follows them.
		c.replayed = false
	}
	return context.Cause(ctx)
}

// catchUp brings the log up to a fresh list, and leaves the watches running.
func (f *follower) catchUp(ctx context.Context) error {
	access := f.review(ctx)
	f.watchesSets.Store(access.StatefulSets)
	var missed []kube.Change
	if !f.replayed {
		missed = f.readReplay(ctx)
	}
	snapshots, err := f.open(ctx)
	if err != nil {
		return err
	}
	if !access.StatefulSets {
		if err := access.Record(); err != nil {
			return err
		}
	}
	f.ledger.watchSets(access.StatefulSets)
	if !f.noteRestore(missed, snapshots) {
		f.applyReplay(missed, snapshots)
	}
	f.replayed = true

	clear(f.cursors)
	for _, kind := range f.kinds() {
		snapshot := snapshots[kind]
		objects := make([]*events.Object, len(snapshot.Items))
		for i, item := range snapshot.Items {
			objects[i] = item.Object
			f.setStatus(item.Object.Ref, item.Status)
		}
		f.ledger.replace(kind, objects, events.ViaList)
		if snapshot.Cursor != "" {
			f.cursors[kind] = snapshot.Cursor
		}
	}
	f.pruneStatuses(f.ledger.objects)
	f.ledger.reconsider(events.ViaList)
	if err := f.commit(ctx); err != nil {
		return err
	}
	if access.StatefulSets {
		if err := access.Record(); err != nil {
			return err
		}
	}
	if ctx.Err() == nil {
		f.turnFresh()
	}
	return ctx.Err()
}

// open lists every kind and starts its watch. A kind that failed last time
// goes first and alone, so that a lasting refusal does not have all the others
// listed over and over.
func (f *follower) open(ctx context.Context) (map[events.Kind]kube.Snapshot, error) {
	var blame sync.Once
	request := func(listing context.Context, kind events.Kind) (kube.Snapshot, error) {
		r := f.apis.Resource(kind)
		snapshot, err := f.client.List(listing, r)
		if err == nil && snapshot.Cursor != "" {
			err = f.startWatch(ctx, r, snapshot.Cursor)
		}
		if err != nil {
			blame.Do(func() { f.failing = kind })
		}
		return snapshot, err
	}
	first := f.failing
	rest := f.kinds()
	f.failing = ""
	if !slices.Contains(rest, first) {
		first = "" // it is no longer watched
	}
	var head kube.Snapshot
	if first != "" {
		var err error
		if head, err = request(ctx, first); err != nil {
			return nil, err
		}
		rest = slices.DeleteFunc(rest, func(kind events.Kind) bool { return kind == first })
	}
	snapshots, err := gather(ctx, rest, request)
	if err == nil && first != "" {
		snapshots[first] = head
	}
	return snapshots, err
}

// startWatch returns once the server has accepted the watch, so a view that
// cannot be kept fresh is never called fresh.
func (f *follower) startWatch(ctx context.Context, r kube.Resource, cursor string) error {
	open := func() (*kube.Watch, error) {
		term := f.timing.watchTerm
		return f.client.Watch(ctx, r, cursor, term-rand.N(term/5))
	}
	w, err := open()
	if err != nil {
		return err
	}
	f.workers.Go(func() {
		for {
			err := f.pump(ctx, w, &cursor)
			if errors.Is(err, kube.ErrWatchOver) {
				w, err = open()
			}
			if err != nil {
				f.fail(err)
				return
			}
		}
	})
	return nil
}

func (f *follower) pump(ctx context.Context, w *kube.Watch, cursor *string) error {
	defer w.Close()
	for {
		change, err := w.Next()
		if err != nil {
			return err
		}
		select {
		case f.changes <- change:
			*cursor = change.Version
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// keepUp logs changes as they come, with all that are waiting in one batch.
func (f *follower) keepUp(ctx context.Context) error {
	timer := time.NewTimer(f.config.Resync)
	defer timer.Stop()
	surveyed := make(chan map[events.Kind]kube.Snapshot, 1)
	for ctx.Err() == nil {
		f.endVisits()
		var err error
		select {
		case <-ctx.Done():
		case change := <-f.changes:
			err = f.fold(ctx, change)
		case <-f.relist:
			err = errRelist
		case <-f.recheck:
			f.ledger.recheckPorts()
			err = f.commit(ctx)
		case v := <-f.visits:
			f.visiting = append(f.visiting, v)
			f.ledger.recheckPorts()
			err = f.commit(ctx)
		case <-timer.C:
			if f.survey == nil {
				f.startSurvey(ctx, surveyed)
			} else {
				err = f.endSurvey(ctx)
				timer.Reset(f.config.Resync)
			}
		case snapshots := <-surveyed:
			var wait time.Duration
			wait, err = f.compareSurvey(snapshots)
			timer.Reset(wait)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// fold commits a change together with those that wait behind it.
func (f *follower) fold(ctx context.Context, change kube.Change) error {
	for waiting := len(f.changes); ; waiting-- {
		if err := f.apply(ctx, change); err != nil {
			return err
		}
		if waiting == 0 {
			return f.commit(ctx)
		}
		change = <-f.changes
	}
}

func (f *follower) apply(ctx context.Context, change kube.Change) error {
	if change.Object == nil {
		f.cursors[change.Kind] = change.Version
		return nil
	}
	cursor := change.Version
	change, err := f.verify(ctx, change)
	if err != nil {
		return err
	}
	ref := change.Object.Ref
	object := outcome(change)
	// Each version gets its event, however fast the next one follows.
	if f.ledger.overwrites(ref, object) {
		if err := f.confirm(ctx); err != nil {
			return err
		}
		f.stage(f.cursors)
	}
	f.cursors[change.Kind] = cursor
	f.survey.saw(ref)
	if version, ok := f.ahead[ref]; ok {
		if version == cursor {
			delete(f.ahead, ref)
		}
		return nil
	}
	f.ledger.set(ref, object, events.ViaWatch)
	if change.Deleted {
		f.dropStatus(ref)
	} else {
		f.setStatus(ref, change.Status)
	}
	return nil
}

// outcome returns the version that a change leaves, nil for none.
func outcome(change kube.Change) *events.Object {
	if change.Deleted {
		return nil
	}
	return change.Object
}

func (f *follower) commit(ctx context.Context) error {
	if err := f.confirm(ctx); err != nil {
		return err
	}
	f.classes.Store(new(f.ledger.classes))
	f.stage(f.cursors)
	if err := f.flush(); err != nil {
		return err
	}
	f.announce()
	return nil
}

// confirm asks the server for what the ledger doubts. Logging an Ingress ahead
// of a Service that was applied with it would withdraw a live route.
func (f *follower) confirm(ctx context.Context) error {
	asked := map[events.Ref]bool{}
	for {
		// An answer may raise further doubts.
		doubts := f.ledger.doubts()
		maps.DeleteFunc(doubts, func(ref events.Ref, _ events.Via) bool { return asked[ref] })
		if len(doubts) == 0 {
			return nil
		}
		items, err := gather(ctx, slices.Collect(maps.Keys(doubts)), func(ctx context.Context, ref events.Ref) (kube.Item, error) {
			item, _, err := f.client.Fetch(ctx, ref)
			return item, err
		})
		if err != nil {
			return err
		}
		for ref, item := range items {
			asked[ref] = true
			if item.Object != nil && !same(f.ledger.objects[ref], item.Object) {
				f.ahead[ref] = item.Version
				f.ledger.set(ref, item.Object, doubts[ref])
				f.setStatus(ref, item.Status)
			}
		}
	}
}
