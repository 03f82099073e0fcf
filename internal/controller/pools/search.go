package pools

import (
	"maps"
	"slices"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/sync"
)

// unit is owners whose changes go together, since a route passes between them.
type unit []events.Ref

// search narrows a refusal down to one unit.
type search struct {
	// base is what the instances run, if it is they who refuse. The refused
	// changes are then live, and have to be backed out.
	base *edgelbclient.Pool
	// relaunch says that an instance has not returned from one. Only the changes
	// that caused it are suspect.
	relaunch bool
	// unproven has the changed owners whose changes have not been accepted.
	unproven map[events.Ref]bool
	// suspects has the refused unit in it.
	suspects []unit
	// states has those of all owners that were suspect when the search began.
	states map[events.Ref]model.State
	// takers has the owners that take a route over from another.
	takers map[events.Ref]bool

	// revision, reason and sent describe the last refusal.
	revision, reason string
	sent             map[events.Ref]string
	// alone says that the refused write changed only the suspects, at known
	// versions.
	alone bool
	// liveRefused says that the live pool is a refused one.
	liveRefused bool
	// mark is the last version that the instances refused.
	mark events.Seq
	// anyAccepted says that a write was accepted, which clears the unmanaged part.
	anyAccepted bool
}

// begin starts a search among the owners that differ between two versions.
func (p *Isolator) begin(in *Input, before, after *edgelbclient.Pool, s *search) {
	states := map[events.Ref]model.State{}
	for _, o := range in.Desired.Owners {
		states[o.Ref] = o.State
	}
	s.unproven = map[events.Ref]bool{}
	s.states = map[events.Ref]model.State{}
	s.takers = map[events.Ref]bool{}
	s.alone = true
	handovers := plan.Handovers(model.NamesFor(in.Desired.Settings), before, after)
	givers := map[events.Ref]bool{}
	for _, pair := range handovers {
		givers[pair[0]], s.takers[pair[1]] = true, true
	}
	var changed []events.Ref
	for _, ref := range plan.Touched(in.Desired, before, after) {
		// An owner that is kept now may have had its bad entries written earlier.
		// One that has left the pool is brought back only if a route of its lives
		// on with another, whose backing out would leave that unserved.
		state := states[ref]
		mayBackOut := s.base != nil && (state == model.Kept || givers[ref])
		if state == model.Active || state == model.Gone || mayBackOut {
			changed = append(changed, ref)
		}
	}
	s.suspects = units(changed, handovers)
	if s.relaunch {
		relaunchers := plan.Relaunchers(in.Desired, before, after)
		s.suspects = slices.DeleteFunc(s.suspects, func(u unit) bool {
			return !slices.ContainsFunc(u, func(ref events.Ref) bool { return relaunchers[ref] })
		})
	}
	for _, ref := range slices.Concat(s.suspects...) {
		s.unproven[ref] = true
		s.states[ref] = states[ref]
		s.alone = s.alone && s.sent[ref] != ""
	}
	p.search, p.searched = s, s.revision
}

// units groups owners that handovers connect, and keeps their order.
func units(owners []events.Ref, handovers [][2]events.Ref) []unit {
	root := map[events.Ref]events.Ref{}
	find := func(ref events.Ref) events.Ref {
		for next, linked := root[ref]; linked; next, linked = root[ref] {
			ref = next
		}
		return ref
	}
	for _, pair := range handovers {
		if a, b := find(pair[0]), find(pair[1]); a != b {
			root[a] = b
		}
	}
	var all []unit
	place := map[events.Ref]int{}
	for _, ref := range owners {
		at, placed := place[find(ref)]
		if !placed {
			at = len(all)
			place[find(ref)] = len(all)
			all = append(all, nil)
		}
		all[at] = append(all[at], ref)
	}
	return all
}

// next returns the units to let through, of which there are none for a write
// that is to show whether the pool is taken without any.
func (s *search) next() []unit {
	backOutAll := s.liveRefused && !s.anyAccepted
	found := len(s.suspects) == 1 && s.alone
	switch {
	case backOutAll, found, len(s.suspects) == 0:
		return nil
	case len(s.suspects) == 1:
		return s.suspects
	}
	return s.suspects[:len(s.suspects)/2]
}

func (s *search) accepted(trying []unit) {
	for _, ref := range slices.Concat(trying...) {
		delete(s.unproven, ref)
	}
	s.liveRefused = false
	if len(trying) > 0 {
		s.suspects = s.suspects[len(trying):]
		s.alone = false
	}
}

// step returns the search's next plan, or false once it is over.
func (p *Isolator) step(in *Input) (Output, bool) {
	for s := p.search; p.search != nil; {
		switch settled := s.anyAccepted && !s.liveRefused; {
		case settled && len(s.suspects) == 0:
			if s.isOutdated(in, slices.Collect(maps.Keys(s.states))) {
				p.searched = ""
			}
			return Output{}, false // whatever it was has passed
		case settled && len(s.suspects) == 1 && s.alone:
			p.searched = ""
			if !s.isOutdated(in, s.suspects[0]) {
				p.verdict = taints(in.Desired.Name, s.toTaint(in), s.sent, s.revision, s.reason)
			}
			return Output{}, false
		}

		trying := s.next()
		out := p.trial(in, trying)
		if out.Action != "" {
			return out, true
		}
		// The live pool is this trial.
		switch rollout := in.Sync.Rollout; {
		case s.base == nil:
			s.accepted(trying)
		case rollout.State == events.InSync && s.mayYetFail(in, trying):
			return out, true
		case rollout.State == events.InSync, s.loadedBySome(rollout):
			// One instance that loads it clears it. To give up for the sake of the
			// others would send the refused changes again, without end.
			s.anyAccepted = true
			s.accepted(trying)
		case rollout.State == events.Tainted:
			s.liveRefused, s.mark = true, rollout.Version
			p.refused(in, trying, p.sent, rollout.Revision, s.reason)
		case rollout.State == events.Published:
			return out, true
		default:
			p.searched = ""
			return Output{}, false // without a verdict, nobody is held back
		}
	}
	return Output{}, false
}

