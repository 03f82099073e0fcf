package daemon

import (
	"context"
	"errors"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/companions"
	"github.com/edgesync/edgesync/internal/core/companion"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/source/watch"
	"github.com/edgesync/edgesync/sync"
)

func (d *daemon) wireCompanions() error {
	if !d.options.Settings.CompanionServices {
		return nil
	}
	if d.cluster == nil {
		return errors.New("--companion-services makes Services in a cluster, and --manifests has none; remove one of the two")
	}
	work := func(s *projector.State) companion.Desired { return s.CompanionWork(d.options.ReloadGrace > 0) }
	d.companions = companions.New(companions.Config{
		Client:     d.cluster,
		Wishes:     func() companion.Desired { return journal.Ask(d.journal, work) },
		MayWrite:   func() bool { return d.gate.permit() == sync.Write },
		Surveyed:   d.gate.mayAct,
		OnProblems: d.reporter.Enqueue,
		Resync:     d.options.Resync,
		Log:        d.log,
	})
	return nil
}

func (d *daemon) keepCompanions(ctx context.Context) error {
	if cluster, ok := d.source.(*watch.Cluster); ok {
		defer cluster.OnStatus(d.companions.Seen)()
	}
	return d.companions.Run(ctx)
}

// announced reports whether clients can know of an owner's new addresses.
func (d *daemon) announced(move projector.Move) bool {
	obj := journal.Ask(d.journal, func(s *projector.State) *events.Object { return s.Object(move.Owner) })
	if obj != nil && obj.Service != nil && !obj.Service.Ours() {
		return d.companions != nil && d.companions.Published(move.Owner) // its status cannot hold them
	}
	return d.reporter.Carries(move.Owner, move.Addresses)
}
