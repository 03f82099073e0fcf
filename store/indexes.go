package store

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"iter"
	"slices"

	"github.com/edgesync/edgesync/events"
)

// anyHost stands for all hosts, in a version that has no Reroutes.
const anyHost = ""

// appendHostMark appends what stands for a host in poolBucket. With a key for
// each host, a batch would rewrite a page for each.
func appendHostMark(to []byte, host string) []byte {
	return binary.BigEndian.AppendUint32(to, crc32.ChecksumIEEE([]byte(host)))
}

// indexEntryOf returns an event's entry in poolBucket or rulingBucket.
func indexEntryOf(e *events.Event) (_ entry, indexed bool) {
	kind, isVersion := indexEntry(e)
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

// rerouteReach is how many index entries one query looks through.
const rerouteReach = 4 * batchEntries

// LastReroute returns a kept live version of a pool, up to seq, after which none
// has reroutes for the hosts: each has [events.Reroutes] that names none of them.
// It returns 0 if that is so for all. Only by a rare chance is it so for the
// version itself.
func (r *Reader) LastReroute(pool string, hosts []string, seq events.Seq) (events.Seq, error) {
	c, err := r.checkpoint()
	if err != nil {
		return 0, r.wrap(err)
	}
	q := query{Bucket: poolBucket, Prefix: append([]byte(pool), 0), Reverse: true, Limit: rerouteReach}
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

// Timeline yields what [Reader.Versions] does and, in their places, the pool's
// verdicts, taints and decisions, and the decisions that are about no one pool.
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
		// The next few of all are among the next few of each.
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
		if err != nil || len(records) == 0 || slices.ContainsFunc(records, func(record Record) bool { return !visit(record) }) {
			return err
		}
		from = records[len(records)-1].Seq + 1
	}
}
