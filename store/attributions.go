package store

import (
	"math"
	"slices"

	"github.com/edgesync/edgesync/events"
)

// attributionPrefix starts the keys of attributions in rulingBucket. No pool's
// name starts so.
const attributionPrefix = "\x01"

// attributionKey sorts by the change, and puts its latest attribution first. Like
// every key of an index, it ends with the record's own sequence.
func attributionKey(change, record events.Seq) []byte {
	return slices.Concat([]byte(attributionPrefix), seqKey(change), seqKey(^record), seqKey(record))
}

// Attributions returns the latest attribution of each change from one sequence
// on, however much later it was logged. It reads up to limit entries of an index,
// and the result is complete for the changes up to end.
func (r *Reader) Attributions(from events.Seq, limit int) (found map[events.Seq]*events.Attribution, end events.Seq, err error) {
	latest, end, err := r.latestAttributions(from, limit)
	if err != nil {
		return nil, 0, r.wrap(err)
	}
	found = make(map[events.Seq]*events.Attribution, len(latest))
	var seqs []events.Seq
	for _, seq := range latest {
		seqs = append(seqs, seq)
	}
	records, err := r.fetch(seqs...)
	if err != nil {
		return nil, 0, r.wrap(err)
	}
	for _, record := range records {
		if record.Attribution == nil || latest[record.Attribution.Seq] != record.Seq {
			return nil, 0, r.wrap(badRecord(record.Seq, "is wrong in the index %s", rulingBucket))
		}
		found[record.Attribution.Seq] = record.Attribution
	}
	return found, end, nil
}

// latestAttributions maps changes to the sequences of their attributions.
func (r *Reader) latestAttributions(from events.Seq, limit int) (latest map[events.Seq]events.Seq, end events.Seq, err error) {
	limit = min(max(limit, 1), batchEntries)
	start := attributionKey(from, math.MaxUint64)
	entries, err := r.query(query{Bucket: rulingBucket, Prefix: []byte(attributionPrefix), From: start, Limit: limit})
	if err != nil {
		return nil, 0, err
	}
	latest = map[events.Seq]events.Seq{}
	for _, e := range entries {
		if len(e.Key) != len(start) {
			return nil, 0, damaged("the index %s is unreadable at an attribution", rulingBucket)
		}
		end = keySeq(e.Key[:len(attributionPrefix)+8])
		if latest[end] == 0 {
			latest[end] = keySeq(e.Key)
		}
	}
	if len(entries) < limit {
		end = math.MaxUint64
	}
	return latest, end, nil
}
