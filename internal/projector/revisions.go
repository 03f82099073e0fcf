package projector

import (
	"cmp"
	"maps"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/model"
)

// safety is what a pool's safeguards remember.
type safety struct {
	// Writing and Relaunching describe the open intent.
	Writing     []events.Cause `json:",omitempty"`
	Relaunching bool           `json:",omitempty"`
	// Pin is the rollback in force.
	Pin          *events.Decision `json:",omitempty"`
	PruneIfEmpty bool             `json:",omitempty"`
	// PinInDoubt says that Pin came with a backup, and may have been lifted since.
	PinInDoubt bool `json:",omitempty"`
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
	if p.Unconfirmed = (time.Time{}); e.Outcome.Error != "" && e.Live.Document != nil {
		p.Unconfirmed = at
	}
	for _, cause := range p.Writing {
		if o := s.owners[cause.Owner]; o != nil && o.Target == e.Pool {
			o.Written = write{e.Seq, at, e.Live.Revision, cause.BackedOut}
			s.changedOwners.add(o.Ref)
		}
	}
}

// applyRevision follows the live pool to its next version.
func (s *State) applyRevision(p *pool, e *events.Event) {
	if e.Outcome != nil && e.Outcome.Result != events.Applied {
		return // the pool is as it was
	}
	p.PruneIfEmpty = false
	if !p.Exists {
		p.Rollout, p.PublishedAt, p.Good, p.Relaunched = events.Rollout{}, time.Time{}, 0, time.Time{}
		return
	}
	p.Rollout = events.Rollout{Revision: e.Live.Revision, Version: e.Seq, State: events.Published}
	if p.PublishedAt = e.Time; e.Outcome != nil {
		p.PublishedAt = p.WrittenAt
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
		if p.Rollout = *e.Rollout; p.Rollout.State == events.Tainted || len(p.findings[events.Ref{}]) > 0 {
			s.changedPools.add(e.Pool) // what to write depends on it
		}
	}
	for ref := range s.members[e.Pool] {
		if good == 0 || s.owners[ref].Written.Seq > good {
			s.changedOwners.add(ref)
		}
	}
}

func (s *State) progress(o *owner, t *translation) model.Progress {
	progress := model.Progress{Revision: o.Written.Revision, Published: o.Written.At}
	p := s.pools[o.Target]
	switch taint := s.taint(o); {
	case taint != nil:
		progress.State, progress.Behind = events.Tainted, taint.Reason
		return progress
	case o.Written.BackedOut:
		return model.Progress{Behind: "its last change was backed out, to find out which one the pool's instances refuse"}
	case o.config.Paused:
		progress.Behind = "it is paused"
	case t.State == model.Kept:
		progress.Behind = "it is invalid"
	case p != nil && p.Pin != nil:
		progress.Behind = "its pool is pinned to revision " + p.Pin.Pin.Revision
	case p != nil && p.Failing != "":
		progress.Behind = "its pool is failing: " + p.Failing
	}

	switch {
	case !p.serves(o.Ref):
	case p.Good != 0 && p.Good >= o.Written.Seq:
		progress.State = events.InSync
	case p.Rollout.State == events.Tainted:
		progress.State = events.Published // who is to blame is not known yet
	default:
		progress.State = p.Rollout.State
	}
	return progress
}

func (s *State) touchMembers(name string) {
	s.changedPools.add(name)
	maps.Copy(s.changedOwners, s.members[name])
}
