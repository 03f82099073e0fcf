package journal

import (
	"context"
	"errors"
	"time"

	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/store"
)

// retainEvery is how often the log's age is looked at. The first look waits as
// long, which gives a clock that is wrong at boot the time to be set.
const retainEvery = 10 * time.Minute

// Retain compacts the log until ctx ends, such that each moment of the last
// period can still be asked for. A compaction copies all that stays, so one is
// due only when the log reaches back a quarter further than that.
func (j *Journal) Retain(ctx context.Context, period time.Duration, log zerolog.Logger) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(retainEvery):
		}
		switch done, err := j.retain(ctx, period); {
		case ctx.Err() != nil:
		case errors.Is(err, store.ErrDamaged):
			// Routing does not depend on old records, so it goes on.
			log.Error().Err(err).Msg("cannot compact the log; run edgesync verify")
		case err != nil:
			log.Warn().Err(err).Msg("cannot compact the log")
		case done.Removed > 0:
			log.Info().Int64("removed", done.Removed).Uint64("first", uint64(done.First)).
				Int64("bytesBefore", done.SizeBefore).Int64("bytesAfter", done.SizeAfter).Msg("log compacted")
		}
	}
}

func (j *Journal) retain(ctx context.Context, period time.Duration) (none store.Compaction, err error) {
	first, err := j.First()
	if err != nil {
		return none, err
	}
	oldest := time.Now().Add(-period)
	if first.Time.After(oldest) { // later records may bear older times
		return none, nil
	}
	if overdue, err := j.inForce(oldest.Add(-period / 4)); err != nil || overdue <= first.Seq {
		return none, err
	}
	before, err := j.inForce(oldest)
	if err != nil {
		return none, err
	}
	archived, err := j.ArchiveMark()
	if err != nil {
		return none, err
	}
	cut, err := Cut(ctx, j.Reader, archived.Keep(before))
	if err != nil {
		return none, err
	}
	return j.Compact(ctx, cut)
}

// inForce returns the last event by a time. Where the clock stepped back, it
// goes by the first pass, which keeps the most.
func (j *Journal) inForce(t time.Time) (events.Seq, error) {
	seq, earlier, err := j.SeqAt(t)
	if len(earlier) > 0 {
		seq = earlier[0]
	}
	return seq, err
}
