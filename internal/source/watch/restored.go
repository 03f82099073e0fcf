package watch

import (
	"context"
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/source/kube"
)

// An API server that runs on while etcd is restored lists from etcd, but serves
// watches from a cache that still has the history which was lost. A watch from
// the list's version replays that: deletions of objects that exist, among others.

// noteRestore reports whether the lists are older than the cursors or the replay
// that came before them. Nothing tells how far the lost history reaches, or in
// which kinds, so every watch is suspect until it brings a current version.
func (s *session) noteRestore(replay []kube.Change, snapshots map[events.Kind]kube.Snapshot) bool {
	restored := slices.ContainsFunc(replay, func(c kube.Change) bool { return wentBack(c.Version, snapshots[c.Kind].Cursor) })
	for kind, snapshot := range snapshots {
		restored = restored || wentBack(s.cursors[kind], snapshot.Cursor)
	}
	for kind := range snapshots {
		s.suspect[kind] = s.suspect[kind] || restored
	}
	return restored
}

// verify puts the object as it is now in place of a change that may be from the
// lost history.
func (s *session) verify(ctx context.Context, change kube.Change) (kube.Change, error) {
	if !s.suspect[change.Kind] {
		return change, nil
	}
	now, exists, err := s.client.Fetch(ctx, change.Object.Ref)
	change.Deleted = !exists
	if exists {
		if now.Version == change.Version && same(now.Object, change.Object) {
			delete(s.suspect, change.Kind) // the watch is past the lost history
		}
		change.Item = now
	}
	return change, err
}
