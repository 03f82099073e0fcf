package pools

import (
	"cmp"
	"maps"
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/plan"
)

// change is what a plan changes for one unit. growth is about how many bytes that
// adds to the pool.
type change struct {
	owners unit
	growth int
	// ofGuards says that only guards change: the lines with which the one owner's
	// backends protect the paths of restricted Ingresses for the same Service.
	ofGuards bool
}

type changeKey struct {
	events.Ref
	ofGuards bool
}

func (c change) key() changeKey { return changeKey{c.owners[0], c.ofGuards} }

// changesOf returns the changes in a plan, smallest first. Removals are not among
// them, since those go with every write.
func changesOf(in *Input, out *Output) (changes []change) {
	names := model.NamesFor(in.Desired.Settings)
	if in.Desired.Pin != nil {
		return []change{rollbackOf(in, out)}
	}
	mayGrow := map[events.Ref]bool{}
	for i := range in.Desired.Owners {
		o := &in.Desired.Owners[i]
		mayGrow[o.Ref] = o.State == model.Active || len(o.Sources) > 0 // ranges apply to kept entries too
	}
	owners := slices.DeleteFunc(slices.Clone(out.Touched), func(ref events.Ref) bool { return !mayGrow[ref] || out.holdback.Owners[ref] })
	var handovers [][2]events.Ref
	if in.Live != nil {
		handovers = plan.Handovers(names, in.Live, out.Next)
	}
	growth := plan.Growth(names, in.Live, out.Next)
	for _, u := range units(owners, handovers) {
		c := change{owners: u}
		for _, ref := range u {
			c.growth += growth[ref]
		}
		changes = append(changes, c)
	}
	changes = append(changes, guardChanges(in, allBut(nil, changes, out.holdback))...)
	slices.SortStableFunc(changes, func(a, b change) int { return cmp.Compare(a.growth, b.growth) })
	return changes
}

// rollbackOf returns a pinned pool's plan as one change. That is the pool's own, for
// which the zero Ref stands, and holds every owner while it waits.
func rollbackOf(in *Input, out *Output) change {
	c := change{owners: unit{{}}}
	for i := range in.Desired.Owners {
		c.owners = append(c.owners, in.Desired.Owners[i].Ref)
	}
	for _, growth := range plan.Growth(model.NamesFor(in.Desired.Settings), in.Live, out.Next) {
		c.growth += growth
	}
	return c
}

// guardChanges returns what the backends gain for restricted siblings even while all
// other changes are held back.
func guardChanges(in *Input, h plan.Holdback) (changes []change) {
	if in.Live == nil {
		return nil
	}
	growth := plan.GuardGrowth(model.NamesFor(in.Desired.Settings), in.Live, plan.Hold(in.Desired, in.Live, in.Failed, h).Next)
	for _, ref := range slices.SortedFunc(maps.Keys(growth), events.Ref.Compare) {
		changes = append(changes, change{owners: unit{ref}, growth: growth[ref], ofGuards: true})
	}
	return changes
}

// allBut adds to a holdback every change that is not sent.
func allBut(sent, changes []change, h plan.Holdback) plan.Holdback {
	owners := map[events.Ref]bool{}
	maps.Copy(owners, h.Owners)
	h.Owners = owners
	h.Guards = map[events.Ref]bool{}
	hold := func(c change, held bool) {
		for _, ref := range c.owners {
			if c.ofGuards {
				h.Guards[ref] = held
			} else {
				h.Owners[ref] = held
			}
		}
	}
	for _, c := range changes {
		hold(c, true)
	}
	for _, c := range sent {
		hold(c, false)
	}
	return h
}

// problems tells of a change that waits.
func (c change) problems(desired *model.Pool) (problems []events.Problem) {
	const format = "Edge-LB takes other writes of pool %q, but answers 500 to %s, " +
		"as it does once all pools fill their ZooKeeper node; edgesync keeps trying. %s, or free some room"
	if desired.Pin != nil {
		return []events.Problem{model.NoRoom.Problem(events.Ref{}, format, desired.Name, "its rollback", "Resume the pool")}
	}
	what, advice := "this change", "Make it smaller"
	if c.ofGuards {
		what = "the lines that keep outsiders from the paths of restricted Ingresses for the same Service"
		advice = "Give those fewer paths"
	}
	for _, ref := range c.owners {
		problems = append(problems, model.NoRoom.Problem(ref, format, desired.Name, what, advice))
	}
	return problems
}
