package metrics

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/edgesync/edgesync/events"
)

func newLatency() *prometheus.HistogramVec {
	latency := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "edgesync_change_latency_seconds",
		Help:    "The time from the event that changes an object until Edge-LB has the change, and until every instance runs it.",
		Buckets: []float64{.01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900},
	}, []string{"stage"})
	for _, stage := range []events.RolloutState{events.Published, events.InSync} {
		latency.WithLabelValues(string(stage)) // so that rate() sees the first change
	}
	return latency
}

// monotonic gives a recent time a monotonic reading, so that a step of the wall
// clock does not distort durations from it.
func monotonic(t time.Time) time.Time {
	now := time.Now()
	return now.Add(-max(0, now.Sub(t)))
}

// backlog follows the changes to one pool's objects until they are live.
type backlog struct {
	// done is the last sequence whose desired state needs no further write.
	done      events.Seq
	unwritten map[events.Ref]change
	// unconfirmed are written, in order, and not yet seen on every instance.
	unconfirmed []written
}

// change is the first and the last of an owner's events that are not written.
type change struct {
	firstSeq, lastSeq events.Seq
	first, last       time.Time
}

type written struct {
	version events.Seq
	since   time.Time
}

// Instances may never be seen to run a change, so its wait has bounds.
const (
	maxUnconfirmed = 4096
	confirmWithin  = time.Hour
)

func (b *backlog) add(ref events.Ref, seq events.Seq, at time.Time) {
	if seq <= b.done { // a plan can cover an event before we are told of it
		return
	}
	c, waiting := b.unwritten[ref]
	if !waiting {
		c.firstSeq, c.first = seq, at
	}
	if b.unwritten == nil {
		b.unwritten = map[events.Ref]change{}
	}
	b.unwritten[ref] = change{c.firstSeq, seq, c.first, at}
}

// advance ends the wait of every change up to basis.
func (b *backlog) advance(basis events.Seq) {
	b.done = max(b.done, basis)
	for ref, c := range b.unwritten {
		if c.lastSeq <= basis {
			delete(b.unwritten, ref)
		}
	}
}

// publish records a write that took effect, whose outcome is the event at
// version. It returns the start of each wait that the write ends.
func (b *backlog) publish(intent *events.Intent, version events.Seq) (ended []time.Time) {
	for _, cause := range intent.Causes {
		c, waiting := b.unwritten[cause.Owner]
		// What began to wait after the plan was made is not in this write.
		if !waiting || cause.BackedOut || c.firstSeq > intent.Basis {
			continue
		}
		ended = append(ended, c.first)
		if c.lastSeq <= intent.Basis {
			delete(b.unwritten, cause.Owner)
		} else {
			b.unwritten[cause.Owner] = change{c.lastSeq, c.lastSeq, c.last, c.last}
		}
	}
	if !intent.Probe {
		b.advance(intent.Basis)
	}
	b.unconfirmed = slices.DeleteFunc(b.unconfirmed, func(w written) bool { return time.Since(w.since) > confirmWithin })
	for _, since := range ended[:min(len(ended), maxUnconfirmed-len(b.unconfirmed))] {
		b.unconfirmed = append(b.unconfirmed, written{version, since})
	}
	return ended
}

// confirm records that every instance runs a version, and returns the start of
// each wait that this ends.
func (b *backlog) confirm(version events.Seq) (ended []time.Time) {
	for _, w := range b.unconfirmed {
		if w.version <= version {
			ended = append(ended, w.since)
		}
	}
	b.unconfirmed = slices.Delete(b.unconfirmed, 0, len(ended))
	return ended
}

// explains reports whether changes to objects account for all of a write.
func (b *backlog) explains(intent *events.Intent) bool {
	return len(b.unwritten) > 0 && !slices.ContainsFunc(intent.Causes, func(c events.Cause) bool {
		_, waiting := b.unwritten[c.Owner]
		return !waiting
	})
}

// lag returns how long the oldest unwritten change has waited.
func (b *backlog) lag(now time.Time) (lag time.Duration) {
	for _, c := range b.unwritten {
		lag = max(lag, now.Sub(c.first))
	}
	return lag
}
