package pools

import (
	"slices"
	"strings"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/sync"
)

// A pool that does not exist offers no write that is known to be good, so a
// refusal of its creation cannot be halved. Its owners take turns at creating it
// alone instead; once it exists, an ordinary search deals with the rest. If each is
// refused, each is tainted, as a sole owner is.

// uninstalling reports whether a refusal may be of the pool's name alone.
func uninstalling(in *Input, cause error) bool {
	deletedLately := in.Now.Sub(in.Deleted) < uninstallTime
	return in.Sync.Exists || deletedLately || strings.Contains(strings.ToLower(cause.Error()), "uninstall")
}

func (p *Isolator) forgetCreations() {
	p.creations = 0
	clear(p.refusedAlone)
}

// creationRefused reports whether there is something new to try at once.
func (p *Isolator) creationRefused(in *Input, owners []events.Ref, sent map[events.Ref]string, outcome sync.Outcome) bool {
	switch {
	case uninstalling(in, outcome.Err):
		return false
	case len(owners) == 1:
		p.verdict = taints(in.Desired.Name, owners, sent, outcome.Revision, refusal(outcome.Err))
	default:
		p.creations++
	}
	return true
}

// createAlone plans the pool with one owner. Role and network can never be changed
// afterwards, so that owner has to agree on them with the oldest.
func (p *Isolator) createAlone(in *Input) (Output, bool) {
	candidates := slices.DeleteFunc(slices.Clone(in.Desired.Owners), func(o model.Owner) bool {
		return o.State != model.Active || o.NoCreate != "" || len(o.Listeners) == 0
	})
	if len(candidates) == 0 {
		return Output{}, false
	}
	role, network := candidates[0].Spec.Placement()
	candidates = slices.DeleteFunc(candidates, func(o model.Owner) bool {
		r, n := o.Spec.Placement()
		return r != role || n != network
	})
	creator := candidates[(p.creations-1)%len(candidates)].Ref

	out := Output{IsTrial: true, Touched: []events.Ref{creator}, in: in, creators: candidates}
	out.Plan = plan.Try(in.Desired, nil, in.Failed, plan.Trial{Through: map[events.Ref]bool{creator: true}})
	return out, out.Action != ""
}

func (p *Isolator) creationSettled(out *Output, outcome sync.Outcome) bool {
	sent := versions(out.in, out.Touched)
	p.remember(outcome.Result, sent)
	if outcome.Result != events.Refused {
		return false
	}
	if uninstalling(out.in, outcome.Err) {
		p.forgetCreations()
		return false
	}
	p.creations++
	p.refusedAlone[out.Touched[0]] = taints(out.in.Desired.Name, out.Touched, sent, outcome.Revision, refusal(outcome.Err))
	if slices.ContainsFunc(out.creators, func(o model.Owner) bool { return p.refusedAlone[o.Ref] == nil }) {
		// Once everyone has had a turn, the turns are spaced by the back-off.
		return p.creations <= len(out.creators)
	}
	for _, o := range out.creators {
		p.verdict = append(p.verdict, p.refusedAlone[o.Ref]...)
	}
	p.forgetCreations()
	return true
}
