package daemon

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/source/watch"
	"github.com/edgesync/edgesync/sync"
)

// status tells the reporter what an object should show, if it may be told.
func (d *daemon) status(ref events.Ref) (status model.Status, ok bool) {
	scope := d.options.Settings.Scope
	if d.gate.permit() != sync.Write || !model.InScope(scope, ref.Namespace) {
		return status, false
	}
	surveyed := d.gate.mayAct()
	captured := d.capturedAddresses(ref)
	d.journal.Read(func(s *projector.State) {
		status, _ = s.StatusAt(ref, time.Now())
		if len(captured) > 0 {
			status.Problems = append(status.Problems, s.CapturedPorts(ref, captured)...)
		}
		status.Owned = s.Owns(ref)
		status.Surveyed = surveyed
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

// capturedAddresses returns those in a Service's status if the cluster has no
// ipMode, so that kube-proxy takes them for the Service's own.
func (d *daemon) capturedAddresses(ref events.Ref) []model.Address {
	cluster, ok := d.source.(*watch.Cluster)
	if !ok {
		return nil
	}
	if seen, _ := cluster.Status(ref); seen.NoIPMode {
		return seen.Addresses
	}
	return nil
}

// reportAll has every object looked at again, and the Events that another
// process may have left.
func (d *daemon) reportAll() {
	d.reporter.Enqueue(journal.Ask(d.journal, (*projector.State).AllOwners)...)
	d.reporter.EnqueueMarked()
	if d.gate.mayAct() {
		d.reporter.Sweep()
	}
}

// reviewStatuses has those looked at again that can change while their own pool
// does not: certificates age, and another pool can open a port that a Service
// captures.
func (d *daemon) reviewStatuses(ctx context.Context) error {
	ticker := time.NewTicker(d.options.Resync)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
			d.reporter.Enqueue(slices.Collect(maps.Keys(journal.Ask(d.journal, (*projector.State).Certificates)))...)
			for _, ref := range journal.Ask(d.journal, (*projector.State).AllOwners) {
				if len(d.capturedAddresses(ref)) > 0 {
					d.reporter.Enqueue(ref)
				}
			}
		}
	}
}
