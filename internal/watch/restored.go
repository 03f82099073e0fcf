package watch

import (
	"context"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/kube"
)

// An API server that runs on while etcd is restored lists from etcd, but serves
// watches from a cache that still has the history which was lost. A watch from
// the list's version replays that: deletions of objects that exist, among others.

// noteRestore remembers how far the lost history of each kind reaches.
func (f *follower) noteRestore(snapshots map[events.Kind]kube.Snapshot) {
	for kind, snapshot := range snapshots {
		if cursor := f.cursors[kind]; wentBack(cursor, snapshot.Cursor) && !wentBack(f.lost[kind], cursor) {
			f.lost[kind] = cursor
		}
	}
}

// verify puts the object as it is now in place of a change that may be from the
// lost history.
func (f *follower) verify(ctx context.Context, change kube.Change) (kube.Change, error) {
	last, restored := f.lost[change.Kind]
	if !restored || wentBack(change.Version, last) {
		return change, nil
	}
	now, exists, err := f.client.Fetch(ctx, change.Object.Ref)
	if change.Deleted = !exists; exists {
		if now.Version == change.Version && same(now.Object, change.Object) {
			delete(f.lost, change.Kind) // the watch is of the present
		}
		change.Item = now
	}
	return change, err
}
