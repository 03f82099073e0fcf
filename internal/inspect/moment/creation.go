package moment

import (
	"time"

	"github.com/edgesync/edgesync/events"
)

// SawCreation reports whether an event records an object as it was created,
// rather than one that existed and was found, or came to bear on routing.
func SawCreation(e *events.Event) bool {
	if e.Mutation != nil {
		return e.Mutation.Creation
	}
	// The time of a creation is in whole seconds.
	return e.Type == events.ObjectAdded && e.Via == events.ViaWatch && e.Time.Sub(e.Object.Created).Abs() < 2*time.Second
}
