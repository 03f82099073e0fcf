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
	// Role is empty if there is no election. Standby says why it is not Leader.
	Role    Role   `json:"role,omitempty"`
	Standby string `json:"standby,omitempty"`
	// Leader names the replica that leads, if the log does.
	Leader string `json:"leader,omitempty"`
}

// Role is a replica's.
type Role string

// The roles.
const (
	Leader  Role = "leader"
	Standby Role = "standby"
)

func (d *Daemon) apply(e *events.Event) {
	switch e.Type {
	case events.DaemonStarted:
		*d = Daemon{Version: e.Version, Stale: "the objects have not been listed yet"}
	case events.DaemonStopped:
		*d = Daemon{Version: d.Version, Stale: "the daemon has stopped"}
	case events.StoreRestored:
		*d = Daemon{Version: d.Version, Stale: "the store was restored from a backup"}
	case events.ViewLost, events.ViewSynced:
		d.Stale = e.Reason
	case events.WritesHeld, events.WritesResumed:
		d.Held = e.Reason
	case events.LeadTaken:
		d.Role, d.Standby = Leader, ""
		d.Leader = e.Leader
	case events.LeadLeft:
		d.Role, d.Standby = Standby, e.Reason
		d.Leader = e.Leader
	}
}

// Daemon returns what the log last said of the daemon.
func (s *State) Daemon() Daemon { return s.daemon }
