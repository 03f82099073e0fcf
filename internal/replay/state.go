// Package replay folds a stored log: to any sequence by way of snapshots, or
// from its start to check what is stored.
package replay

import (
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/projector"
	"github.com/edgesync/edgesync/store"
)

// State returns the fold of the log up to an event, which must exist, and that
// event's time. The sequence just before the first kept one works too; an
// earlier one gives [store.ErrCompacted].
func State(log *store.Reader, seq events.Seq) (state *projector.State, at time.Time, err error) {
	state = projector.New()
	for record, err := range log.Records(1, seq) {
		if err != nil {
			return nil, time.Time{}, err
		}
		state.Apply(&record.Event)
		at = record.Time
	}
	return state, at, nil
}
