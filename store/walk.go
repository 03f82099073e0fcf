package store

import (
	"errors"
	"iter"
	"runtime"
	"slices"
	"sync"

	"github.com/edgesync/edgesync/events"
)

// firstBatch is small, so that a caller who stops early has not paid for much.
const firstBatch = 128

// Records yields the records from one sequence to another, both included,
// which must exist. It checks each against the hash of the one before, and
// ends after the first error.
func (r *Reader) Records(from, to events.Seq) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		err := r.walk(max(from, 1), to, func(records []Record) error {
			for i := range records {
				if !yield(records[i], nil) {
					return errStopped
				}
			}
			return nil
		})
		if err != nil && !errors.Is(err, errStopped) {
			yield(Record{}, r.wrap(err))
		}
	}
}

var errStopped = errors.New("the caller has stopped iterating")

// walk visits records in batches, and reads the next while one is visited.
// Every record before the first bad one is visited.
func (r *Reader) walk(next, to events.Seq, visit func([]Record) error) error {
	if next > to {
		return nil
	}
	last, err := r.hashAt(next - 1)
	if err != nil {
		return err
	}
	limit := firstBatch
	var ahead []Record
	read := func() {
		ahead, err = r.readBatch(next, int(min(events.Seq(limit), to-next+1)), last)
		if len(ahead) > 0 {
			next += events.Seq(len(ahead))
			last = ahead[len(ahead)-1].Hash
			limit = min(2*limit, batchEntries)
		}
	}
	var reading sync.WaitGroup
	defer reading.Wait()
	for read(); len(ahead) > 0; reading.Wait() {
		records := ahead
		ahead = nil
		if err == nil && next <= to {
			reading.Go(read)
		}
		if err := visit(records); err != nil {
			return err
		}
	}
	return err
}

// readBatch returns up to limit records, and with an error those before it.
func (r *Reader) readBatch(from events.Seq, limit int, last Hash) ([]Record, error) {
	entries, err := r.query(query{Bucket: logBucket, From: seqKey(from), Limit: limit})
	if damage := new(DamageError); errors.As(err, &damage) {
		if limit > 1 { // bisect to the first record that cannot be read
			return r.readBatch(from, limit/2, last)
		}
		return nil, badRecord(from, "cannot be read: %s", damage.Reason)
	} else if err != nil {
		return nil, err
	}

	// Each record holds its own hash, so the parts can be checked in parallel.
	records := make([]Record, len(entries))
	faults := make([]error, len(entries))
	inParts(len(entries), func(start, end int) {
		before := last
		if start > 0 {
			copy(before[:], entries[start-1].Value)
		}
		for i := start; i < end; i++ {
			records[i], faults[i] = checkRecord(entries[i], from+events.Seq(i), before)
			before = records[i].Hash
		}
	})

	switch bad := slices.IndexFunc(faults, func(err error) bool { return err != nil }); {
	case len(entries) == 0:
		return nil, r.missing(from)
	case bad < 0:
		return records, nil
	case errors.Is(faults[bad], errOtherKey):
		return records[:bad], r.missing(from + events.Seq(bad))
	default:
		return records[:bad], faults[bad]
	}
}

// inParts divides n records among the cores, if there are enough of them to be
// worth it, and waits for all the work.
func inParts(n int, work func(start, end int)) {
	const least = 32
	part := max(least, n/runtime.GOMAXPROCS(0)+1)
	var others sync.WaitGroup
	defer others.Wait()
	for start := part; start < n; start += part {
		others.Go(func() { work(start, min(start+part, n)) })
	}
	work(0, min(part, n))
}
