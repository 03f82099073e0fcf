package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	gosync "sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/certs"
	"github.com/edgesync/edgesync/internal/clock"
	"github.com/edgesync/edgesync/internal/companion/reconcile"
	"github.com/edgesync/edgesync/internal/isolate"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/model"
	"github.com/edgesync/edgesync/internal/plan"
	"github.com/edgesync/edgesync/internal/projector"
	"github.com/edgesync/edgesync/internal/redact"
	"github.com/edgesync/edgesync/store"
	"github.com/edgesync/edgesync/sync"
)

// planner answers the syncer from the fold. The fold is locked only to copy
// from it, so pools are planned side by side.
type planner struct {
	journal *journal.Journal
	gate    *gate
	keeper  *certs.Keeper
	source  source
	log     zerolog.Logger

	// companions is nil unless they are asked for.
	companions *reconcile.Reconciler

	isolator isolate.Isolator
	repairs  repairs
	echoes   echoes
	past     clock.Past
	// By pool: the pin whose node ports have been looked up, and whether the last
	// plan was a probe.
	pins, probing gosync.Map
}

func (p *planner) Permit() sync.Permit { return p.gate.permit() }

func (p *planner) Pools() []string { return journal.Ask(p.journal, (*projector.State).Pools) }

func (p *planner) Knows(pool string) bool {
	return journal.Ask(p.journal, func(s *projector.State) bool { return s.Knows(pool) })
}

func (p *planner) Claims(live *edgelbclient.Pool) bool {
	return plan.Concerns(journal.Ask(p.journal, (*projector.State).Settings), live)
}

func (p *planner) Holdings(pool string, version *edgelbclient.Pool) events.Holdings {
	return journal.Ask(p.journal, func(s *projector.State) events.Holdings {
		holdings, secrets := plan.Holdings(model.NamesFor(s.Settings()), version, s.UIDs)
		return s.HoldingsChange(pool, holdings, secrets)
	})
}

func (p *planner) Recorded(pool string) (failing string, addresses []events.FrontendAddresses) {
	p.journal.Read(func(s *projector.State) { failing, addresses = s.Sync(pool).Failing, s.Addresses(pool) })
	return failing, addresses
}

func (p *planner) Plan(pool string, live *edgelbclient.Pool) (step sync.Step) {
	in, causes, basis := p.input(pool, live)
	leads := p.gate.leads()
	if pin := in.Desired.Pin; pin != nil {
		if known, _ := p.pins.Load(pool); known != pin {
			// The log must show who has the pin's node ports before they are sent to.
			return sync.Step{Prepare: func(ctx context.Context) error {
				err := p.source.Flush(ctx)
				if err == nil {
					p.pins.Store(pool, pin)
				}
				return err
			}}
		}
	} else {
		p.pins.Delete(pool)
	}

	// The permit can widen at any moment, but a plan made without it has had no
	// uploads.
	step.Withhold = !leads || p.gate.permit() != sync.Write
	if p.keeper != nil {
		in.Failed, step.Again = p.keeper.Failed()
	}
	next, err := p.next(in, leads)
	if err != nil || len(next.Taints) > 0 {
		return sync.Step{Prepare: func(context.Context) error { return cmp.Or(err, p.taint(next.Taints)) }}
	}
	if !next.Incomplete && len(next.Compare) == 0 {
		step.Again = 0 // the failures are other pools'
	}
	if p.keeper != nil {
		if step.Prepare = p.keeper.Prepare(pool, &next.Plan, in.Failed, !step.Withhold); step.Prepare != nil {
			return step
		}
	}

	step.Next, step.Settled = next.Next, next.Settled
	step.Intent = events.Intent{Action: next.Action, Basis: basis, Relaunch: next.Relaunch, Probe: next.Probe}
	for _, ref := range next.Touched {
		step.Intent.Causes = append(step.Intent.Causes, events.Cause{Owner: ref, Seq: causes[ref], BackedOut: next.BackedOut[ref]})
	}
	if next.Probe {
		p.probing.Store(pool, true)
		if next.Action == "" {
			step.Again = probeRecheck
		}
		return step
	}
	p.probing.Delete(pool)
	problems := next.Problems
	if leads {
		problems = slices.Concat(problems, p.pace(pool, live, &step))
		confirm(&step, live, p.past.Of(in.Sync.Unconfirmed, in.Now), time.Now())
		p.awaitCompanions(pool, &step)
		step.Again = sooner(step.Again, p.echoes.next(pool, time.Second, false, time.Now()))
	} else {
		step.Again = p.followLeader(pool, &in, causes, step.Intent.Action != "")
	}
	step.Findings = journal.Ask(p.journal, func(s *projector.State) *events.Findings { return s.FindingsChange(pool, problems) })
	return step
}

