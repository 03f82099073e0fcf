package pools

import (
	"slices"
	"strings"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/plan"
)

// A pool that does not exist offers no write that is known to be good, so a
// refusal of its creation cannot be halved. Its owners take turns at creating it
// alone instead; once it exists, an ordinary search deals with the rest. If each is
// refused, each is tainted, as a sole owner is.

// uninstalling reports whether a refusal may be of the pool's name alone.
func uninstalling(in *Input, cause error) bool {
	return in.Sync.Exists || in.Now.Sub(in.Deleted) < uninstallTime || strings.Contains(strings.ToLower(cause.Error()), "uninstall")
}

func (p *pool) forgetFounders() {
	p.founders = 0
	clear(p.refusedAlone)
}

// creationRefused reports whether there is something new to try at once.
func (p *pool) creationRefused(in *Input, owners []events.Ref, sent map[events.Ref]string, revision string, cause error) bool {
	switch {
	case uninstalling(in, cause):
		return false
	case len(owners) == 1:
		p.verdict = taints(in.Desired.Name, owners, sent, revision, refusal(cause))
	default:
		p.founders++
	}
	return true
}

// found plans the pool with one owner. Role and network can never be changed
// afterwards, so that owner has to agree on them with the oldest.
func (p *pool) found(in *Input) (Output, bool) {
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
	founder := candidates[(p.founders-1)%len(candidates)].Ref

	out := Output{Probe: true, Touched: []events.Ref{founder}}
	out.Plan = plan.Try(in.Desired, nil, in.Failed, plan.Trial{Through: map[events.Ref]bool{founder: true}})
	out.Settled = func(result events.Result, revision string, cause error) bool {
		sent := versions(in, out.Touched)
		p.remember(result, sent)
		if result != events.Refused {
			return false
		}
		if uninstalling(in, cause) {
			p.forgetFounders()
			return false
		}
		p.founders++
		p.refusedAlone[founder] = taints(in.Desired.Name, out.Touched, sent, revision, refusal(cause))
		if !slices.ContainsFunc(candidates, func(o model.Owner) bool { return p.refusedAlone[o.Ref] == nil }) {
			for _, o := range candidates {
				p.verdict = append(p.verdict, p.refusedAlone[o.Ref]...)
			}
			p.forgetFounders()
			return true
		}
		// Once everyone has had a turn, the turns are spaced by the back-off.
		return p.founders <= len(candidates)
	}
	return out, out.Action != ""
}
