package history

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/text/display"
	"github.com/edgesync/edgesync/store"
)

// MarkKind says what a Mark stands for.
type MarkKind string

// The kinds of Mark.
const (
	RevisionMark MarkKind = "revision"
	// TaintMark is a revision that was refused, or an object that was blamed for that.
	TaintMark MarkKind = "taint"
	// PinMark is a rollback or a resume.
	PinMark MarkKind = "pin"
	// FailoverMark is a change of leader.
	FailoverMark MarkKind = "failover"
)

// Mark is an event that belongs in an overview of the log.
type Mark struct {
	Kind MarkKind
	Seq  events.Seq
	Time time.Time
	// Pool is empty if it bears on all.
	Pool string
	Text string
}

// BlindSpan is a time during which the cluster was not watched.
type BlindSpan struct {
	// Until is zero if it lasts beyond the last event that was read.
	From, Until time.Time
	Reason      string
}

// Overview holds the marks and the blind spans of the events From to To.
type Overview struct {
	From, To events.Seq
	Marks    []Mark
	Blind    []BlindSpan

	// lastRan is the time of the daemon's last event.
	lastRan time.Time
	// leader is the last that was known. It outlasts a restart.
	leader string
}

// NewOverview returns an empty Overview that starts at a kept event.
func NewOverview(log *store.Reader, from events.Seq) (*Overview, error) {
	state, at, err := journal.State(log, from-1)
	if err != nil {
		return nil, err
	}
	o := &Overview{From: from, To: from - 1, lastRan: at, leader: state.Daemon().Leader}
	if stale := state.Daemon().Stale; stale != "" && from > 1 {
		o.beginBlind(at, stale)
	}
	return o, nil
}

// Extend reads on up to an event.
func (o *Overview) Extend(ctx context.Context, log *store.Reader, to events.Seq) error {
	for record, err := range log.Records(o.To+1, to) {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		o.followView(&record.Event)
		if kind, text := o.markOf(&record.Event); kind != "" {
			o.Marks = append(o.Marks, Mark{kind, record.Seq, record.Time, record.Pool, text})
		}
		o.To = record.Seq
	}
	return nil
}

// markOf returns no kind for most events.
func (o *Overview) markOf(e *events.Event) (kind MarkKind, text string) {
	switch {
	case e.Outcome != nil && e.Outcome.Result == events.Refused:
		return TaintMark, "Edge-LB refused a write to pool " + e.Pool
	case e.Outcome != nil && e.Outcome.Result != events.Applied:
		return "", ""
	case e.Live != nil && e.Live.Document == nil:
		return RevisionMark, fmt.Sprintf("pool %s, absent", e.Pool)
	case e.Live != nil:
		return RevisionMark, fmt.Sprintf("pool %s, revision %s", e.Pool, e.Live.Revision)
	case e.Rollout != nil && e.Rollout.State == events.Tainted:
		return TaintMark, fmt.Sprintf("the instances of pool %s refused revision %s", e.Pool, e.Rollout.Revision)
	case e.Type == events.OwnerTainted:
		return TaintMark, fmt.Sprintf("%s was tainted in pool %s", e.Object.Ref, e.Pool)
	case e.Decision != nil && e.Decision.Verb.Lasts():
		return PinMark, display.Join("pool "+e.Pool, decisionOf(e).What())
	case e.Leader != "" && e.Leader != o.leader:
		former := o.leader
		o.leader = e.Leader
		if former != "" {
			return FailoverMark, fmt.Sprintf("%s took the lead from %s", e.Leader, former)
		}
	}
	return "", ""
}

func (o *Overview) followView(e *events.Event) {
	switch e.Type {
	case events.DaemonStarted:
		if !o.lastRan.IsZero() {
			o.beginBlind(later(o.lastRan, e.LastAlive), "the daemon was not running")
		}
	case events.DaemonStopped:
		o.beginBlind(e.Time, "the daemon was not running")
	case events.StoreRestored:
		o.beginBlind(o.lastRan, "the log of that time was lost in a restore")
	case events.ViewLost:
		o.beginBlind(e.Time, "the watch was lost")
	case events.ViewSynced:
		if o.isBlind() {
			o.Blind[len(o.Blind)-1].Until = e.Time
		}
	}
	if !moment.IsUpkeep(e.Type) {
		o.lastRan = e.Time
	}
}

func (o *Overview) isBlind() bool {
	return len(o.Blind) > 0 && o.Blind[len(o.Blind)-1].Until.IsZero()
}

func (o *Overview) beginBlind(from time.Time, reason string) {
	if !o.isBlind() {
		o.Blind = append(o.Blind, BlindSpan{From: from, Reason: reason})
	}
}
