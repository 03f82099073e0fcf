package history

import (
	"cmp"
	"fmt"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/text/display"
	"github.com/edgesync/edgesync/store"
)

// Cause is an owner whose entries a write changed, and the event behind that.
type Cause struct {
	Owner events.Ref `json:"owner"`
	// Seq is 0 if the log never knew the owner. The rest is zero then, and if the
	// event is no longer kept.
	Seq  events.Seq  `json:"seq,omitempty"`
	Type events.Type `json:"type,omitempty"`
	// Object is what the event is about: the owner, or something that it names.
	Object events.Ref `json:"object,omitzero"`
	Actor
	File string      `json:"file,omitempty"`
	When moment.When `json:"when,omitzero"`
	// BackedOut says that the write undoes the owner's change.
	BackedOut bool `json:"backedOut,omitempty"`
	// Decision is set if the event is an operator's decision.
	Decision *Decision `json:"decision,omitempty"`
}

var verbs = map[events.Type]string{
	events.ObjectAdded: "added", events.ObjectChanged: "changed", events.ObjectDeleted: "deleted", events.ObjectReleased: "released",
	events.MoveArrived: "arrived in its new pool", events.MoveDrained: "drained", events.BackendProbed: "probed",
	events.SettingsChanged: "the daemon's settings changed", events.RemovalsHeld: "removals were held",
	events.TaintLifted: "no longer tainted", events.RemovalsSeen: "another replica saw removals", events.RemovalsRetained: "removals were retained",
}

// What says what happened and who did it, but not when.
func (c Cause) What() string {
	switch {
	case c.BackedOut:
		return c.Owner.String() + " backed out"
	case c.Decision != nil && c.Owner == (events.Ref{}):
		return fmt.Sprintf("%s by %s", c.Decision.Verb, c.Decision.By)
	case c.Decision != nil:
		return fmt.Sprintf("%s by %s, for %s", c.Decision.command(), c.Decision.By, c.Owner)
	case c.Seq == 0:
		return c.Owner.String() + ", which the log never knew"
	case c.Type == "":
		return c.Owner.String() + ", in an event that is no longer kept"
	}
	text := cmp.Or(verbs[c.Type], string(c.Type))
	if c.Object != (events.Ref{}) {
		text = c.Object.String() + " " + text
	}
	for _, part := range []string{c.Phrase(), display.Labelled("in", c.File)} {
		if part != "" {
			text += " " + part
		}
	}
	if c.Object != c.Owner && c.Owner != (events.Ref{}) {
		text += ", for " + c.Owner.String()
	}
	return text
}

// String is What, with the time and the sequence.
func (c Cause) String() string {
	switch {
	case c.Seq == 0:
		return c.What()
	case c.Type == "":
		return fmt.Sprintf("%s (sequence %d)", c.What(), c.Seq)
	case c.BackedOut:
		return fmt.Sprintf("%s; its change was made %s, sequence %d", c.What(), c.When, c.Seq)
	}
	return fmt.Sprintf("%s %s, sequence %d", c.What(), c.When, c.Seq)
}

// DescribeCause looks up the event that an intent names as a cause.
func DescribeCause(log *store.Reader, dater *moment.Dater, c events.Cause) (Cause, error) {
	cause := Cause{Owner: c.Owner, Seq: c.Seq, BackedOut: c.BackedOut}
	e, kept, err := keptRecord(log, c.Seq)
	if !kept {
		return cause, err
	}
	cause.Type = e.Type
	if e.Object != nil {
		cause.Object = e.Object.Ref
		cause.File = e.Object.File
	}
	if cause.Actor, err = NewActors(log).Of(e); err != nil {
		return cause, err
	}
	if e.Decision != nil {
		cause.Decision = new(decisionOf(e))
		cause.When = moment.Exactly(e.Decision.Made)
		return cause, nil
	}
	cause.When, err = dater.When(e)
	return cause, err
}
