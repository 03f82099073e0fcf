package journal

import (
	"context"
	"errors"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/store"
)

// Cut prepares the removal of the records before a sequence. It folds those
// records, rather than trust a snapshot, so that nothing becomes a checkpoint
// without its chain having been checked. The Cut is zero if there are none.
func Cut(ctx context.Context, log *store.Reader, before events.Seq) (cut store.Cut, err error) {
	// This fold would drop, for good, the facts that only a later release knows.
	stored, err := log.Desired()
	if err != nil {
		return cut, err
	}
	if stored.Projector > projector.Version {
		return cut, errors.New("a later release of edgesync has written to the store; compact it with that release")
	}
	err = steadily(log, func() error {
		cut = store.Cut{}
		state, err := Origin(log)
		if err != nil || before <= state.Seq()+1 {
			return err
		}
		err = advance(ctx, log, state, before-1, func(r *store.Record) {
			cut.Last = store.Head{Seq: r.Seq, Time: r.Time, Hash: r.Hash}
		})
		if err != nil {
			return err
		}
		// The daemon reads these to get a pool out of a refused revision.
		for _, name := range state.Pools() {
			sync := state.Sync(name)
			for _, seq := range []events.Seq{sync.Good, sync.Rollout.Version, sync.Rollout.StuckAt} {
				if seq != 0 {
					cut.Versions = append(cut.Versions, seq)
				}
			}
		}
		// These tell who made a route that has not changed since.
		for _, owner := range state.AllOwners() {
			if seq := state.Cause(owner); seq != 0 && state.Owns(owner) {
				cut.Records = append(cut.Records, seq)
			}
		}
		cut.Logged = true
		cut.Fold, err = state.Snapshot().Encode()
		return err
	})
	return cut, err
}
