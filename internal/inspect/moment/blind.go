package moment

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/store"
)

// When is a time as well as the log knows it.
type When struct {
	// Earliest and Latest are the same for what was seen as it happened.
	// Earliest is zero if the log gives no bound.
	Earliest time.Time `json:"earliest,omitzero"`
	Latest   time.Time `json:"latest"`
	// Blind says why they differ.
	Blind string `json:"blind,omitempty"`
}

// Exactly returns the When of something that was seen as it happened.
func Exactly(t time.Time) When { return When{Earliest: t, Latest: t} }

// String writes the time in the local zone, to follow a verb.
func (w When) String() string {
	switch {
	case w.Blind == "":
		return "at " + LocalClock(w.Latest)
	case w.Earliest.IsZero():
		return fmt.Sprintf("at some time before %s (%s)", LocalClock(w.Latest), w.Blind)
	}
	return fmt.Sprintf("between %s and %s (%s)", LocalClock(w.Earliest), LocalClock(w.Latest), w.Blind)
}

// LocalClock is [Clock] in the local zone.
func LocalClock(t time.Time) string { return Clock(t.Local()) }

// searchLimit bounds each search through the log for an event that has no index.
const searchLimit = 20_000

// recordsBack yields up to searchLimit kept records, from seq backwards.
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

// lapse is a stretch of the log in which the cluster was not watched.
type lapse struct {
	// It holds for the events from one sequence to another.
	from, to events.Seq
	// began is zero if the log does not say.
	began time.Time
	why   string
	// lost is the event that opened it, if that is the loss of a watch.
	lost events.Seq
}

// Dater works out when the changes that object events record really happened.
// It caches its last search, since a list logs thousands of events in a row. It
// is not safe for concurrent use.
type Dater struct {
	log  *store.Reader
	last lapse
	// heard has the answers of lastHeard.
	heard map[silence]time.Time
}

// NewDater returns a Dater for the events of a log.
func NewDater(log *store.Reader) *Dater { return &Dater{log: log} }

// silence is one kind's watch before one loss.
type silence struct {
	kind events.Kind
	lost events.Seq
}

// When returns when the change that an event records took place.
func (d *Dater) When(e *events.Event) (When, error) {
	if e.Via != events.ViaList && e.Via != events.ViaReplay {
		return Exactly(e.Time), nil
	}
	found, err := d.around(e.Seq)
	if err == nil && found.lost != 0 && e.Object != nil {
		found.began, err = d.lastHeard(silence{e.Object.Kind, found.lost})
	}
	return When{Earliest: found.began, Latest: e.Time, Blind: found.why}, err
}

// lastHeard returns when a watch last showed that it worked, or zero if the log
// does not say. One can be dead for minutes before its loss is noticed.
func (d *Dater) lastHeard(s silence) (time.Time, error) {
	heard, known := d.heard[s]
	if known {
		return heard, nil
	}
	for record, err := range recordsBack(d.log, s.lost) {
		if err != nil {
			return heard, err
		}
		if record.Type == events.ViewSynced || record.Via == events.ViaWatch && record.Object != nil && record.Object.Kind == s.kind {
			heard = record.Time
			break
		}
	}
	if d.heard == nil {
		d.heard = map[silence]time.Time{}
	}
	d.heard[s] = heard
	return heard, nil
}

// around returns the lapse that an event lies in. Runs that never got a fresh
// view are part of it.
func (d *Dater) around(seq events.Seq) (lapse, error) {
	if d.last.from <= seq && seq <= d.last.to {
		return d.last, nil
	}
	found := lapse{to: seq, why: "only a list showed it"}
	var marked, died, bounded bool
	for record, err := range recordsBack(d.log, seq) {
		if err != nil {
			return lapse{}, err
		}
		if !marked {
			found.from = record.Seq
		}
		if !marked && record.Seq == d.last.to {
			found = lapse{d.last.from, seq, d.last.began, d.last.why, d.last.lost}
			bounded = true
			break
		}
		if (died || !marked) && !isUpkeep(record.Type) {
			found.began, died = record.Time, false // the last sign of life
		}
		switch record.Type {
		case events.DaemonStarted:
			marked = true
			died = true
			found.why = "the daemon was not running"
		case events.StoreRestored:
			marked = true
			died = true
			found.why = "the log of that time was lost in a restore"
		case events.ViewLost:
			marked = true
			found.began = record.Time
			found.why = "the watch was lost"
			found.lost = record.Seq
		}
		// Nothing is watched or written without a fresh view.
		if record.Type == events.ViewSynced || marked && (record.Via == events.ViaWatch || record.Intent != nil) {
			bounded = true
			break
		}
	}
	if !bounded {
		found.began = (time.Time{})
		if died {
			found.why = "the log had not begun"
		}
	}
	d.last = found
	return found, nil
}

// isUpkeep reports whether a command can append such an event with no daemon.
func isUpkeep(t events.Type) bool { return t == events.StoreRestored || t == events.LogCompacted }

// lastSign returns the log's last record that a daemon must have appended or, if
// none is kept, the last of all.
func lastSign(log *store.Reader, head store.Head) (store.Head, error) {
	for record, err := range recordsBack(log, head.Seq) {
		if err != nil || !isUpkeep(record.Type) {
			return store.Head{Seq: record.Seq, Time: record.Time, Hash: record.Hash}, err
		}
	}
	return head, nil
}

// Blind returns a warning if the cluster was not being watched at this moment,
// or "". asked is the instant that was asked for, or zero for the event's own.
func (m *Moment) Blind(asked time.Time) (string, error) {
	head, err := m.log.Head()
	if err != nil || head.Seq == 0 {
		return "", err
	}
	last, err := lastSign(m.log, head)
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
	for record, err := range m.log.Records(m.Seq+1, min(head.Seq, m.Seq+searchLimit)) {
		if err != nil {
			return "", err
		}
		if record.Type == events.LogCompacted {
			continue
		}
		if !stale && later && (record.Type == events.DaemonStarted || record.Type == events.StoreRestored) {
			stale, inside = true, record.Seq // it was killed, or its later records are lost
		}
		if !stale || record.Type == events.ViewSynced {
			ended = record.Time
			break
		}
	}
	if !stale {
		return "", nil
	}
	found, err := NewDater(m.log).around(inside)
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
