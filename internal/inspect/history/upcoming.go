package history

import (
	"cmp"
	"context"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/journal"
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

// OtherPlans returns what a leader may have written since a standby's last version
// of a pool, besides the plan of the moment: the plans that were superseded just
// before, and the one that ends the moves. asked is as for [Unsure].
func OtherPlans(ctx context.Context, m *moment.Moment, pool string, asked time.Time) ([]*edgelbclient.Pool, error) {
	log := m.Log()
	version, errVersion := m.Version(pool)
	first, errFirst := log.First()
	start, _, errStart := log.SeqAt(cmp.Or(asked, m.Time).Add(-writeLag))
	if err := cmp.Or(errVersion, errFirst, errStart); err != nil {
		return nil, err
	}
	w := window{log: log, pool: pool}
	candidates := w.drained(m.State())
	if start = max(start, version.Seq, first.Seq-1); start < m.Seq {
		state, _, err := journal.State(log, start)
		if err != nil {
			return nil, err
		}
		recent, _, err := w.readUpTo(ctx, state, m.Seq)
		if err != nil {
			return nil, err
		}
		candidates = append(candidates, recent[:len(recent)-1]...)
	}
	var plans []*edgelbclient.Pool
	for _, c := range candidates {
		plans = append(plans, c.document(version.Pool))
	}
	return plans, nil
}
