package history

import (
	"cmp"
	"context"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/moment"
)

// Upcoming returns the next version of each of others' pools that may already
// have had it at a moment. That includes the pools that were first recorded
// later, and are not among [moment.Moment.Pools]. asked is as for [Unsure].
func Upcoming(ctx context.Context, m *moment.Moment, asked time.Time) (map[string]moment.Version, error) {
	stretches, err := m.Later()
	if err != nil {
		return nil, err
	}
	upcoming := map[string]moment.Version{}
	passed := map[string]bool{}
	for _, s := range stretches {
		if s.From > s.To {
			continue
		}
		names, err := s.Log.PoolNames()
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if passed[name] {
				continue
			}
			next, err := firstVersion(&s, name)
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return nil, err
			}
			passed[name] = next.Seq != 0
			if next.Type != events.PoolRecorded || !cmp.Or(asked, m.Time).After(next.Live.Unchanged) {
				continue
			}
			if upcoming[name], err = moment.ReadVersion(s.Log, name, next.Seq); err != nil {
				return nil, err
			}
		}
	}
	return upcoming, nil
}

// firstVersion returns the zero Event if a stretch tells no version of the pool.
func firstVersion(s *moment.Stretch, pool string) (events.Event, error) {
	for record, err := range s.Log.Versions(pool, s.From, s.To) {
		if err != nil || s.Tells(record.Seq) {
			return record.Event, err
		}
	}
	return events.Event{}, nil
}
