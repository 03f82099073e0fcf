package watch

import (
	"context"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/source/kube"
)

// readReplay returns what the server still remembers since the stored cursors,
// kind by kind. A replay only adds the steps between the log and the list that
// follows, so it may end anywhere, and its failure is none of ours.
func (f *follower) readReplay(ctx context.Context) []kube.Change {
	byKind, _ := gather(ctx, f.kinds(), func(ctx context.Context, kind events.Kind) ([]kube.Change, error) {
		return f.replayKind(ctx, f.apis.Resource(kind), f.cursors[kind]), nil
	})
	var changes []kube.Change
	for _, kind := range kinds {
		changes = append(changes, byKind[kind]...)
	}
	return changes
}

func (f *follower) replayKind(ctx context.Context, r kube.Resource, cursor string) []kube.Change {
	if r.APIVersion == "" || cursor == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, f.timing.replayLimit)
	defer cancel()
	w, err := f.client.Watch(ctx, r, cursor, f.timing.watchTerm)
	if err != nil {
		return nil
	}
	defer w.Close()
	quiet := time.AfterFunc(f.timing.replayQuiet, cancel)
	defer quiet.Stop()
	var changes []kube.Change
	for {
		change, err := w.Next()
		if err != nil {
			return changes
		}
		quiet.Reset(f.timing.replayQuiet)
		if change.Object != nil {
			changes = append(changes, change)
		}
	}
}

// applyReplay stages the events of a replay. So far the ledger knows only what
// was logged, so it first takes from the list whatever else a replayed Ingress
// may be judged by.
func (f *follower) applyReplay(changes []kube.Change, snapshots map[events.Kind]kube.Snapshot) {
	if len(changes) == 0 {
		return
	}
	replayed := map[events.Ref]bool{}
	for _, change := range changes {
		replayed[change.Object.Ref] = true
	}
	for kind, snapshot := range snapshots {
		for _, item := range snapshot.Items {
			if ref := item.Object.Ref; kind != events.KindIngress && !replayed[ref] && f.ledger.objects[ref] == nil {
				f.ledger.set(ref, item.Object, events.ViaList)
			}
		}
	}
	for _, change := range changes {
		ref := change.Object.Ref
		object := outcome(change)
		if f.ledger.overwrites(ref, object) {
			f.stage(f.cursors)
		}
		f.ledger.set(ref, object, events.ViaReplay)
		f.cursors[change.Kind] = change.Version
	}
	f.stage(f.cursors)
}
