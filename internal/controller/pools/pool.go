package pools

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/core/redact"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/system/wait"
	"github.com/edgesync/edgesync/store"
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
	// lookalike is the pool whose name this one's was one slip from when it was
	// created.
	lookalike string
	created   time.Time
	// leaderWrite is what a standby last expected the leader to write for.
	leaderWrite   occasion
	leaderWriteAt time.Time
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

// snapshot is what the fold said of a pool at one sequence.
type snapshot struct {
	Input
	basis  events.Seq
	leader string
	// causes has the last event that changed each owner.
	causes map[events.Ref]events.Seq
}

// trialRecheck covers a verdict on a trial that came while it was being planned.
const trialRecheck = 2 * time.Second

// Plan implements [sync.PoolPlanner].
func (p *pool) Plan(live *edgelbclient.Pool) (step sync.Step) {
	p.pending = nil
	// Each companion that arrives wakes the pool, and a plan for each would be wasted.
	if wait := companionRecheck - time.Since(p.withheldAt); wait > 0 && p.awaitsCompanions() {
		return sync.Step{Again: wait}
	}
	in := p.snapshot(live)
	if err := journal.RecallLost(p.config.Journal, in.Desired); err != nil {
		return sync.Step{Prepare: func(context.Context) error { return err }}
	}
	if pins := in.Desired.Pins(); len(pins) > 0 && !slices.Equal(pins, p.pins) {
		return sync.Step{Prepare: func(ctx context.Context) error { return p.lookUpNodePorts(ctx, pins) }}
	}

	// The gate can open at any moment, but a plan made before that has had no
	// uploads.
	open := p.config.Gate.State()
	step.Withhold = !open.MayWrite()
	var uploadRetry time.Duration
	if p.config.Certs != nil {
		in.Failed, uploadRetry = p.config.Certs.Failed()
	}

	out, err := p.next(in.Input, open.Leads)
	if err != nil || len(out.Taints) > 0 {
		return sync.Step{Prepare: func(context.Context) error { return cmp.Or(err, p.taint(out.Taints)) }}
	}
	if p.config.Certs != nil {
		if upload := p.config.Certs.Prepare(p.name, &out.Plan, in.Failed, !step.Withhold); upload != nil {
			return sync.Step{Prepare: upload}
		}
	}
	if out.Incomplete || len(out.Compare) > 0 {
		step.Again = uploadRetry
	}

	step.Next = out.Next
	step.Intent = events.Intent{Action: out.Action, Basis: in.basis, Leader: in.leader, Relaunch: out.Relaunch, Probe: out.IsTrial || out.isRoomTrial}
	for _, ref := range out.Touched {
		step.Intent.Causes = append(step.Intent.Causes, events.Cause{Owner: ref, Seq: in.causes[ref], BackedOut: out.BackedOut[ref]})
	}
	if out.Action != "" {
		p.pending = &write{Output: out, basis: in.basis}
	}
	if out.IsTrial {
		if out.Action == "" {
			step.Again = trialRecheck
		}
		if out.Searching != nil {
			step.Findings = p.alsoFound(*out.Searching)
		}
		return step
	}

	problems := out.Problems
	if p.config.Certs != nil {
		problems = slices.Concat(problems, p.config.Certs.Problems(p.name, live))
	}
	if open.Leads {
		problems = slices.Concat(problems, p.doubtName(&in, out.Action), p.pace(live, &step))
		confirm(&step, live, p.past.Of(in.Sync.Unconfirmed, in.Now), time.Now())
		p.awaitCompanions(&step)
		step.Again = sooner(step.Again, out.recheck)
	} else {
		step.Again = p.followLeader(&in, out.Action != "")
	}
	if step.Withhold {
		p.pending = nil
	}
	if step.Intent.Action == "" && !out.holdsBack {
		p.denials.inStep(p.name)
		p.config.Observer.InStep(p.name, in.basis)
	}
	step.Findings = journal.Ask(p.config.Journal, func(s *projector.State) *events.Findings { return s.FindingsChange(p.name, problems) })
	return step
}