// mayYetFail reports whether a trial's relaunch may be still to come. Instances
// are in sync before it, if it leaves their config as it was.
func (s *search) mayYetFail(in *Input, trying []unit) bool {
	return s.relaunch && len(trying) > 0 && in.Now.Sub(in.Sync.Relaunched) < in.RelaunchTime
}

// loadedBySome reports whether a partial rollout is enough to clear a trial.
func (s *search) loadedBySome(r events.Rollout) bool {
	allAreBack := r.Running+r.Refusing == r.Instances
	return r.State == events.Partial && r.Running > 0 && (allAreBack || !s.relaunch)
}

// isOutdated reports whether one of some suspects has been edited since the refusal,
// has left the pool, or is tainted already, as another pool's search may have done.
// That may be the cure, and what the search has found would outlast it.
func (s *search) isOutdated(in *Input, suspects []events.Ref) bool {
	owners := make(map[events.Ref]*model.Owner, len(in.Desired.Owners))
	for i := range in.Desired.Owners {
		owners[in.Desired.Owners[i].Ref] = &in.Desired.Owners[i]
	}
	return slices.ContainsFunc(suspects, func(ref events.Ref) bool {
		if s.sent[ref] != "" && s.sent[ref] != in.Version(ref) {
			return true
		}
		o := owners[ref]
		if o == nil || o.State == model.Gone {
			return s.states[ref] == model.Active
		}
		return o.Tainted
	})
}

// toTaint leaves out of the last unit the owners that are gone, and those that
// would lose a route with no change of their own. One that gives a route up of
// its own accord stays in, or nobody would serve that.
func (s *search) toTaint(in *Input) []events.Ref {
	present := slices.DeleteFunc(slices.Clone(s.suspects[0]), func(ref events.Ref) bool {
		return !slices.ContainsFunc(in.Desired.Owners, func(o model.Owner) bool { return o.Ref == ref && o.State != model.Gone })
	})
	if len(present) == 0 {
		return s.suspects[0]
	}
	if !slices.ContainsFunc(present, func(ref events.Ref) bool { return s.takers[ref] }) {
		return present
	}
	return slices.DeleteFunc(present, func(ref events.Ref) bool {
		return !s.takers[ref] && plan.Try(in.Desired, in.Live, in.Failed, plan.Trial{Through: map[events.Ref]bool{ref: true}}).Action == ""
	})
}

func (p *Isolator) refused(in *Input, trying []unit, sent map[events.Ref]string, revision, reason string) {
	s := p.search
	if len(trying) == 0 {
		if in.Sync.Rollout.Away > 0 {
			reason = "an instance has not returned from a relaunch"
		} else if s.base != nil {
			reason = "its instances refuse the HAProxy config, or no longer fetch any"
		}
		p.search = nil
		p.fault = &unmanagedFault{byInstances: s.base != nil, version: in.Sync.Rollout.Version, reason: reason, found: in.Now}
		return
	}
	s.suspects = trying
	s.alone = true
	s.revision = revision
	s.reason = reason
	s.sent = map[events.Ref]string{}
	for _, ref := range slices.Concat(trying...) {
		s.sent[ref] = sent[ref]
		if sent[ref] == "" {
			s.sent[ref] = in.Version(ref) // the live pool has what it asks for
		}
	}
}

func (p *Isolator) trial(in *Input, trying []unit) Output {
	s := p.search
	trial := plan.Trial{Through: map[events.Ref]bool{}, Back: map[events.Ref]bool{}, Base: s.base}
	for _, ref := range slices.Concat(trying...) {
		trial.Through[ref] = true
	}
	if len(trying) == 0 {
		// Nobody is blamed unless the instances are seen to load a config without them.
		trial.Mark = s.mark
	}
	for ref := range s.unproven {
		if s.base != nil && !trial.Through[ref] {
			trial.Back[ref] = true
		}
	}

	out := Output{Plan: plan.Try(in.Desired, in.Live, in.Failed, trial), IsTrial: true, BackedOut: trial.Back, in: in, search: s, trying: trying}
	if s.base != nil {
		out.Searching = new(model.BackingOut.Problem(events.Ref{},
			"the instances of pool %q did not take a change; new changes wait while edgesync finds it and backs it out", in.Desired.Name))
	}
	if out.Action == "" && len(trying) == 0 && s.base == nil {
		out.Action = events.Update // the live pool, as it is
	}
	if out.Action != "" {
		out.Touched = plan.Touched(in.Desired, in.Live, out.Next)
	}
	return out
}

func (p *Isolator) trialSettled(out *Output, outcome sync.Outcome) bool {
	sent := versions(out.in, slices.Concat(out.trying...))
	p.remember(outcome.Result, sent)
	switch s := out.search; {
	case p.search != s:
	case outcome.Result == events.Refused:
		p.refused(out.in, out.trying, sent, outcome.Revision, refusal(outcome.Err))
		return true
	case outcome.Result == events.Applied && s.base == nil:
		s.anyAccepted = true
		return true
	}
	return false
}
