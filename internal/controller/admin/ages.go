package admin

import (
	"slices"
	"sync"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
)

// ages tells how old recent events are, whatever the wall clock has done since.
// The zero value is ready, and safe for concurrent use.
type ages struct {
	mu     sync.Mutex
	stamps []stamp
}

// stamp is an event's time in the log, and on the monotonic clock.
type stamp struct{ logged, seen time.Time }

// note takes the time of an event that has just been logged, and keeps it that long.
func (a *ages) note(logged time.Time, keep time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for len(a.stamps) > 0 && time.Since(a.stamps[0].seen) > keep {
		a.stamps = a.stamps[1:]
	}
	a.stamps = append(a.stamps, stamp{logged, time.Now()})
}

// under reports whether the event of that time is known to be younger than limit.
func (a *ages) under(logged time.Time, limit time.Duration) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	i := slices.IndexFunc(a.stamps, func(s stamp) bool { return s.logged.Equal(logged) })
	return i >= 0 && time.Since(a.stamps[i].seen) < limit
}

// noteAges times the events that leave a secret unused. What the first listing of
// the pools finds can have happened at any time before.
func (s *Service) noteAges(batch []events.Event, _ projector.Changes) {
	for i := range batch {
		e := &batch[i]
		dropsSecret := e.Live != nil && len(e.Live.Holdings.SecretsDropped) > 0
		if (dropsSecret || e.Type == events.SecretUploading) && s.config.Gate.State().Listed {
			s.ages.note(e.Time, s.config.SecretGrace)
		}
	}
}
