package store

import (
	"iter"
	"slices"

	"github.com/edgesync/edgesync/events"
)

// Topics. None has a zero byte.
const (
	// hostTopic, followed by a host, has the live versions that name it in their
	// Reroutes. By itself it has those that set no such bound.
	hostTopic = "h"
	// rulingTopic has verdicts, taints and decisions. A decision that is about no
	// one pool is under the empty name.
	rulingTopic = "r"
)

func topicName(pool, topic string) string { return pool + "\x00" + topic }

// indexEntries yields an event's entries in poolBucket and topicBucket, each once.
func indexEntries(e *events.Event) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		if kind, indexed := indexEntry(e); indexed && !yield(entry{poolKey(e.Pool, e.Seq), []byte{byte(kind)}, poolBucket}) {
			return
		}
		under := func(topic string) bool {
			return yield(entry{poolKey(topicName(e.Pool, topic), e.Seq), []byte{0}, topicBucket})
		}
		switch {
		case e.Live != nil && e.Live.Reroutes == nil:
			under(hostTopic)
		case e.Live != nil:
			for i, host := range e.Live.Reroutes.Hosts {
				if !slices.Contains(e.Live.Reroutes.Hosts[:i], host) && !under(hostTopic+host) {
					return
				}
			}
		case e.Rollout != nil || e.Taint != nil || e.Decision != nil:
			under(rulingTopic)
		}
	}
}

// LastReroute returns the last kept live version of a pool, up to seq, whose
// [events.Reroutes] is nil or has one of the hosts. It returns 0 if there is none.
func (r *Reader) LastReroute(pool string, hosts []string, seq events.Seq) (last events.Seq, err error) {
	c, err := r.checkpoint()
	if err != nil {
		return 0, r.wrap(err)
	}
	for _, host := range append([]string{""}, hosts...) {
		for v, err := range r.index(topicBucket, topicName(pool, hostTopic+host), max(c.Seq, last)+1, seq, true) {
			if err != nil {
				return 0, r.wrap(err)
			}
			last = v.seq
			break
		}
	}
	return last, nil
}

// Story yields what [Reader.Versions] does and, in their places, the pool's
// verdicts, taints and decisions, and the decisions that are about no one pool.
func (r *Reader) Story(pool string, from, to events.Seq) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		if err := r.walkStory(pool, from, to, func(record Record) bool { return yield(record, nil) }); err != nil {
			yield(Record{}, r.wrap(err))
		}
	}
}

func (r *Reader) walkStory(pool string, from, to events.Seq, visit func(Record) bool) error {
	const batch = 32
	c, err := r.checkpoint()
	if err != nil {
		return err
	}
	lists := []struct{ bucket, name string }{
		{poolBucket, pool}, {topicBucket, topicName(pool, rulingTopic)}, {topicBucket, topicName("", rulingTopic)},
	}
	for from = max(from, c.Seq+1); ; {
		// The next few of all are among the next few of each.
		var seqs []events.Seq
		for _, list := range lists {
			enough := len(seqs) + batch
			for v, err := range r.index(list.bucket, list.name, from, to, false) {
				if err != nil {
					return err
				}
				if seqs = append(seqs, v.seq); len(seqs) == enough {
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
