package replica

import (
	"context"
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
)

// restore puts back the rollbacks and resumes that only this log still has, as
// after a restore of etcd, so that they do not end with this replica.
func (f *decisionFeed) restore(ctx context.Context, data map[string]string) {
	if f.config.DryRun || len(f.lost(data)) == 0 {
		return
	}
	err := f.config.ConfigMap.Edit(ctx, func(data map[string]string) error {
		for _, d := range f.lost(data) {
			if err := put(data, d, time.Now()); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil && ctx.Err() == nil {
		f.config.Log.Warn().Err(err).Msg("cannot put a rollback or a resume back into the ConfigMap; only this replica has it")
	}
}

// lost returns the decisions for this replica to put back. A standby has its
// resumes among them, since the leader may be the one that lacks them. A pin that
// is in doubt is left out, or it would confirm itself.
func (f *decisionFeed) lost(data map[string]string) (lost []*events.Decision) {
	leads := f.config.Leads()
	f.config.Journal.Read(func(s *projector.State) {
		lost = s.Resumes()
		for _, name := range s.Pools() {
			for _, pin := range s.Pins(name) {
				if leads && !s.InDoubt(pin) {
					lost = append(lost, pin)
				}
			}
		}
	})
	return slices.DeleteFunc(lost, func(d *events.Decision) bool {
		value, there := data[keyOf(d)]
		stored, err := decode(keyOf(d), value)
		if !there || err != nil {
			return there // what this release cannot read may be a later one's decision
		}
		// The pin of a deleted object gives way to a resume, which takes less room.
		ended := stored.ID == d.ID && stored.Verb == events.RollbackObject && d.Verb == events.ResumeObject
		return !ended && !stored.Made.Before(d.Made)
	})
}
