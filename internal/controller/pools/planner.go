// Package pools tells the syncer what to do with a pool next. It puts the pure
// plan together with what needs a clock or a server: certificates, the search for
// a refused change, and the pace of repairs and of further reads.
package pools

import (
	"cmp"
	"context"
	"errors"
	"slices"
	gosync "sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/certs"
	"github.com/edgesync/edgesync/internal/controller/companions"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/core/redact"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/system/wait"
	"github.com/edgesync/edgesync/store"
	"github.com/edgesync/edgesync/sync"
)

// Config holds a Planner's parts.
type Config struct {
	Journal *journal.Journal
	// Permit says what may be done now, and Leads whether writing is this
	// replica's job.
	Permit func() sync.Permit
	Leads  func() bool
	// Flush waits until the log has every Service whose node port is in use.
	Flush func(context.Context) error
	// Keeper is nil without a secret store, and Companions unless they are asked for.
	Keeper     *certs.Keeper
	Companions *companions.Reconciler
	Log        zerolog.Logger
}

// Planner is a [sync.Planner]. The fold is locked only to copy from it, so pools
// are planned side by side.
type Planner struct {
	config Config

	isolator   Isolator
	repairs    repairs
	echoes     echoes
	lookalikes lookalikes
	past       wait.Past
	// By pool: the pin whose node ports have been looked up, and whether the last
	// plan was a probe.
	pins, probing gosync.Map
}

// New returns a Planner that answers from the journal's fold.
func New(config Config) *Planner {
	return &Planner{config: config, lookalikes: lookalikes{byPool: map[string]lookalike{}}}
}

// Forget drops what is remembered of refused changes and of uploads. Call it when
// someone else may have been writing.
func (p *Planner) Forget() {
	p.isolator.Forget()
	if p.config.Keeper != nil {
		p.config.Keeper.Forget()
	}
}

// Permit implements [sync.Planner].
func (p *Planner) Permit() sync.Permit { return p.config.Permit() }

// Pools implements [sync.Planner].
func (p *Planner) Pools() []string { return journal.Ask(p.config.Journal, (*projector.State).Pools) }

// Knows implements [sync.Planner].
func (p *Planner) Knows(pool string) bool {
	return journal.Ask(p.config.Journal, func(s *projector.State) bool { return s.Knows(pool) })
}

// Claims implements [sync.Planner].
func (p *Planner) Claims(live *edgelbclient.Pool) bool {
	return plan.Concerns(journal.Ask(p.config.Journal, (*projector.State).Settings), live)
}

// Holdings implements [sync.Planner].
func (p *Planner) Holdings(pool string, version *edgelbclient.Pool) events.Holdings {
	return journal.Ask(p.config.Journal, func(s *projector.State) events.Holdings {
		holdings, secrets := plan.Holdings(model.NamesFor(s.Settings()), version, s.UIDs)
		return s.HoldingsChange(pool, holdings, secrets)
	})
}

// Recorded implements [sync.Planner].
func (p *Planner) Recorded(pool string) (failing string, addresses []events.FrontendAddresses) {
	p.config.Journal.Read(func(s *projector.State) {
		failing = s.Sync(pool).Failing
		addresses = s.Addresses(pool)
	})
	return failing, addresses
}

