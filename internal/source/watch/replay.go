package watch

import (
	"context"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/kinds"
	"github.com/edgesync/edgesync/internal/source/kube"
)

// readReplay returns what the server still remembers since the stored cursors,
// kind by kind. A replay only adds the steps between the log and the list that
// follows, so it may end anywhere, and its errors are ignored.
func (s *session) readReplay(ctx context.Context) []kube.Change {
	byKind, _ := gather(ctx, s.watchedKinds(), func(ctx context.Context, kind events.Kind) ([]kube.Change, error) {
		return s.replayKind(ctx, s.apis.Resource(kind), s.cursors[kind]), nil
	})
	var changes []kube.Change
	for _, kind := range kinds.All() {
		changes = append(changes, byKind[kind]...)
	}
	return changes
}

func (s *session) replayKind(ctx context.Context, r kube.Resource, cursor string) []kube.Change {
	if r.APIVersion == "" || cursor == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.timing.replayLimit)
	defer cancel()
	w, err := s.client.Watch(ctx, r, cursor, s.timing.watchTerm)
	if err != nil {
		return nil
	}
	defer w.Close()
	quiet := time.AfterFunc(s.timing.replayQuiet, cancel)
	defer quiet.Stop()
	var changes []kube.Change
	for {
		change, err := w.Next()
		if err != nil {
			return changes
		}
		quiet.Reset(s.timing.replayQuiet)
		if change.Object != nil {
			changes = append(changes, change)
		}
	}
}

// applyReplay stages the events of a replay. So far the cache knows only what
// was logged, so it first takes from the list the other objects that a replayed
// Ingress may depend on.
func (s *session) applyReplay(changes []kube.Change, snapshots map[events.Kind]kube.Snapshot) {
	if len(changes) == 0 {
		return
	}
	replayed := map[events.Ref]bool{}
	for _, change := range changes {
		replayed[change.Object.Ref] = true
	}
	for kind, snapshot := range snapshots {
		for _, item := range snapshot.Items {
			ref := item.Object.Ref
			known := replayed[ref] || s.cache.objects[ref] != nil
			if kind != events.KindIngress && !known {
				s.cache.set(ref, item.Object, events.ViaList)
			}
		}
	}
	for _, change := range changes {
		ref := change.Object.Ref
		object := versionAfter(change)
		if s.cache.overwrites(ref, object) {
			s.stage(s.cursors)
		}
		s.cache.follow(change, events.ViaReplay)
		s.cursors[change.Kind] = change.Version
	}
	s.stage(s.cursors)
}