// next leaves it to the leader to find out whose change a pool refuses.
func (p *planner) next(in isolate.Input, leads bool) (isolate.Output, error) {
	if leads {
		return p.isolator.Plan(in)
	}
	return isolate.Output{Plan: plan.Make(in.Desired, in.Live, in.Failed)}, nil
}

// followLeader returns when a standby should read a pool again, to record the
// leader's write soon after it is made.
func (p *planner) followLeader(pool string, in *isolate.Input, causes map[events.Ref]events.Seq, due bool) time.Duration {
	var newest events.Seq
	for _, seq := range causes {
		newest = max(newest, seq)
	}
	p.echoes.note(pool, fmt.Sprint(newest, in.Sync.Rollout.Version, in.Sync.Rollout.State), in.Now)
	if due {
		return p.echoes.next(pool, 100*time.Millisecond, true, in.Now)
	}
	return p.echoes.next(pool, time.Second, false, in.Now)
}

// confirmAfter gives whatever made a write fail time to pass.
const confirmAfter = 30 * time.Second

// confirm sends a pool again, as it is, some time after a write that was stored
// but failed. Edge-LB stores a pool before it tells Marathon, so the instances
// may never have heard of it; any later write tells them.
func confirm(step *sync.Step, live *edgelbclient.Pool, unconfirmed, now time.Time) {
	if unconfirmed.IsZero() || live == nil || step.Intent.Action != "" {
		return
	}
	if wait := unconfirmed.Add(confirmAfter).Sub(now); wait > 0 {
		step.Again = min(wait, cmp.Or(step.Again, wait))
		return
	}
	step.Intent.Action, step.Next = events.Update, live
	step.Settled = func(result events.Result, _ string, _ error) bool { return result == events.Applied }
}

// probeRecheck covers a verdict on a probe that came while it was being planned.
const probeRecheck = 2 * time.Second

// input copies from the fold what a pool is planned from, each owner's cause,
// and the sequence that they stand for.
func (p *planner) input(pool string, live *edgelbclient.Pool) (in isolate.Input, causes map[events.Ref]events.Seq, basis events.Seq) {
	p.journal.Read(func(s *projector.State) {
		in.Desired, in.Sync, basis = s.Desired(pool), s.Sync(pool), s.Seq()
		in.Deleted = s.Deleted(pool)
		causes = make(map[events.Ref]events.Seq, len(in.Desired.Owners))
		for i := range in.Desired.Owners {
			causes[in.Desired.Owners[i].Ref] = s.Cause(in.Desired.Owners[i].Ref)
		}
	})
	in.Live, in.Now = live, time.Now()
	in.Deleted = p.past.Of(in.Deleted, in.Now)
	in.Version = func(ref events.Ref) (version string) {
		p.journal.Read(func(s *projector.State) {
			if s.Cause(ref) == causes[ref] {
				version = s.OwnerVersion(ref)
			}
		})
		return version
	}
	in.Recorded = func(seq events.Seq) (*edgelbclient.Pool, error) {
		version, err := p.journal.Live(pool, seq)
		if errors.Is(err, store.ErrCompacted) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		return redact.Parse(version.Text)
	}
	return in, causes, basis
}

func (p *planner) taint(batch []events.Event) error {
	if _, err := p.journal.Append(nil, batch...); err != nil {
		return err
	}
	for _, e := range batch {
		p.log.Warn().Str("pool", e.Pool).Stringer("object", e.Object.Ref).Str("reason", e.Taint.Reason).Msg("object tainted")
	}
	return nil
}

// pace holds back a repair that comes too soon after the last ones, and returns
// the problem to report if there have been too many.
func (p *planner) pace(pool string, live *edgelbclient.Pool, step *sync.Step) []events.Problem {
	problems, wait := p.repairs.contention(pool, time.Now())
	if step.Intent.Action == "" {
		return problems
	}
	repair := p.repairs.isRepair(pool, live, step.Intent.Causes)
	if repair && wait > 0 && !p.repairs.lost(pool, time.Now()) {
		step.Withhold, step.Again = true, wait
	}
	settled, next, basis := step.Settled, step.Next, step.Intent.Basis
	step.Settled = func(result events.Result, revision string, cause error) bool {
		if result == events.Applied {
			p.repairs.written(pool, next, basis, repair, time.Now())
			p.echoes.note(pool, "", time.Now())
		}
		return settled(result, revision, cause)
	}
	return problems
}

// awaitsVerdict reports whether what to write next depends on what the pool's
// instances make of the last write.
func (p *planner) awaitsVerdict(pool string) bool {
	_, probing := p.probing.Load(pool)
	return probing
}
