package sync

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	gosync "sync"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/redact"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/store"
)

// Others is what the log says of the pools of one API version that are only
// recorded.
type Others struct {
	// Pools are those whose last version is an [events.PoolRecorded] with a
	// document, in order.
	Pools []string
	// Unread is the reason of the last [events.PoolsUnread].
	Unread string
}

// poolList is the pools of one API version, or why they cannot be listed.
type poolList struct {
	apiVersion string
	began      time.Time
	pools      []*edgelbclient.Pool
	err        error
}

// sighting is all that is kept of a pool between two listings. It is zero if
// the log may not have the pool as it was listed.
type sighting struct {
	sum uint64
	at  time.Time
}

// othersRecorder records the pools that have no loop. It works beside the
// listing, so that it never delays a write, and it sends nothing but reads.
type othersRecorder struct {
	syncer *Syncer
	config *Config
	// lists has the latest list of V2 pools, until it is recorded.
	lists chan poolList
	// appending orders its appends with a new loop's first look at the log.
	appending gosync.Mutex
	// retired has when loops ended lately. The Syncer's mu guards it.
	retired map[string]time.Time

	// seen and listedAt tell of the last list of each API version.
	seen     map[string]map[string]sighting
	listedAt map[string]time.Time
}

func newOthersRecorder(s *Syncer) *othersRecorder {
	return &othersRecorder{
		syncer:   s,
		config:   &s.config,
		lists:    make(chan poolList, 1),
		retired:  map[string]time.Time{},
		seen:     map[string]map[string]sighting{},
		listedAt: map[string]time.Time{},
	}
}

// offer replaces a list that still waits. Only one goroutine calls it.
func (o *othersRecorder) offer(list poolList) {
	if o.config.Others == nil {
		return
	}
	select {
	case <-o.lists:
	default:
	}
	o.lists <- list
}

func (o *othersRecorder) run(ctx context.Context, fail func(error)) {
	for {
		var err error
		select {
		case <-ctx.Done():
			return
		case list := <-o.lists:
			err = o.recordAll(ctx, list)
		}
		if errors.Is(err, store.ErrDamaged) {
			fail(err)
			return
		}
		if err != nil && ctx.Err() == nil {
			o.config.Log.Warn().Err(err).Msg("cannot record others' pools")
		}
	}
}

// recordAll records a list of V2 pools, and then the V1 pools, which it lacks.
func (o *othersRecorder) recordAll(ctx context.Context, v2 poolList) error {
	if err := o.record(ctx, v2); err != nil {
		return err
	}
	v1 := poolList{apiVersion: edgelbclient.V1, began: time.Now(), err: v2.err}
	if v1.err == nil {
		v1.pools, v1.err = o.config.Client.V1Pools(ctx)
	}
	return o.record(ctx, v1)
}

func (o *othersRecorder) record(ctx context.Context, list poolList) error {
	logged := o.config.Others(list.apiVersion)
	if list.err != nil {
		return o.setUnread(ctx, list.apiVersion, logged, list.err)
	}
	live, unread := o.complete(ctx, list, logged.Pools)

	seen := make(map[string]sighting, len(live))
	var changed []events.Event
	for _, name := range slices.Sorted(maps.Keys(live)) {
		pool := live[name]
		name = strings.Clone(name) // or it would keep the whole listing in memory
		if pool != nil {
			seen[name] = sighting{}
		}
		if list.apiVersion == edgelbclient.V2 && o.hasLoop(name, list.began) {
			continue
		}
		last, wasListed := o.seen[list.apiVersion][name]
		if !wasListed && pool != nil && !slices.Contains(logged.Pools, name) {
			last.at = o.listedAt[list.apiVersion]
		}
		now := sighting{sumOf(pool), list.began}
		if pool != nil {
			seen[name] = now
		}
		if _, isLogged := slices.BinarySearch(logged.Pools, name); isLogged && now.sum == last.sum {
			continue
		}
		e, err := o.version(name, pool, last.at)
		if err != nil {
			return err
		}
		changed = append(changed, e...)
	}
	skipped, err := o.append(changed, list)
	if err != nil {
		return err
	}
	for _, name := range skipped {
		seen[name] = sighting{}
	}
	o.seen[list.apiVersion] = seen
	o.listedAt[list.apiVersion] = list.began
	if len(list.pools) == 0 {
		delete(o.listedAt, list.apiVersion) // it may have been short
	}
	return o.setUnread(ctx, list.apiVersion, logged, unread)
}

