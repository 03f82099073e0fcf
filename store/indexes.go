package store

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"iter"
	"math"
	"slices"

	"github.com/edgesync/edgesync/events"
)

// anyHost stands for all hosts, in a version that has no Reroutes.
const anyHost = ""

// appendHostMark appends a host's mark, its CRC-32, to a value of poolBucket.
// The index has no key for each host, since an append would then rewrite a page
// for each.
func appendHostMark(to []byte, host string) []byte {
	return binary.BigEndian.AppendUint32(to, crc32.ChecksumIEEE([]byte(host)))
}

// versionKindOf says which version of a pool an event carries, if any.
func versionKindOf(e *events.Event) (kind versionKind, isVersion bool) {
	if e.Live != nil {
		kind |= liveVersion
	}
	switch doc := e.Document(); {
	case doc == nil:
		kind |= noDocument
	case doc.Base == 0:
		kind |= wholeVersion
	}
	return kind, e.Live != nil || e.Intent != nil
}

// indexEntryOf returns an event's entry in poolBucket or rulingBucket.
func indexEntryOf(e *events.Event) (_ entry, indexed bool) {
	if e.Attribution != nil {
		return entry{attributionKey(e.Attribution.Seq, e.Seq), []byte{0}, rulingBucket}, true
	}
	kind, isVersion := versionKindOf(e)
	if !isVersion {
		if e.Rollout == nil && e.Taint == nil && e.Decision == nil {
			return entry{}, false
		}
		return entry{poolKey(e.Pool, e.Seq), []byte{0}, rulingBucket}, true
	}
	value := append(make([]byte, 0, 8), byte(kind))
	switch {
	case e.Live == nil:
	case e.Live.Reroutes == nil:
		value = appendHostMark(value, anyHost)
	default:
		for _, host := range e.Live.Reroutes.Hosts {
			value = appendHostMark(value, host)
		}
	}
	return entry{poolKey(e.Pool, e.Seq), value, poolBucket}, true
}

// hasMark reports whether a value of poolBucket has one of the marks.
func hasMark(value []byte, marks [][]byte) bool {
	for at := 1; at+crc32.Size <= len(value); at += crc32.Size {
		for _, mark := range marks {
			if bytes.Equal(value[at:at+crc32.Size], mark) {
				return true
			}
		}
	}
	return false
}

// rerouteBatch is how many index entries one query looks through.
const rerouteBatch = 4 * batchEntries

// LastReroute returns the last live version of a pool, up to seq, that may have
// changed the routing of one of the hosts: its [events.Reroutes] is nil or
// names the host. It returns 0 if no version after the checkpoint did.
//
// The index stores checksums of hosts, so in rare cases the result is a later
// version that names none of them. No matching version is ever skipped.
func (r *Reader) LastReroute(pool string, hosts []string, seq events.Seq) (events.Seq, error) {
	c, err := r.checkpoint()
	if err != nil {
		return 0, r.wrap(err)
	}
	q := query{Bucket: poolBucket, Prefix: append([]byte(pool), 0), Reverse: true, Limit: rerouteBatch}
	for _, host := range append([]string{anyHost}, hosts...) {
		q.Marks = append(q.Marks, appendHostMark(nil, host))
	}
	for seq > c.Seq {
		q.From = poolKey(pool, seq)
		entries, err := r.query(q)
		if err != nil || len(entries) == 0 {
			return 0, r.wrap(err)
		}
		at := keySeq(entries[0].Key)
		if at == 0 || at > seq {
			return 0, r.wrap(damaged("the index %s is unreadable at %q", poolBucket, pool))
		}
		if at > c.Seq && hasMark(entries[0].Value, q.Marks) {
			return at, nil
		}
		seq = at - 1
	}
	return 0, nil
}

// Timeline yields what [Reader.Versions] does, merged in order with the pool's
// rollout checks, taints and decisions, and with the decisions that name no
// pool.
func (r *Reader) Timeline(pool string, from, to events.Seq) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		if err := r.walkTimeline(pool, from, to, func(record Record) bool { return yield(record, nil) }); err != nil {
			yield(Record{}, r.wrap(err))
		}
	}
}

func (r *Reader) walkTimeline(pool string, from, to events.Seq, visit func(Record) bool) error {
	const batch = 32
	c, err := r.checkpoint()
	if err != nil {
		return err
	}
	lists := []struct{ bucket, name string }{{poolBucket, pool}, {rulingBucket, pool}, {rulingBucket, ""}}
	for from = max(from, c.Seq+1); ; {
		// Merge the lists: the next batch is among the next batch of each.
		var seqs []events.Seq
		for _, list := range lists {
			enough := len(seqs) + batch
			for v, err := range r.index(list.bucket, list.name, from, to, false) {
				if err != nil {
					return err
				}
				seqs = append(seqs, v.seq)
				if len(seqs) == enough {
					break
				}
			}
		}
		slices.Sort(seqs)
		seqs = slices.Compact(seqs)
		records, err := r.fetch(seqs[:min(len(seqs), batch)]...)
		if err != nil || len(records) == 0 || !visitAll(records, visit) {
			return err
		}
		from = records[len(records)-1].Seq + 1
	}
}

type indexedVersion struct {
	seq  events.Seq
	kind versionKind
}

// index yields the entries that an index has under a name, from one sequence,
// which is not 0, to another.
func (r *Reader) index(bucket, name string, from, to events.Seq, back bool) iter.Seq2[indexedVersion, error] {
	return func(yield func(indexedVersion, error) bool) {
		for limit := 32; from <= to; limit = min(8*limit, batchEntries) {
			q := query{Bucket: bucket, Prefix: append([]byte(name), 0), From: poolKey(name, from), Reverse: back, Limit: limit}
			if back {
				q.From = poolKey(name, to)
			}
			entries, err := r.query(q)
			if err != nil {
				yield(indexedVersion{}, err)
				return
			}
			for _, e := range entries {
				seq := keySeq(e.Key)
				if len(e.Value) == 0 || seq == 0 || seq == math.MaxUint64 {
					yield(indexedVersion{}, damaged("the index %s is unreadable at %q", bucket, name))
					return
				}
				if seq < from || seq > to || !yield(indexedVersion{seq, versionKind(e.Value[0])}, nil) {
					return
				}
				if back {
					to = seq - 1
				} else {
					from = seq + 1
				}
			}
			if len(entries) == 0 {
				return
			}
		}
	}
}
