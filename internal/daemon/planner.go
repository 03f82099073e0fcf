package daemon

import (
	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/certs"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/model"
	"github.com/edgesync/edgesync/internal/plan"
	"github.com/edgesync/edgesync/internal/projector"
	"github.com/edgesync/edgesync/sync"
)

// planner answers the syncer from the fold. The fold is locked only to copy
// from it, so pools are planned side by side.
type planner struct {
	journal *journal.Journal
	gate    *gate
	keeper  *certs.Keeper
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
		holdings, secrets := plan.Holdings(model.NamesOf(s.Settings().Cluster), version, s.UIDs)
		return s.HoldingsChange(pool, holdings, secrets)
	})
}

func (p *planner) Recorded(pool string) (failing string, addresses []events.FrontendAddresses) {
	p.journal.Read(func(s *projector.State) { failing, addresses = s.Sync(pool).Failing, s.Addresses(pool) })
	return failing, addresses
}

func (p *planner) Plan(pool string, live *edgelbclient.Pool) (step sync.Step) {
	var desired *model.Pool
	var causes map[events.Ref]events.Seq
	p.journal.Read(func(s *projector.State) {
		desired, step.Intent.Basis = s.Desired(pool), s.Seq()
		causes = make(map[events.Ref]events.Seq, len(desired.Owners))
		for i := range desired.Owners {
			causes[desired.Owners[i].Ref] = s.Cause(desired.Owners[i].Ref)
		}
	})

	// The permit can widen at any moment, but a plan made without it has had no
	// uploads.
	step.Withhold = p.gate.permit() != sync.Write
	var failed map[string]error
	if p.keeper != nil {
		failed, step.Again = p.keeper.Failed()
	}
	next := plan.Make(desired, live, failed)
	if !next.Incomplete && len(next.Compare) == 0 {
		step.Again = 0 // the failures are other pools'
	}
	if p.keeper != nil {
		if step.Prepare = p.keeper.Prepare(pool, &next, failed, !step.Withhold); step.Prepare != nil {
			return step
		}
	}

	step.Next, step.Intent.Action, step.Intent.Relaunch = next.Next, next.Action, next.Relaunch
	if next.Action != "" {
		for _, ref := range plan.Touched(desired, live, next.Next) {
			step.Intent.Causes = append(step.Intent.Causes, events.Cause{Owner: ref, Seq: causes[ref]})
		}
	}
	step.Findings = journal.Ask(p.journal, func(s *projector.State) *events.Findings { return s.FindingsChange(pool, next.Problems) })
	return step
}