// complete returns the listed pools by name, and nil for each logged one that is
// gone. A list can be short for a moment, so that takes a read of the pool.
func (o *othersRecorder) complete(ctx context.Context, list poolList, logged []string) (live map[string]*edgelbclient.Pool, unread error) {
	live = make(map[string]*edgelbclient.Pool, len(list.pools))
	for _, pool := range list.pools {
		live[pool.Name] = pool
	}
	for _, name := range logged {
		if live[name] != nil {
			continue
		}
		var pool *edgelbclient.Pool
		var err error
		if list.apiVersion == edgelbclient.V2 {
			pool, err = o.config.Client.Pool(ctx, name)
		} else if _, err = o.config.Client.APIVersion(ctx, name); err == nil {
			continue // a later list has it
		}
		if err != nil && !errors.Is(err, edgelbclient.ErrNotFound) {
			unread = fmt.Errorf("the list lacks pool %q: %w", name, err)
			continue
		}
		live[name] = pool
	}
	return live, unread
}

// version returns the event that records a pool, or none if the log has it so.
// unchanged is when it was last seen to be as the log has it.
func (o *othersRecorder) version(name string, pool *edgelbclient.Pool, unchanged time.Time) ([]events.Event, error) {
	text, err := redact.Text(pool)
	if err != nil {
		return nil, err
	}
	last, err := o.config.Store.Latest(name, math.MaxUint64)
	if err != nil || last.Text == text {
		return nil, err
	}
	doc, _ := last.Chain().Next(text)
	e := events.Event{Type: events.PoolRecorded, Pool: name, Live: &events.Version{
		Document:  doc,
		Revision:  redact.Revision(pool, text),
		Reroutes:  routing.OutlineOf(last.Text).Reroutes(routing.OutlineOf(text)),
		Unchanged: unchanged.UTC(),
	}}
	if pool != nil && pool.IsV1() {
		e.APIVersion = edgelbclient.V1
		if doc.Base != 0 {
			e.Live.Document = events.Whole(text) // a loop may log a version before this one is appended
		}
	}
	return []events.Event{e}, nil
}

// hasLoop reports whether a loop may have logged the pool since that time.
func (o *othersRecorder) hasLoop(name string, since time.Time) bool {
	o.syncer.mu.Lock()
	defer o.syncer.mu.Unlock()
	return o.syncer.loops[name] != nil || !o.retired[name].Before(since)
}

// append logs the versions of the pools that still have no loop in one
// transaction, and returns the names of those that it leaves for a later list.
func (o *othersRecorder) append(changed []events.Event, list poolList) (skipped []string, err error) {
	var own, contested []events.Event
	o.appending.Lock()
	for _, e := range changed {
		if o.hasLoop(e.Pool, list.began) {
			contested = append(contested, e)
		} else {
			own = append(own, e)
		}
	}
	if len(own) > 0 {
		_, err = o.config.Store.Append(nil, own...)
	}
	o.appending.Unlock()
	if err != nil {
		return nil, err
	}

	for _, e := range contested {
		o.syncer.mu.Lock()
		l := o.syncer.loops[e.Pool]
		o.syncer.mu.Unlock()
		recorded := false
		if l != nil && list.apiVersion == edgelbclient.V1 {
			if recorded, err = l.recordV1(e); err != nil {
				return nil, err
			}
		}
		if !recorded {
			skipped = append(skipped, e.Pool)
		}
	}
	if list.apiVersion == edgelbclient.V2 {
		o.forgetRetired(list.began)
	}
	return skipped, nil
}

func (o *othersRecorder) forgetRetired(before time.Time) {
	o.syncer.mu.Lock()
	defer o.syncer.mu.Unlock()
	maps.DeleteFunc(o.retired, func(_ string, at time.Time) bool { return at.Before(before) })
}

// setUnread records that some pools cannot be read, or can again. Only the first
// cause is kept, since the wording of a passing fault changes all the time.
func (o *othersRecorder) setUnread(ctx context.Context, apiVersion string, logged Others, cause error) error {
	isKnown := (cause != nil) == (logged.Unread != "")
	if isKnown || ctx.Err() != nil {
		return nil
	}
	e := events.Event{Type: events.PoolsUnread, APIVersion: apiVersion}
	if cause != nil {
		e.Reason = cause.Error()
		o.config.Log.Warn().Err(cause).Str("apiVersion", apiVersion).Msg("others' pools are not recorded")
	}
	_, err := o.config.Store.Append(nil, e)
	return err
}
