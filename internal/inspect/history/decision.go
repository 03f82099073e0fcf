package history

import (
	"fmt"
	"strings"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/text/display"
)

// Decision is an operator's, without the lists that it applies to.
type Decision struct {
	Seq  events.Seq  `json:"seq"`
	Verb events.Verb `json:"verb"`
	// Object is set for the rollback or the resume of one object.
	Object events.Ref `json:"object,omitzero"`
	// Revision is the one that a rollback goes to.
	Revision string    `json:"revision,omitempty"`
	By       string    `json:"by"`
	Made     time.Time `json:"made"`
	Reason   string    `json:"reason,omitempty"`
}

func decisionOf(e *events.Event) Decision {
	d := Decision{Seq: e.Seq, Verb: e.Decision.Verb, By: e.Decision.By, Made: e.Decision.Made, Reason: e.Decision.Reason}
	d.Object = e.Decision.Object()
	if pin := e.Decision.Pin; pin != nil {
		d.Revision = pin.Revision
	}
	return d
}

// command returns the name of the command that made the decision.
func (d Decision) command() string { return strings.TrimSuffix(string(d.Verb), "-object") }

// What says what was decided, by whom and why.
func (d Decision) What() string {
	text := d.command()
	if d.Object != (events.Ref{}) {
		text += " of " + d.Object.String()
	}
	if d.Revision != "" {
		text += " to revision " + d.Revision
	}
	return text + " by " + d.By + display.Aside(d.Reason)
}

// String is What, with the time and the sequence.
func (d Decision) String() string {
	return fmt.Sprintf("%s %s, sequence %d", d.What(), moment.Exactly(d.Made), d.Seq)
}