// Plan implements [sync.Planner].
func (p *Planner) Plan(pool string, live *edgelbclient.Pool) (step sync.Step) {
	in, causes, basis := p.input(pool, live)
	leads := p.config.Leads()
	if pin := in.Desired.Pin; pin != nil {
		if known, _ := p.pins.Load(pool); known != pin {
			// The log must show who has the pin's node ports before they are sent to.
			return sync.Step{Prepare: func(ctx context.Context) error {
				err := p.config.Flush(ctx)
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
	step.Withhold = !leads || p.config.Permit() != sync.Write
	if p.config.Keeper != nil {
		in.Failed, step.Again = p.config.Keeper.Failed()
	}
	next, err := p.next(in, leads)
	if err != nil || len(next.Taints) > 0 {
		return sync.Step{Prepare: func(context.Context) error { return cmp.Or(err, p.taint(next.Taints)) }}
	}
	if !next.Incomplete && len(next.Compare) == 0 {
		step.Again = 0 // the failures are other pools'
	}
	if p.config.Keeper != nil {
		step.Prepare = p.config.Keeper.Prepare(pool, &next.Plan, in.Failed, !step.Withhold)
		if step.Prepare != nil {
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
		problems = slices.Concat(problems, p.doubtName(in.Desired, next.Action, in.Now), p.pace(pool, live, &step))
		confirm(&step, live, p.past.Of(in.Sync.Unconfirmed, in.Now), time.Now())
		p.awaitCompanions(pool, &step)
		step.Reread = func() time.Duration { return p.echoes.next(pool, time.Second, false, time.Now()) }
	} else {
		step.Again = p.followLeader(pool, &in, causes, step.Intent.Action != "")
	}
	step.Findings = journal.Ask(p.config.Journal, func(s *projector.State) *events.Findings { return s.FindingsChange(pool, problems) })
	return step
}

// next leaves it to the leader to find out whose change a pool refuses.
func (p *Planner) next(in Input, leads bool) (Output, error) {
	if leads {
		return p.isolator.Plan(in)
	}
	return Output{Plan: plan.Make(in.Desired, in.Live, in.Failed)}, nil
}

// probeRecheck covers a verdict on a probe that came while it was being planned.
const probeRecheck = 2 * time.Second

// input copies from the fold what a pool is planned from, each owner's cause,
// and the sequence that they stand for.
func (p *Planner) input(pool string, live *edgelbclient.Pool) (in Input, causes map[events.Ref]events.Seq, basis events.Seq) {
	p.config.Journal.Read(func(s *projector.State) {
		in.Desired = s.Desired(pool)
		in.Sync = s.Sync(pool)
		basis = s.Seq()
		in.Deleted = s.Deleted(pool)
		causes = make(map[events.Ref]events.Seq, len(in.Desired.Owners))
		for i := range in.Desired.Owners {
			causes[in.Desired.Owners[i].Ref] = s.Cause(in.Desired.Owners[i].Ref)
		}
	})
	in.Live = live
	in.Now = time.Now()
	in.Deleted = p.past.Of(in.Deleted, in.Now)
	in.Version = func(ref events.Ref) (version string) {
		p.config.Journal.Read(func(s *projector.State) {
			if s.Cause(ref) == causes[ref] {
				version = s.OwnerVersion(ref)
			}
		})
		return version
	}
	in.Recorded = func(seq events.Seq) (*edgelbclient.Pool, error) {
		version, err := p.config.Journal.Live(pool, seq)
		if errors.Is(err, store.ErrCompacted) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		return redact.Parse(version.Text)
	}
	return in, causes, basis
}

func (p *Planner) taint(batch []events.Event) error {
	if _, err := p.config.Journal.Append(nil, batch...); err != nil {
		return err
	}
	for _, e := range batch {
		p.config.Log.Warn().Str("pool", e.Pool).Stringer("object", e.Object.Ref).Str("reason", e.Taint.Reason).Msg("object tainted")
	}
	return nil
}

// AwaitsVerdict reports whether what to write next depends on what the pool's
// instances make of the last write.
func (p *Planner) AwaitsVerdict(pool string) bool {
	_, probing := p.probing.Load(pool)
	return probing
}

// companionRecheck is how soon a write that waits for a companion is looked at
// again, should no event bring that about.
const companionRecheck = 500 * time.Millisecond

// awaitCompanions holds a write back while node ports that it needs are on their way.
func (p *Planner) awaitCompanions(pool string, step *sync.Step) {
	if p.config.Companions == nil {
		return
	}
	lacking := journal.Ask(p.config.Journal, func(s *projector.State) []events.Ref { return s.Lacking(pool) })
	if p.config.Companions.Awaits(pool, lacking) && step.Intent.Action != "" && !step.Withhold {
		step.Withhold, step.Again = true, companionRecheck
	}
}
