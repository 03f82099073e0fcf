package moment

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/store"
)

// searchLimit bounds each search through the log for an event that has no index.
const searchLimit = 20_000

// recordsBack yields up to searchLimit kept records, from seq backwards. It passes
// over attributions, which come in any number and do not show that a daemon ran.
func recordsBack(log *store.Reader, seq events.Seq) iter.Seq2[store.Record, error] {
	return func(yield func(store.Record, error) bool) {
		first, err := log.First()
		if err != nil {
			yield(store.Record{}, err)
			return
		}
		floor := max(first.Seq, seq-min(seq, searchLimit)+1)
		for size := events.Seq(16); seq >= floor; size = min(2*size, 1024) {
			from := max(floor, seq-min(seq, size)+1)
			var batch []store.Record
			for record, err := range log.Records(from, seq) {
				if err != nil {
					yield(record, err)
					return
				}
				if record.Type == events.ObjectAttributed {
					floor = max(first.Seq, floor-1)
					continue
				}
				batch = append(batch, record)
			}
			for _, record := range slices.Backward(batch) {
				if !yield(record, nil) {
					return
				}
			}
			seq = from - 1
		}
	}
}

// IsUpkeep reports whether a command can append such an event with no daemon.
func IsUpkeep(t events.Type) bool {
	return t == events.StoreRestored || t == events.LogCompacted || t == events.ObjectAttributed
}

// lastByDaemon returns the log's last record that a daemon must have appended or, if
// none is kept, the last of all.
func lastByDaemon(log *store.Reader, head store.Head) (store.Head, error) {
	for record, err := range recordsBack(log, head.Seq) {
		if err != nil || !IsUpkeep(record.Type) {
			return store.Head{Seq: record.Seq, Time: record.Time, Hash: record.Hash}, err
		}
	}
	return head, nil
}

// Blind returns a warning if the cluster was not being watched at this moment,
// or "". asked is the instant that was asked for, or zero for the event's own.
func (m *Moment) Blind(asked time.Time) (string, error) {
	if m.joined.blind != nil {
		return *m.joined.blind, nil
	}
	head, err := m.log.Head()
	if err != nil || head.Seq == 0 {
		return "", err
	}
	last, err := lastByDaemon(m.log, head)
	if err != nil {
		return "", err
	}
	stale := m.state.Daemon().Stale != ""
	later := asked.After(m.Time)
	if m.Seq >= last.Seq && later && !m.log.InUse() {
		return fmt.Sprintf("no daemon writes to this store, so nothing is known of what happened after %s", LocalClock(last.Time)), nil
	}

	inside := m.Seq
	ended := time.Time{}
	searched := 0
	for record, err := range m.log.Records(m.Seq+1, head.Seq) {
		if err != nil {
			return "", err
		}
		if record.Type == events.LogCompacted || record.Type == events.ObjectAttributed {
			continue
		}
		searched++
		if searched > searchLimit {
			break
		}
		restarted := record.Type == events.DaemonStarted || record.Type == events.StoreRestored
		if !stale && later && restarted && asked.After(record.LastAlive) {
			stale, inside = true, record.Seq // the daemon was killed, or its later records are lost
		}
		if !stale || record.Type == events.ViewSynced {
			ended = record.Time
			break
		}
	}
	if !stale {
		return "", nil
	}
	found, err := NewDater(m.log).gapAround(inside)
	text := "the cluster was not watched"
	if !found.began.IsZero() {
		text += " from " + LocalClock(found.began)
	}
	if !ended.IsZero() {
		text += " until " + LocalClock(ended)
	}
	return text + ", so its objects may have differed from what the log had at this moment", err
}

// OpenWrite returns the intent of the pool's write that was not settled at this
// moment, or 0.
func (m *Moment) OpenWrite(pool string) events.Seq { return m.state.Sync(pool).OpenIntent }

// RestoredBetween reports whether the store was restored between two events.
func RestoredBetween(log *store.Reader, from, to events.Seq) (bool, error) {
	for record, err := range recordsBack(log, to) {
		if err != nil || record.Seq <= from {
			return false, err
		}
		if record.Type == events.StoreRestored {
			return true, nil
		}
	}
	return false, nil
}
