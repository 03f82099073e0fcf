package journal

import (
	"errors"
	"fmt"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/store"
)

// Versions gives the live versions of pools.
type Versions interface {
	Live(pool string, seq events.Seq) (store.PoolVersion, error)
}

// RecallLost gives a desired pool that has vanished its last document, unless that
// has been compacted away.
func RecallLost(log Versions, desired *model.Pool) error {
	if desired.Lost == 0 {
		return nil
	}
	version, err := log.Live(desired.Name, desired.Lost)
	if err != nil && !errors.Is(err, store.ErrCompacted) {
		return fmt.Errorf("read the last version of pool %q: %w", desired.Name, err)
	}
	desired.LostDocument = version.Text
	return nil
}
