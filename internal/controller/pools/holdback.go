package pools

import (
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/plan"
)

// delays is what an Output says of the changes that wait for a relaunch or for room.
type delays struct {
	holdback plan.Holdback
	// holdsBack says that the plan leaves some change out.
	holdsBack bool
	// recheck, unless 0, is when to plan again.
	recheck time.Duration
	// relaunchers are the owners whose changes need a relaunch.
	relaunchers []events.Ref
	attempt     *attempt
	// isRoomTrial says that the write only shows whether Edge-LB takes any.
	isRoomTrial bool
}

// delay takes out of a whole plan what has to wait.
func (p *pool) delay(in *Input, out *Output) {
	if p.sawRoomFreed() {
		p.room.freed()
	}
	if in.Desired.Pin == nil {
		p.relaunches.postpone(in, out)
	}
	if in.Desired.Pin == nil || in.Live != nil {
		p.room.holdBackUnfit(in, out)
	}
	p.relaunches.warn(in, out)
}

// holdBack replaces the plan by a part of it. The problems stay those of the
// whole, with what holding back does to node ports and source ranges.
func (out *Output) holdBack(part plan.Plan, h plan.Holdback) {
	problems := out.Problems
	for _, problem := range part.Problems {
		reason := model.Reason(problem.Reason)
		isEffect := reason == model.NodePortReused || reason == model.SourceRangesNotApplied
		if isEffect && !slices.Contains(problems, problem) {
			problems = append(problems, problem)
		}
	}
	part.Problems = problems
	part.Incomplete = out.Incomplete
	out.Plan = part
	out.holdback = h
	out.holdsBack = true
	out.Touched = nil
	if part.Action != "" {
		out.Touched = plan.Touched(out.in.Desired, out.in.Live, part.Next)
	}
	out.relaunchers = slices.DeleteFunc(slices.Clone(out.relaunchers), func(ref events.Ref) bool { return h.Owners[ref] })
}

func (out *Output) recheckIn(wait time.Duration) { out.recheck = sooner(out.recheck, wait) }

// sooner returns the shorter of two waits, of which 0 is none.
func sooner(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

// roomFreed has the changes that wait for room tried again, in every pool.
func (c *Controller) roomFreed() {
	c.timesFreed.Add(1)
	for name := range c.waitingForRoom.Range {
		c.syncer.Wake(name.(string))
	}
}

// sawRoomFreed reports whether room has been freed since the last call, and has the
// pool woken for that while a change of its waits.
func (p *pool) sawRoomFreed() bool {
	if len(p.room.unfit) > 0 {
		p.waitingForRoom.Store(p.name, true)
	} else {
		p.waitingForRoom.Delete(p.name)
	}
	before := p.seenFreed
	p.seenFreed = p.timesFreed.Load()
	return p.seenFreed != before
}
