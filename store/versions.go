package store

import (
	"iter"
	"slices"

	"github.com/edgesync/edgesync/events"
)

// PoolVersion is a pool's document as one event recorded it.
type PoolVersion struct {
	// Event is the zero Event if the log has no such version.
	Event events.Event
	// Text is the whole document, or empty if the pool is absent.
	Text string
	// Differences is how many had to be applied to get Text, and
	// DifferenceSize is their total size.
	Differences, DifferenceSize int
}

// Live returns the last version of a pool, up to seq, that was read from
// Edge-LB.
func (r *Reader) Live(pool string, seq events.Seq) (PoolVersion, error) {
	v, err := r.version(pool, seq, liveVersion)
	return v, r.wrap(err)
}

// Latest is like [Reader.Live], but also counts versions that were only
// intended.
func (r *Reader) Latest(pool string, seq events.Seq) (PoolVersion, error) {
	v, err := r.version(pool, seq, 0)
	return v, r.wrap(err)
}

func (r *Reader) version(pool string, seq events.Seq, wanted versionKind) (PoolVersion, error) {
	// Each difference is from the pool's last document, so the index gives the
	// whole chain without a record being read.
	var seqs []events.Seq
	for v, err := range r.versionsBack(pool, seq) {
		if err != nil {
			return PoolVersion{}, err
		}
		first := len(seqs) == 0
		if first && v.kind&wanted != wanted || !first && v.kind&noDocument != 0 {
			continue
		}
		if seqs = append(seqs, v.seq); v.kind&(wholeVersion|noDocument) != 0 {
			break
		}
	}
	slices.Reverse(seqs)
	records, err := r.fetch(seqs...)
	if err != nil || len(records) == 0 {
		return PoolVersion{}, err
	}

	v := PoolVersion{Event: records[len(records)-1].Event}
	var chain []*events.Document
	for i := range records {
		if doc := records[i].Document(); doc != nil {
			if chain = append(chain, doc); doc.Base != 0 {
				v.Differences++
				v.DifferenceSize += doc.Size()
			}
		}
	}
	if v.Text, err = events.Expand(chain...); err != nil {
		return PoolVersion{}, damaged("pool %q at record %d: %v", pool, v.Event.Seq, err)
	}
	return v, nil
}

type indexedVersion struct {
	seq  events.Seq
	kind versionKind
}

// versionsBack yields a pool's versions from seq back to the first.
func (r *Reader) versionsBack(pool string, seq events.Seq) iter.Seq2[indexedVersion, error] {
	return func(yield func(indexedVersion, error) bool) {
		for seq > 0 {
			entries, err := r.query(query{
				Bucket: poolBucket, Prefix: append([]byte(pool), 0), From: poolKey(pool, seq), Reverse: true, Limit: 512,
			})
			if err != nil {
				yield(indexedVersion{}, err)
			}
			if len(entries) == 0 {
				return
			}
			for _, e := range entries {
				if seq = keySeq(e.Key); len(e.Value) != 1 || seq == 0 {
					yield(indexedVersion{}, damaged("the index of pool %q is unreadable", pool))
					return
				}
				if !yield(indexedVersion{seq, versionKind(e.Value[0])}, nil) {
					return
				}
			}
			seq--
		}
	}
}
