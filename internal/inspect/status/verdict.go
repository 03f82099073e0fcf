package status

import (
	"fmt"

	"github.com/edgesync/edgesync/events"
)

// Stage says how far what an object asks for is. From Published on, it is live.
type Stage string

// The stages.
const (
	// Stuck is a change that does not go live unless somebody acts.
	Stuck Stage = "stuck"
	// Waiting is a change that is on its way.
	Waiting Stage = "waiting"
	// Published is a change that Edge-LB has, in a pool whose instances are not
	// checked, or have never been seen to run anything.
	Published Stage = "published"
	// InSync is a change that every instance runs.
	InSync Stage = "in-sync"
	// Removed is an object that is gone, with no entries left but those that it
	// asked to retain.
	Removed Stage = "removed"
)

// Verdict is the Stage of an object or, if Object is zero, of a pool.
type Verdict struct {
	Object   events.Ref `json:"object,omitzero"`
	Pool     string     `json:"pool,omitempty"`
	Stage    Stage      `json:"stage"`
	Revision string     `json:"revision,omitempty"`
	Reason   string     `json:"reason,omitempty"`
	// Problems are those that do not keep it from being live.
	Problems []events.Problem `json:"problems,omitempty"`
}

// Subject names the object or the pool.
func (v Verdict) Subject() string {
	if v.Object.Name == "" {
		return "pool " + v.Pool
	}
	return v.Object.String()
}

func (v Verdict) at(stage Stage, format string, args ...any) Verdict {
	v.Stage = stage
	v.Reason = fmt.Sprintf(format, args...)
	return v
}
