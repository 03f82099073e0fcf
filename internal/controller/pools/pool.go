package pools

import (
	"context"
	"slices"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/system/wait"
	"github.com/edgesync/edgesync/sync"
)

// pool is all that is remembered of one pool between its plans. Only that pool's
// loop uses it.
type pool struct {
	*Controller
	name string

	isolator   Isolator
	repairs    repairs
	relaunches relaunches
	room       room
	// seenFreed is the Controller's timesFreed at the last plan.
	seenFreed int64
	past      wait.Past
	// pins are the last ones whose node ports have been looked up.
	pins []*events.Pin
	// lookalike is the pool whose name was one typo from this one's when that was
	// created.
	lookalike string
	created   time.Time
	// trigger is the last one that a standby has seen, at triggeredAt.
	trigger     trigger
	triggeredAt time.Time
	// withheldAt is when a write was last held back for companions.
	withheldAt time.Time
	// pending is the write of the last Step, until it is settled.
	pending *write
}

// write is what Settled needs to know of a Step.
type write struct {
	Output
	basis    events.Seq
	isRepair bool
}

// trialRecheck covers a verdict on a trial that came while it was being planned.
const trialRecheck = 2 * time.Second

// Plan implements [sync.PoolPlanner]. A step that only prepares is followed by
// another call.
func (p *pool) Plan(live *edgelbclient.Pool) sync.Step {
	p.pending = nil
	// Each companion that arrives wakes the pool, and a plan for each would be wasted.
	if wait := companionRecheck - time.Since(p.withheldAt); wait > 0 && p.awaitsCompanions() {
		return sync.Step{Again: wait}
	}

	// Collect what the plan is made from.
	in := p.snapshot(live)
	if err := journal.RecallLost(p.config.Journal, in.Desired); err != nil {
		return failingStep(err)
	}
	if pins := in.Desired.Pins(); len(pins) > 0 && !slices.Equal(pins, p.pins) {
		return sync.Step{Prepare: func(ctx context.Context) error { return p.lookUpNodePorts(ctx, pins) }}
	}
	// The gate is read once: it can open at any moment, but a plan made before that
	// has had no uploads.
	gate := p.config.Gate.State()
	var uploadRetry time.Duration
	if p.config.Certs != nil {
		in.Failed, uploadRetry = p.config.Certs.Failed()
	}

	// Make the plan. Its taints and uploads come before any write.
	out, err := p.makePlan(in.Input, gate.Leads)
	if err != nil {
		return failingStep(err)
	}
	if len(out.Taints) > 0 {
		return sync.Step{Prepare: func(context.Context) error { return p.taint(out.Taints) }}
	}
	if p.config.Certs != nil {
		if upload := p.config.Certs.Prepare(p.name, &out.Plan, in.Failed, gate.MayWrite()); upload != nil {
			return sync.Step{Prepare: upload}
		}
	}

	// Turn it into a step. A trial goes as it is.
	step := sync.Step{Next: out.Next, Intent: intentOf(&in, &out), Withhold: !gate.MayWrite()}
	if out.Incomplete || len(out.Compare) > 0 {
		step.Again = uploadRetry
	}
	if out.Action != "" {
		p.pending = &write{Output: out, basis: in.basis}
	}
	if out.IsTrial {
		return p.trialStep(step, &out)
	}

	// Any other write may have to wait.
	problems := out.Problems
	if p.config.Certs != nil {
		problems = slices.Concat(problems, p.config.Certs.Problems(p.name, live))
	}
	if gate.Leads {
		contended := p.slowRepair(&step, live)
		confirm(&step, live, p.past.Of(in.Sync.Unconfirmed, in.Now), time.Now())
		p.withholdForCompanions(&step)
		step.Again = sooner(step.Again, out.recheck)
		problems = slices.Concat(problems, p.lookalikeProblems(&in, out.Action), contended)
	} else {
		step.Again = p.followLeader(&in, out.Action != "")
	}
	if step.Withhold {
		p.pending = nil
	}

	// Report how the pool stands.
	if step.Intent.Action == "" && !out.holdsBack {
		p.denials.inStep(p.name)
		p.config.Observer.InStep(p.name, in.basis)
	}
	step.Findings = journal.Ask(p.config.Journal, func(s *projector.State) *events.Findings { return s.FindingsChange(p.name, problems) })
	return step
}

