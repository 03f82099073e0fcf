package store

import (
	"iter"
	"math"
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
// Edge-LB. Before [Reader.First] it gives [ErrCompacted], unless compaction
// has kept that version.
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

// chain returns the records that make up a pool's last version of a kind, up
// to seq. Each difference is from the pool's last document, so the index gives
// them all without one being read.
func (r *Reader) chain(pool string, seq events.Seq, wanted versionKind) (seqs []events.Seq, err error) {
	for v, err := range r.index(poolBucket, pool, 1, seq, true) {
		if err != nil {
			return nil, err
		}
		if len(seqs) == 0 && v.kind&wanted != wanted {
			continue // newer than the wanted version
		}
		if len(seqs) > 0 && v.kind&noDocument != 0 {
			continue // no difference builds on it
		}
		seqs = append(seqs, v.seq)
		if v.kind&(wholeVersion|noDocument) != 0 {
			break
		}
	}
	slices.Reverse(seqs)
	return seqs, nil
}

func (r *Reader) version(pool string, seq events.Seq, wanted versionKind) (PoolVersion, error) {
	seqs, err := r.chain(pool, seq, wanted)
	if err != nil {
		return PoolVersion{}, err
	}
	// Read the checkpoint after the index, to notice a compaction that has
	// removed entries from it.
	if c, err := r.checkpoint(); err != nil {
		return PoolVersion{}, err
	} else if seq < c.Seq {
		// A version that was removed may lie between the one found and seq.
		last, err := r.chain(pool, c.Seq, wanted)
		if err != nil {
			return PoolVersion{}, err
		}
		if len(seqs) == 0 {
			return PoolVersion{}, c.removed(seq)
		}
		certain := seqs[len(seqs)-1] == seq || slices.Equal(seqs, last)
		if !certain {
			return PoolVersion{}, c.removed(seq)
		}
	}
	records, err := r.fetch(seqs...)
	if err != nil || len(records) == 0 {
		return PoolVersion{}, err
	}

	v := PoolVersion{Event: records[len(records)-1].Event}
	var chain []*events.Document
	for i := range records {
		if doc := records[i].Document(); doc != nil {
			chain = append(chain, doc)
			if doc.Base != 0 {
				v.Differences++
				v.DifferenceSize += doc.Size()
			}
		}
	}
	if v.Text, err = events.Expand(chain...); err != nil {
		return PoolVersion{}, badRecord(v.Event.Seq, "has a broken version of pool %q: %v", pool, err)
	}
	return v, nil
}

// Versions yields the kept records that carry or end a pool's document, which
// are its intents, outcomes and observations, from one sequence to another.
// Both are included, and neither has to exist. It ends after the first error.
func (r *Reader) Versions(pool string, from, to events.Seq) iter.Seq2[Record, error] {
	return r.versions(pool, from, to, false)
}

// VersionsBackward yields what [Reader.Versions] does, newest first.
func (r *Reader) VersionsBackward(pool string, from, to events.Seq) iter.Seq2[Record, error] {
	return r.versions(pool, from, to, true)
}

func (r *Reader) versions(pool string, from, to events.Seq, back bool) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		if err := r.walkVersions(pool, from, to, back, func(record Record) bool { return yield(record, nil) }); err != nil {
			yield(Record{}, r.wrap(err))
		}
	}
}

func (r *Reader) walkVersions(pool string, from, to events.Seq, back bool, visit func(Record) bool) error {
	c, err := r.checkpoint()
	if err != nil {
		return err
	}
	var seqs []events.Seq
	flush := func() (more bool, err error) {
		records, err := r.fetch(seqs...)
		seqs = seqs[:0]
		if err != nil {
			return false, err
		}
		return visitAll(records, visit), nil
	}
	for v, err := range r.index(poolBucket, pool, max(from, c.Seq+1), to, back) {
		if err != nil {
			return err
		}
		// A whole document may be large, so a batch has few of them.
		seqs = append(seqs, v.seq)
		batch := 64
		if v.kind&wholeVersion != 0 {
			batch = 8
		}
		if len(seqs) >= batch {
			if more, err := flush(); !more {
				return err
			}
		}
	}
	_, err = flush()
	return err
}

// visitAll calls visit for each record, and reports whether it always returned
// true. It stops at the first false.
func visitAll(records []Record, visit func(Record) bool) bool {
	for _, record := range records {
		if !visit(record) {
			return false
		}
	}
	return true
}

// PoolNames returns the pools of which the log keeps a version, in order.
func (r *Reader) PoolNames() ([]string, error) {
	names, err := r.poolNames()
	return names, r.wrap(err)
}

func (r *Reader) poolNames() (names []string, err error) {
	for from := []byte(nil); ; {
		entries, err := r.query(query{Bucket: poolBucket, From: from, Limit: 1})
		if err != nil || len(entries) == 0 {
			return names, err
		}
		pool, ok := keyPool(entries[0].Key)
		next := append(poolKey(pool, math.MaxUint64), 0)
		if !ok || slices.Compare(next, from) <= 0 {
			return nil, damaged("the index of pools is unreadable")
		}
		names = append(names, pool)
		from = next
	}
}
