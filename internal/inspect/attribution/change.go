package attribution

import (
	"regexp"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/source/auditlog"
)

// slack allows for the delay of a watch, and for clocks that differ.
const slack = 5 * time.Second

// generatedName matches the suffix that the server adds to a generateName.
var generatedName = regexp.MustCompile(`[bcdfghjklmnpqrstvwxz2456789]{5}$`)

type action int

const (
	edit action = iota
	creation
	deletion
	// discovery is an object that entered the log some time after its creation. Any
	// request in its life may have made it what it is.
	discovery
)

// change is a logged change to an object.
type change struct {
	action action
	ref    events.Ref
	uid    string
	// version is the one that an edit made, if it was a single request.
	version string
	created time.Time
	span    span

	// found is what is known so far, and logged what the log had of that.
	found  events.Attribution
	logged *events.Attribution
}

// span is when a change was made, by the daemon's clock.
type span struct {
	from, to time.Time
	// live says that it was logged as it happened.
	live bool
}

// lastVersion is what an object's next change needs of the one before.
type lastVersion struct {
	created, logged time.Time
	terminating     bool
	// deleted is when it began to terminate, if the log saw that.
	deleted span
}

// isFromRequest reports whether an event records what requests did to its object.
func isFromRequest(e *events.Event) bool {
	switch e.Type {
	case events.ObjectAdded, events.ObjectChanged, events.ObjectDeleted:
		return e.Object.File == ""
	case events.ObjectReleased:
		// Most are released because another object has changed.
		return e.Mutation != nil || e.Object.Manager != ""
	}
	return false
}

func newChange(e *events.Event, when moment.When, before lastVersion) (*change, lastVersion) {
	o := e.Object
	c := &change{
		ref: o.Ref, uid: o.UID, created: o.Created,
		span:  span{from: when.Earliest, to: when.Latest, live: e.Via == events.ViaWatch},
		found: events.Attribution{Seq: e.Seq},
	}
	if e.Type == events.ObjectAdded {
		before = lastVersion{}
	} else {
		c.created = before.created
	}
	if c.span.from.IsZero() {
		c.span.from = before.logged
	}
	after := lastVersion{created: c.created, logged: e.Time, terminating: o.Terminating, deleted: before.deleted}

	switch {
	case moment.SawCreation(e):
		c.action = creation
	case e.Type == events.ObjectAdded && e.Mutation == nil:
		c.action = discovery
		c.span.from = c.created
	case e.Type == events.ObjectDeleted && before.terminating:
		// Whoever removed the last finalizer only let an earlier deletion finish.
		c.action = deletion
		c.span = before.deleted
		if c.span.to.IsZero() {
			c.span = span{from: c.created, to: e.Time}
		}
	case e.Type == events.ObjectDeleted:
		c.action = deletion
	case e.Type == events.ObjectChanged && o.Terminating && !before.terminating:
		c.action = deletion
		after.deleted = c.span
	case e.Mutation != nil:
		c.version = e.Mutation.ResourceVersion
	}
	return c, after
}

// targets returns what a request that bears on the change can be addressed to.
func (c *change) targets() []events.Ref {
	collection := events.Ref{Kind: c.ref.Kind, Namespace: c.ref.Namespace}
	switch {
	case c.action == deletion:
		return []events.Ref{c.ref, collection, {Kind: auditlog.KindNamespace, Name: c.ref.Namespace}}
	case c.action != edit && generatedName.MatchString(c.ref.Name):
		return []events.Ref{c.ref, collection}
	}
	return []events.Ref{c.ref}
}

// match returns what ties a request to the change, or "" if it does not fit.
func (c *change) match(w *auditlog.Write) events.Match {
	if w.Object.Kind == auditlog.KindNamespace {
		return c.matchNamespace(w)
	}
	identified := w.UID != "" && c.uid != ""
	if identified && w.UID != c.uid {
		return ""
	}
	if identified && c.version != "" && w.ResourceVersion != "" {
		return c.matchVersion(w)
	}

	edits := !w.Creates() && !w.Deletes() && !w.Status
	fits := [...]bool{edit: edits, creation: w.Creates(), deletion: w.Deletes(), discovery: edits || w.Creates()}
	happensOnce := c.action == creation || c.action == deletion
	inTime := !w.Completed.Before(c.span.from.Add(-slack)) && !w.Received.After(c.span.to.Add(slack))
	switch {
	case !fits[c.action]:
		return ""
	case identified && happensOnce:
		return events.MatchExact
	case inTime:
		return events.MatchTime
	}
	return ""
}

// matchVersion has to tell the request that made a version from those that
// returned it later and changed nothing, as most of kubectl apply's do.
func (c *change) matchVersion(w *auditlog.Write) events.Match {
	switch {
	case w.ResourceVersion != c.version:
		return ""
	case w.Advanced, c.span.live && w.Received.Before(c.span.to):
		return events.MatchExact
	case w.Received.After(c.span.to.Add(slack)):
		return ""
	}
	return events.MatchVersion
}

// matchNamespace takes a deletion of the namespace during the object's life.
func (c *change) matchNamespace(w *auditlog.Write) events.Match {
	switch {
	case c.created.IsZero() || w.Received.Before(c.created) || w.Received.After(c.span.to.Add(slack)):
		return ""
	case w.UID == "":
		return events.MatchTime // it may have been a dry run
	}
	return events.MatchExact
}
