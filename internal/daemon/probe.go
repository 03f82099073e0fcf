package daemon

import (
	"net"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/probe"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
)

func (d *daemon) newProber() *probe.Prober {
	return probe.New(probe.Config{
		Dial:    new(net.Dialer).DialContext,
		Targets: func() []projector.ProbeTarget { return journal.Ask(d.journal, (*projector.State).ProbeTargets) },
		Record: func(e events.Event) error {
			_, err := d.journal.Append(nil, e)
			return err
		},
		Resync: d.options.Resync,
		Log:    d.log,
	})
}