// alsoFound returns the change that adds a problem to the pool's findings, or nil.
func (p *pool) alsoFound(problem events.Problem) *events.Findings {
	if slices.Contains(journal.Ask(p.config.Journal, func(s *projector.State) []events.Problem { return s.Findings(p.name) }), problem) {
		return nil
	}
	return &events.Findings{Raised: []events.Problem{problem}}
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

// snapshot locks the fold only to copy from it, so pools are planned side by side.
func (p *pool) snapshot(live *edgelbclient.Pool) (in snapshot) {
	var causes map[events.Ref]events.Seq
	p.config.Journal.Read(func(s *projector.State) {
		in.Desired = s.Desired(p.name)
		in.Sync = s.Sync(p.name)
		in.Deleted = s.Deleted(p.name)
		in.basis = s.Seq()
		in.leader = s.Daemon().Leader
		causes = make(map[events.Ref]events.Seq, len(in.Desired.Owners))
		for i := range in.Desired.Owners {
			ref := in.Desired.Owners[i].Ref
			causes[ref] = s.Cause(ref)
		}
	})
	desired := in.Desired
	in.causes = causes
	in.Live = live
	in.Now = time.Now()
	in.Deleted = p.past.Of(in.Deleted, in.Now)
	in.RelaunchTime = p.config.RelaunchTime
	in.Recorded = func(seq events.Seq) (*edgelbclient.Pool, error) { return p.recorded(desired, seq) }
	in.Version = func(ref events.Ref) string {
		return journal.Ask(p.config.Journal, func(s *projector.State) string {
			if s.Cause(ref) != causes[ref] {
				return ""
			}
			return s.OwnerVersion(ref)
		})
	}
	return in
}

// recorded returns the pool as the log had it live, or nil if that is compacted.
func (p *pool) recorded(desired *model.Pool, seq events.Seq) (*edgelbclient.Pool, error) {
	version, err := p.config.Journal.Live(p.name, seq)
	if errors.Is(err, store.ErrCompacted) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	logged, err := redact.Read(version.Text)
	if err != nil {
		return nil, err
	}
	return plan.AsLive(desired, logged), nil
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

// next leaves it to the leader to find out whose change a pool refuses, and whose
// has to wait.
func (p *pool) next(in Input, leads bool) (Output, error) {
	if !leads {
		return Output{Plan: plan.Make(in.Desired, in.Live, in.Failed)}, nil
	}
	out, err := p.isolator.Plan(in)
	if err == nil && !out.IsTrial && len(out.Taints) == 0 {
		p.delay(&in, &out)
	}
	return out, err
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

// newPoolAge is how long a pool's name is doubted. One that nobody has corrected
// by then is meant.
const newPoolAge = time.Hour

// doubtName returns the warnings about a new pool whose name is almost another's.
func (p *pool) doubtName(in *snapshot, action events.Action) []events.Problem {
	if action == events.Create {
		p.lookalike = plan.Lookalike(in.Desired, p.existingPools())
		p.created = in.Now
	}
	if action == events.Delete || in.Now.Sub(p.created) > newPoolAge {
		p.lookalike = ""
	}
	return plan.LookalikeProblems(in.Desired, p.lookalike)
}

// companionRecheck is how soon a write that waits for a companion is looked at
// again, should no event bring that about.
const companionRecheck = 500 * time.Millisecond

// awaitCompanions holds a write back while node ports that it needs are on their way.
func (p *pool) awaitCompanions(step *sync.Step) {
	if p.awaitsCompanions() && step.Intent.Action != "" && !step.Withhold {
		step.Withhold, step.Again = true, companionRecheck
		p.withheldAt = time.Now()
	}
}

func (p *pool) awaitsCompanions() bool {
	if p.config.Companions == nil {
		return false
	}
	lacking := journal.Ask(p.config.Journal, func(s *projector.State) []events.Ref { return s.Lacking(p.name) })
	return p.config.Companions.Awaits(p.name, lacking)
}
