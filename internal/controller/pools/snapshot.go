package pools

import (
	"errors"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/core/redact"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/store"
)

// snapshot is what the fold said of a pool at one sequence.
type snapshot struct {
	Input
	basis  events.Seq
	leader string
	// causes has the last event that changed each owner.
	causes map[events.Ref]events.Seq
}

// snapshot locks the fold only to copy from it, so pools are planned side by side.
func (p *pool) snapshot(live *edgelbclient.Pool) (in snapshot) {
	p.config.Journal.Read(func(s *projector.State) {
		in.Desired = s.Desired(p.name)
		in.Sync = s.Sync(p.name)
		in.Deleted = s.Deleted(p.name)
		in.basis = s.Seq()
		in.leader = s.Daemon().Leader
		in.causes = make(map[events.Ref]events.Seq, len(in.Desired.Owners))
		for i := range in.Desired.Owners {
			ref := in.Desired.Owners[i].Ref
			in.causes[ref] = s.Cause(ref)
		}
	})
	desired, causes := in.Desired, in.causes
	in.Live = live
	in.Now = time.Now()
	in.Deleted = p.past.Of(in.Deleted, in.Now)
	in.RelaunchTime = p.config.RelaunchTime
	in.Recorded = func(seq events.Seq) (*edgelbclient.Pool, error) { return p.recorded(desired, seq) }
	in.Version = func(ref events.Ref) string {
		return journal.Ask(p.config.Journal, func(s *projector.State) string {
			if s.Cause(ref) != causes[ref] {
				return ""
			}
			return s.OwnerVersion(ref)
		})
	}
	return in
}

// recorded returns the pool as the log had it live, or nil if that is compacted.
func (p *pool) recorded(desired *model.Pool, seq events.Seq) (*edgelbclient.Pool, error) {
	version, err := p.config.Journal.Live(p.name, seq)
	if errors.Is(err, store.ErrCompacted) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	logged, err := redact.Read(version.Text)
	if err != nil {
		return nil, err
	}
	return plan.AsLive(desired, logged), nil
}
