package why

import (
	"context"
	"sync"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/core/redact"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/inspect/routes"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/store"
)

// Step is the way from one live version of a pool to the next. It finds the cause
// for any number of requests, and is not safe for concurrent use.
type Step struct {
	inquiry       inquiry
	legend        *routes.Legend
	pool          string
	seq           events.Seq
	before, after redact.Logged
	revision      history.Revision
	dater         *moment.Dater
	// observedBefore is [lastObserved], whose way leads past the write's large intent.
	observedBefore func() (events.Seq, error)

	// fold is the last state that was needed, and plans are the last few plans.
	fold  *projector.State
	plans map[events.Seq]*edgelbclient.Pool
}

// maxPlans covers the search for one cause.
const maxPlans = 32

// NewStep returns the step to the version at seq.
func NewStep(ctx context.Context, log *store.Reader, legend *routes.Legend, pool string, seq events.Seq, before, after redact.Logged) (*Step, error) {
	revision, err := history.RevisionAt(ctx, log, pool, seq)
	return &Step{
		inquiry: inquiry{log: log}, legend: legend, pool: pool, seq: seq, before: before, after: after,
		revision: revision, dater: moment.NewDater(log), plans: map[events.Seq]*edgelbclient.Pool{},
		observedBefore: sync.OnceValues(func() (events.Seq, error) { return lastObserved(log, pool, seq) }),
	}, err
}

// Change describes the step for a request that it sends elsewhere. The frontend is
// the one that takes the request, in either version.
func (step *Step) Change(ctx context.Context, f *edgelbclient.Frontend, u routing.URL) (*Change, error) {
	return step.change(ctx, &tracer{inquiry: &step.inquiry, pool: step.pool, legend: step.legend, url: u, frontend: f})
}

// stateAt returns a fold that is valid until the next call.
func (step *Step) stateAt(seq events.Seq) (state *projector.State, err error) {
	log := step.inquiry.log
	switch {
	case step.fold != nil && step.fold.Seq() == seq:
	case step.fold != nil && step.fold.Seq() == seq-1:
		record, err := log.Record(seq)
		if err != nil {
			return nil, err
		}
		step.fold.Apply(&record.Event)
	default:
		step.fold, _, err = journal.State(log, seq)
	}
	return step.fold, err
}

// planAt returns what the desired state at a sequence makes of the earlier version.
func (step *Step) planAt(seq events.Seq) (*edgelbclient.Pool, error) {
	if planned, known := step.plans[seq]; known {
		return planned, nil
	}
	state, err := step.stateAt(seq)
	if err != nil {
		return nil, err
	}
	if len(step.plans) == maxPlans {
		clear(step.plans)
	}
	desired := state.Desired(step.pool)
	step.plans[seq] = plan.Make(desired, plan.AsLive(desired, step.before), nil).Next
	return step.plans[seq], nil
}
