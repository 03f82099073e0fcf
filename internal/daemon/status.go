package daemon

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/model"
	"github.com/edgesync/edgesync/internal/projector"
	"github.com/edgesync/edgesync/sync"
)

// status tells the reporter what an object should show, if it may be told.
func (d *daemon) status(ref events.Ref) (status model.Status, ok bool) {
	scope := d.options.Settings.Scope
	if d.gate.permit() != sync.Write || !model.InScope(scope, ref.Namespace) {
		return status, false
	}
	surveyed := d.gate.mayAct()
	d.journal.Read(func(s *projector.State) {
		status, _ = s.StatusAt(ref, time.Now())
		status.Owned, status.Surveyed = s.Owns(ref), surveyed
		// Finalizers and conditions are the business of the daemon for the default
		// class, and it is Surveyed that lets them be touched.
		status.Surveyed = status.Surveyed && scope.IngressClass == ""
	})
	if d.companions != nil {
		status.Problems = append(status.Problems, d.companions.Problems(ref)...)
	}
	if !surveyed {
		// Problems are worth telling while Edge-LB is down, but that the log
		// shows the object in no pool does not yet mean that it is in none.
		status.Write = model.LeaveAddresses
	}
	return status, true
}

// reviewCertificates has statuses looked at again as their certificates age.
func (d *daemon) reviewCertificates(ctx context.Context) error {
	ticker := time.NewTicker(d.options.Resync)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
			d.reporter.Enqueue(slices.Collect(maps.Keys(journal.Ask(d.journal, (*projector.State).Certificates)))...)
		}
	}
}
