package daemon

import (
	"github.com/edgesync/edgesync/internal/core/projector"
)

// service is started once the store is open and the ports are bound. To wait
// for the cluster or the Lease too would stall a master's boot while the API
// server is down, and a standby's for ever.
func (d *daemon) service() Service {
	return Service{Status: d.summary, Alive: d.alive, Log: d.log}
}

func (d *daemon) summary() string {
	if reason := d.notReady(); reason != "" {
		return "not ready: " + reason
	}
	if reason := d.notWriting(); reason != "" {
		return "ready, not writing: " + reason
	}
	return "ready, writing"
}

// alive goes through what every event has to: the queue of appends, the file and
// the fold. It writes nothing, so a full disk passes. A compaction holds these
// only for its last few records.
func (d *daemon) alive() error {
	if _, err := d.journal.Append(nil); err != nil {
		return err
	}
	d.journal.Read(func(*projector.State) {})
	_, err := d.journal.Head()
	return err
}
