// Package history tells what happened: the revisions of a pool with their causes,
// and the events of the log, selected and described.
package history

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/store"
)

// Query selects part of a pool's history. A zero field sets no bound.
type Query struct {
	Pool string
	// Until is the last sequence, and Limit the number of revisions before it.
	Until events.Seq
	Limit int
	// Causes is how many of each revision's are looked up.
	Causes int
	// Reach is how many events before and after each revision are searched for
	// its decisions, verdicts and taints. Those may come after Until.
	Reach events.Seq
}

// Revisions returns a pool's kept revisions, oldest first. A pool that has been
// deleted still has them.
func Revisions(ctx context.Context, log *store.Reader, q Query) ([]Revision, error) {
	revisions, err := readRevisions(ctx, log, q)
	if err != nil {
		return nil, err
	}
	return revisions, explain(ctx, log, q, revisions)
}

// explain gives some of a log's revisions their authors, states and causes. That
// costs far more than reading them.
func explain(ctx context.Context, log *store.Reader, q Query, revisions []Revision) error {
	if err := findAuthors(ctx, log, q.Pool, revisions); err != nil {
		return err
	}
	if err := annotate(ctx, log, q, revisions); err != nil {
		return err
	}
	dater := moment.NewDater(log)
	for i := range revisions {
		r := &revisions[i]
		causes := r.Author.Causes
		if q.Causes > 0 && len(causes) > q.Causes {
			causes, r.MoreCauses = causes[:q.Causes], len(causes)-q.Causes
		}
		for _, c := range slices.SortedStableFunc(slices.Values(causes), func(a, b events.Cause) int { return cmp.Compare(a.Seq, b.Seq) }) {
			cause, err := DescribeCause(log, dater, c)
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
			r.Causes = append(r.Causes, cause)
		}
	}
	return nil
}

// RevisionAt returns the revision that ends at seq, without looking up its causes.
func RevisionAt(ctx context.Context, log *store.Reader, pool string, seq events.Seq) (Revision, error) {
	revisions, err := readRevisions(ctx, log, Query{Pool: pool, Until: seq, Limit: 1})
	if err != nil || len(revisions) == 0 {
		return Revision{}, err
	}
	err = findAuthors(ctx, log, pool, revisions)
	return revisions[0], err
}

func readRevisions(ctx context.Context, log *store.Reader, q Query) ([]Revision, error) {
	// Describing the oldest revision takes the two versions before it.
	const lookBack = 2
	var versions []events.Event
	var ended int
	for record, err := range log.VersionsBackward(q.Pool, 1, cmp.Or(q.Until, math.MaxUint64)) {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		if doc := record.Document(); doc != nil {
			doc.Pieces = nil // years of them would not fit in memory
		}
		versions = append(versions, record.Event)
		if record.Live != nil {
			ended++
			if q.Limit > 0 && ended == q.Limit+lookBack {
				break
			}
		}
	}
	slices.Reverse(versions)

	var b builder
	if q.Limit == 0 || ended < q.Limit+lookBack {
		if err := b.resume(log, q.Pool); err != nil {
			return nil, err
		}
	}
	for i := range versions {
		b.add(&versions[i])
	}
	revisions := b.revisions
	if q.Limit > 0 {
		revisions = revisions[max(0, len(revisions)-q.Limit):]
	}
	return revisions, nil
}

func findAuthors(ctx context.Context, log *store.Reader, pool string, revisions []Revision) error {
	as := authors{log: log}
	for i := range revisions {
		if r := &revisions[i]; r.Outcome == Observed {
			if err := as.complete(ctx, pool, r); err != nil {
				return err
			}
		}
	}
	return nil
}

// complete gives an observed revision its author, and what follows from that.
func (as *authors) complete(ctx context.Context, pool string, r *Revision) (err error) {
	if r.Recorded || r.Joined {
		r.Author.SomeoneElse = r.Action != ""
		return nil
	}
	if r.Author, err = as.of(ctx, pool, r.Seq); err != nil {
		return err
	}
	a := &r.Author
	if r.Action == "" && a.OnlyEdgesync() {
		r.Action = events.Create
	}
	if r.Action == "" {
		a.SomeoneElse = false // the rest was there before
	}
	if a.OnlyEdgesync() {
		r.Undoes = r.reverts
		if !a.Due.IsZero() {
			r.When.Earliest = later(r.When.Earliest, a.Due.Add(-replicaLag))
		}
		return nil
	}
	if r.Action != "" {
		r.AfterRestore, err = moment.RestoredBetween(as.log, r.follows, r.Seq)
	}
	if r.AfterRestore {
		a.SomeoneElse, a.Unsure = false, true
	}
	return err
}

// Unsure returns the pool's later versions that may already have been live at a
// moment, oldest first. asked is as for [moment.Moment.Blind].
func Unsure(ctx context.Context, m *moment.Moment, pool string, asked time.Time) ([]Revision, error) {
	stretches, err := m.Later()
	if err != nil {
		return nil, err
	}
	asked = cmp.Or(asked, m.Time)
	found, write, err := mayHaveBeenLive(ctx, stretches, pool, asked)
	if err != nil || m.Replica == "" {
		return found, err
	}

	// Joined logs tell each version once, which may be in an earlier stretch or in
	// a part that is compacted. So the moment's own log counts too, unless a later
	// write found the pool unchanged.
	if write != nil {
		read, errRead := moment.ReadVersion(write.Replica.Log, pool, write.Seq)
		current, errCurrent := m.Version(pool)
		if err := cmp.Or(errRead, errCurrent); err != nil || read.Revision == current.Revision {
			return found, err
		}
	}
	alone := moment.Stretch{Replica: moment.Replica{Name: m.Replica, Log: m.Log()}, From: m.Seq + 1, To: math.MaxUint64}
	own, _, err := mayHaveBeenLive(ctx, []moment.Stretch{alone}, pool, asked)
	own = slices.DeleteFunc(own, func(next Revision) bool {
		return slices.ContainsFunc(found, func(told Revision) bool { return told.ID == next.ID })
	})
	found = append(found, own...)
	slices.SortStableFunc(found, func(a, b Revision) int { return a.Time.Compare(b.Time) })
	return found, err
}

// mayHaveBeenLive returns the versions in some stretches that may have been live at
// an instant, and the intent of the first write after that, if the search ends there.
func mayHaveBeenLive(ctx context.Context, stretches []moment.Stretch, pool string, asked time.Time) (found []Revision, write *moment.Point, err error) {
	for _, s := range stretches {
		for record, err := range s.Log.Versions(pool, s.From, s.To) {
			switch {
			case err != nil:
				return nil, nil, err
			case !s.Tells(record.Seq):
				continue
			case record.Intent != nil && record.Time.Before(asked):
				continue // another replica's write was under way
			case record.Intent != nil:
				// A write follows a read, so all later versions came after it.
				return found, &moment.Point{Replica: s.Replica, Seq: record.Seq}, nil
			}
			next, err := RevisionAt(ctx, s.Log, pool, record.Seq)
			switch {
			case err != nil:
				return nil, nil, err
			case !next.Live(), next.Joined:
			case asked.After(cmp.Or(next.sent, next.When.Earliest)): // a write is live before it is acknowledged
				next.Replica = s.Name
				found = append(found, next)
			default:
				return found, nil, nil
			}
		}
	}
	return found, nil, nil
}
