package projector

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// safety is what a pool's safeguards remember.
type safety struct {
	// Writing, Relaunching and Deleting describe the open intent.
	Writing     []events.Cause `json:",omitempty"`
	Relaunching bool           `json:",omitempty"`
	Deleting    bool           `json:",omitempty"`
	// Pin is the rollback in force.
	Pin          *events.Decision `json:",omitempty"`
	PruneIfEmpty bool             `json:",omitempty"`
	// Earlier are the node ports of versions that a back-out may return to. They
	// count as used, so that the Services which have them stay in the log.
	Earlier []int `json:",omitempty"`
	// PinInDoubt says that Pin came with a backup, and may have been lifted since.
	PinInDoubt bool `json:",omitempty"`
	// Loss is set while the pool has vanished under its owners.
	Loss loss `json:",omitzero"`
}

// write is one of ours that took effect.
type write struct {
	Seq       events.Seq
	At        time.Time
	Revision  string
	BackedOut bool `json:",omitempty"`
}

func (s *State) applyWrite(p *pool, e *events.Event) {
	at := cmp.Or(e.Outcome.Acknowledged, e.Time)
	p.Written, p.WrittenAt = e.Seq, at
	// The write that confirms an earlier one may be what starts its relaunch.
	if p.Relaunching || !p.Unconfirmed.IsZero() {
		p.Relaunched = at
	}
	p.Unconfirmed = time.Time{}
	if e.Outcome.Error != "" && e.Live.Document != nil {
		p.Unconfirmed = at
	}
	for _, cause := range p.Writing {
		if o := s.owners[cause.Owner]; o != nil && o.Target == e.Pool {
			o.Written = write{e.Seq, at, e.Live.Revision, cause.BackedOut}
			s.changedOwners.add(o.Ref)
		}
	}
}

// forgetBackOuts leaves the search for a refused change to the next leader. This
// replica only observes that leader's writes, and those never end a back-out.
func (s *State) forgetBackOuts() {
	for ref, o := range s.owners {
		if o.Written.BackedOut {
			o.Written.BackedOut = false
			s.changedOwners.add(ref)
		}
	}
}

// rememberEarlierPorts adds to Earlier the node ports of an owner's entries that
// are about to be replaced.
func (s *State) rememberEarlierPorts(name string, ref events.Ref) {
	p := s.pools[name]
	if p.Good == 0 {
		return // nothing is backed out
	}
	for _, port := range p.entries[ref].NodePorts {
		if !slices.Contains(p.Earlier, port) {
			p.Earlier = append(slices.Clip(p.Earlier), port) // snapshots share the old list
			s.countPorts(name, []int{port}, 1)
		}
	}
}

func (s *State) dropEarlierPorts(name string) {
	s.countPorts(name, s.pools[name].Earlier, -1)
	s.pools[name].Earlier = nil
}

// applyRevision follows the live pool to its next version.
func (s *State) applyRevision(p *pool, e *events.Event) {
	if e.Outcome != nil && e.Outcome.Result != events.Applied {
		return // the pool is as it was
	}
	p.PruneIfEmpty = false
	if !p.Exists {
		p.Rollout = events.Rollout{}
		p.PublishedAt = time.Time{}
		p.Good = 0
		p.Relaunched = time.Time{}
		s.dropEarlierPorts(e.Pool)
		return
	}
	p.Rollout = events.Rollout{Revision: e.Live.Revision, Version: e.Seq, State: events.Published}
	p.PublishedAt = e.Time
	if e.Outcome != nil {
		p.PublishedAt = p.WrittenAt
	} else if p.Good != 0 {
		s.creditObserved(p, e)
	}
}

// creditObserved records an observed version as the write of each change that
// has had none. It may be a late write of ours, or another replica's. Without
// this, the last good version would seem to include those changes.
func (s *State) creditObserved(p *pool, e *events.Event) {
	for ref := range s.members[e.Pool] {
		if o := s.owners[ref]; o.Cause > max(o.Written.Seq, p.Good) {
			o.Written = write{e.Seq, e.Time, e.Live.Revision, o.Written.BackedOut}
			s.changedOwners.add(ref)
		}
	}
}

func (s *State) applyRollout(p *pool, e *events.Event) {
	if !p.Exists {
		return
	}
	good := p.Good
	if e.Rollout.State == events.InSync {
		p.Good = max(p.Good, e.Rollout.Version)
	}
	// A check can be overtaken by the next write.
	if e.Rollout.Version == p.Rollout.Version {
		p.Rollout = *e.Rollout
		if p.Rollout.State == events.Tainted || len(p.findings[events.Ref{}]) > 0 {
			s.changedPools.add(e.Pool) // what to write depends on it
		}
		if p.Rollout.State == events.InSync {
			s.dropEarlierPorts(e.Pool)
		}
	}
	if earlier, marked := s.checkedPools[e.Pool]; !marked || good < earlier {
		s.checkedPools[e.Pool] = good
	}
}

// markRolloutChanges marks the owners whose status a rollout check has changed.
// That looks at every member of the pool, so it is put off until TakeChanges,
// which a replay never calls.
func (s *State) markRolloutChanges() {
	for name, good := range s.checkedPools {
		for ref := range s.members[name] {
			if good == 0 || s.owners[ref].Written.Seq > good {
				s.changedOwners.add(ref)
			}
		}
	}
	clear(s.checkedPools)
}

func (s *State) progress(o *owner, t *translation) model.Progress {
	progress := model.Progress{Revision: o.Written.Revision, Published: o.Written.At, DrainEnds: s.drainEnd(o)}
	p := s.pools[o.Target]
	switch taint := s.taint(o); {
	case taint != nil:
		progress.State, progress.Behind = events.Tainted, taint.Reason
		return progress
	case o.Written.BackedOut:
		return model.Progress{Behind: "its last change was backed out, to find out which one the pool's instances refuse"}
	case s.ObjectPin(o.Ref) != nil:
		progress.Behind = "it is pinned to revision " + s.ObjectPin(o.Ref).Pin.Revision
	case o.config.Paused:
		progress.Behind = "it is paused"
	case t.State == model.Kept:
		progress.Behind = "it is invalid"
	case p != nil && p.Pin != nil:
		progress.Behind = "its pool is pinned to revision " + p.Pin.Pin.Revision
	case p != nil && p.Failing != "":
		progress.Behind = "its pool is failing: " + p.Failing
	case p.delays(o.Ref):
		progress.Behind = "its last change waits for a relaunch, or for room in Edge-LB"
	}

	switch {
	case !p.serves(o.Ref):
	case p.Good != 0 && p.Good >= o.Written.Seq:
		progress.State = events.InSync
	case p.Rollout.State == events.Tainted:
		progress.State = events.Published // it is not yet known whose change is refused
	default:
		progress.State = p.Rollout.State
	}
	return progress
}

func (s *State) touchMembers(name string) {
	s.changedPools.add(name)
	maps.Copy(s.changedOwners, s.members[name])
}
