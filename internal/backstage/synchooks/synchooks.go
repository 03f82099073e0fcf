// Package synchooks holds what a Syncer tells the daemon alone. It is not public
// API, and may change in any release.
package synchooks

import (
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
)

// Hooks are called by a Syncer whose Planner embeds them.
type Hooks struct {
	// OnBackOff, if set, is told the pause before a pool is tried again, and 0
	// once it no longer is.
	OnBackOff func(pool string, pause time.Duration)
	// OnList, if set, is shown each listing of all pools, which it must not modify.
	OnList func([]*edgelbclient.Pool)
	// OnLive, if set, is given the redacted text of each live version once the log
	// has it. The text is empty for an absent pool.
	OnLive func(pool string, seq events.Seq, text string)
	// OnSurvey, if set, is called once every pool has been read into the log for
	// the first time, and again after each Resurvey.
	OnSurvey func()
}

func (h Hooks) hooks() Hooks { return h }

// Of returns the Hooks that a planner embeds, or none.
func Of(planner any) Hooks {
	if p, ok := planner.(interface{ hooks() Hooks }); ok {
		return p.hooks()
	}
	return Hooks{}
}