// failingStep ends the cycle with an error.
func failingStep(err error) sync.Step {
	return sync.Step{Prepare: func(context.Context) error { return err }}
}

// makePlan leaves it to the leader to find out whose change a pool refuses, and
// whose has to wait.
func (p *pool) makePlan(in Input, leads bool) (Output, error) {
	if !leads {
		return Output{Plan: plan.Make(in.Desired, in.Live, in.Failed)}, nil
	}
	out, err := p.isolator.Plan(in)
	if err == nil && !out.IsTrial && len(out.Taints) == 0 {
		p.delay(&in, &out)
	}
	return out, err
}

func intentOf(in *snapshot, out *Output) events.Intent {
	intent := events.Intent{Action: out.Action, Basis: in.basis, Leader: in.leader, Relaunch: out.Relaunch, Probe: out.IsTrial || out.isRoomTrial}
	for _, ref := range out.Touched {
		intent.Causes = append(intent.Causes, events.Cause{Owner: ref, Seq: in.causes[ref], BackedOut: out.BackedOut[ref]})
	}
	return intent
}

// trialStep completes the step of a trial. Its plan lacks the problems of the
// changes that it holds back, so findings are added to, and none is cleared.
func (p *pool) trialStep(step sync.Step, out *Output) sync.Step {
	if out.Action == "" {
		step.Again = trialRecheck
	}
	if out.Searching == nil {
		return step
	}
	logged := journal.Ask(p.config.Journal, func(s *projector.State) []events.Problem { return s.Findings(p.name) })
	if !slices.Contains(logged, *out.Searching) {
		step.Findings = &events.Findings{Raised: []events.Problem{*out.Searching}}
	}
	return step
}

// Settled implements [sync.PoolPlanner].
func (p *pool) Settled(outcome sync.Outcome) bool {
	w := p.pending
	p.pending = nil
	p.denials.answered(p.name, outcome.Err)
	if outcome.Result == events.Applied && p.config.Companions != nil {
		p.config.Companions.Written(p.name)
	}
	if w == nil {
		return outcome.Result == events.Applied // it was a confirmation
	}
	if outcome.Result == events.Applied && !w.IsTrial {
		p.repairs.written(w.Next, w.basis, w.isRepair, time.Now())
	}
	if outcome.Result == events.Applied && w.Relaunch {
		p.relaunches.written(w.relaunchers, w.basis, time.Now())
	}
	if !w.IsTrial && p.room.settled(w.attempt, outcome, time.Now()) {
		return true
	}
	return p.isolator.Settled(&w.Output, outcome)
}

// Reset implements [sync.PoolPlanner]. A search relies on what was last written,
// so it starts again.
func (p *pool) Reset() {
	p.isolator = Isolator{}
	p.room = room{}
}

// lookUpNodePorts has the log show who has the pins' node ports, before anything is
// sent to them.
func (p *pool) lookUpNodePorts(ctx context.Context, pins []*events.Pin) error {
	if err := p.config.Flush(ctx); err != nil {
		return err
	}
	p.pins = pins
	return nil
}

func (p *pool) taint(batch []events.Event) error {
	if _, err := p.config.Journal.Append(nil, batch...); err != nil {
		return err
	}
	for _, e := range batch {
		p.config.Log.Warn().Str("pool", e.Pool).Stringer("object", e.Object.Ref).Str("reason", e.Taint.Reason).Msg("object tainted")
	}
	return nil
}

// newPoolAge is how long a new pool is warned of for its name. A name that nobody
// has corrected by then is taken to be meant.
const newPoolAge = time.Hour

// lookalikeProblems returns the warnings about a new pool whose name is almost another's.
func (p *pool) lookalikeProblems(in *snapshot, action events.Action) []events.Problem {
	if action == events.Create {
		p.lookalike = plan.Lookalike(in.Desired, p.existingPools())
		p.created = in.Now
	}
	if action == events.Delete || in.Now.Sub(p.created) > newPoolAge {
		p.lookalike = ""
	}
	return plan.LookalikeProblems(in.Desired, p.lookalike)
}
