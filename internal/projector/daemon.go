package projector

import "github.com/edgesync/edgesync/events"

// Daemon is what the log last said of the daemon itself. One that was killed
// says nothing more.
type Daemon struct {
	Version string `json:"version,omitempty"`
	// Stale says why the log may be behind the cluster, if it may.
	Stale string `json:"stale,omitempty"`
	// Held says why nothing is written, if nothing is.
	Held string `json:"held,omitempty"`
}

func (d *Daemon) apply(e *events.Event) {
	switch e.Type {
	case events.DaemonStarted:
		*d = Daemon{Version: e.Version, Stale: "the objects have not been listed yet"}
	case events.DaemonStopped:
		d.Stale, d.Held = "the daemon has stopped", ""
	case events.StoreRestored:
		d.Stale, d.Held = "the store was restored from a backup", ""
	case events.ViewLost, events.ViewSynced:
		d.Stale = e.Reason
	case events.WritesHeld, events.WritesResumed:
		d.Held = e.Reason
	}
}

// Daemon returns what the log last said of the daemon.
func (s *State) Daemon() Daemon { return s.daemon }
