package moment

import (
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/store"
)

// gap is a stretch of the log during which the cluster was not watched.
type gap struct {
	// from and to are the events that are known to lie in it.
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
	last gap
	// heard caches the results of lastHeard.
	heard map[lostWatch]time.Time
}

// NewDater returns a Dater for the events of a log.
func NewDater(log *store.Reader) *Dater { return &Dater{log: log} }

// lostWatch names the watch of one kind, and the event that reported its loss.
type lostWatch struct {
	kind events.Kind
	lost events.Seq
}

// When returns when the change that an event records took place.
func (d *Dater) When(e *events.Event) (When, error) {
	if e.Via != events.ViaList && e.Via != events.ViaReplay {
		return Exactly(e.Time), nil
	}
	found, err := d.gapAround(e.Seq)
	if err == nil && found.lost != 0 && e.Object != nil {
		found.began, err = d.lastHeard(lostWatch{e.Object.Kind, found.lost})
	}
	return When{Earliest: found.began, Latest: e.Time, Blind: found.why}, err
}

// lastHeard returns when a watch last showed that it worked, or zero if the log
// does not say. A watch can be dead for minutes before its loss is noticed.
func (d *Dater) lastHeard(s lostWatch) (time.Time, error) {
	heard, known := d.heard[s]
	if known {
		return heard, nil
	}
	for record, err := range recordsBack(d.log, s.lost) {
		if err != nil {
			return heard, err
		}
		fromThisWatch := record.Via == events.ViaWatch && record.Object != nil && record.Object.Kind == s.kind
		if fromThisWatch || record.Type == events.ViewSynced {
			heard = record.Time
			break
		}
	}
	if d.heard == nil {
		d.heard = map[lostWatch]time.Time{}
	}
	d.heard[s] = heard
	return heard, nil
}

// gapAround returns the gap that an event lies in, by searching backwards for
// the last sign that the cluster was watched. Runs of the daemon that never got
// a fresh view are part of the gap.
func (d *Dater) gapAround(seq events.Seq) (gap, error) {
	if d.last.from <= seq && seq <= d.last.to {
		return d.last, nil
	}
	found := gap{to: seq, why: "only a list showed it"}
	// explained: an event that starts a gap has been passed. wasDown: it was a
	// start or a restore, and the daemon's last event before it is still sought.
	var explained, wasDown bool
	for record, err := range recordsBack(d.log, seq) {
		if err != nil {
			return gap{}, err
		}
		if !explained && record.Seq == d.last.to {
			d.last.to = seq // the cached gap goes on
			return d.last, nil
		}
		if !explained {
			found.from = record.Seq
		}
		if (wasDown || !explained) && !IsUpkeep(record.Type) {
			found.began = record.Time
			wasDown = false
		}
		switch record.Type {
		case events.DaemonStarted:
			explained = true
			wasDown = record.LastAlive.IsZero()
			found.began = record.LastAlive
			found.why = "the daemon was not running"
		case events.DaemonStopped:
			explained = true
		case events.StoreRestored:
			explained, wasDown = true, true
			found.why = "the log of that time was lost in a restore"
		case events.ViewLost:
			explained = true
			found.began = record.Time
			found.why = "the watch was lost"
			found.lost = record.Seq
		}
		// Nothing is watched or written without a fresh view.
		hadFreshView := explained && (record.Via == events.ViaWatch || record.Intent != nil)
		if hadFreshView || record.Type == events.ViewSynced {
			d.last = found
			return found, nil
		}
	}

	found.began = time.Time{} // the search found no start
	if wasDown {
		found.why = "the log had not begun"
	}
	d.last = found
	return found, nil
}
