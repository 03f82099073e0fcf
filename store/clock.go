package store

import (
	"time"

	"github.com/edgesync/edgesync/events"
)

// SeqAt returns the last kept event whose time is not after t, or 0 if there
// is none.
//
// A clock that stepped back has passed t more than once. The time is then
// ambiguous: seq is for the last pass, and earlier has the others, in order.
func (r *Reader) SeqAt(t time.Time) (seq events.Seq, earlier []events.Seq, err error) {
	passes, err := r.passes(t)
	if err != nil || len(passes) == 0 {
		return 0, nil, r.wrap(err)
	}
	if last := len(passes) - 1; last > 0 {
		return passes[last], passes[:last], nil
	}
	return passes[0], nil, nil
}

// passes returns each event that is not after t while the next one is, or that
// has no next one.
func (r *Reader) passes(t time.Time) (passes []events.Seq, err error) {
	first, err := r.readEnd(query{Bucket: logBucket, Limit: 1})
	if err != nil || first.Seq == 0 {
		return nil, err
	}
	head, err := r.readHead()
	if err != nil {
		return nil, err
	}
	steps, err := r.query(query{Bucket: clockBucket, From: seqKey(first.Seq + 1)})
	if err != nil {
		return nil, err
	}
	start := first.Seq
	for _, step := range append(steps, entry{Key: seqKey(head.Seq + 1)}) {
		end := min(keySeq(step.Key), head.Seq+1)
		after, err := r.firstAfter(t, start, end)
		if err != nil {
			return nil, err
		}
		// If a whole run is not after t, then neither is the first event of the
		// next run, which is older still. Such a run counts only if it is the last.
		crosses, isLast := after < end, end > head.Seq
		if after > start && (crosses || isLast) {
			passes = append(passes, after-1)
		}
		start = end
	}
	return passes, nil
}

// firstAfter returns the first event in [low, high) that is after t, or high.
// Times in that range do not decrease.
func (r *Reader) firstAfter(t time.Time, low, high events.Seq) (events.Seq, error) {
	for low < high {
		middle := low + (high-low)/2
		records, err := r.fetch(middle)
		if err != nil {
			return 0, err
		}
		if records[0].Time.After(t) {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return low, nil
}
