package history

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/store"
)

// Actor is who made a change to an object, as far as the log can tell.
type Actor struct {
	// Manager is the name that the client gave itself. It is set only if that client
	// provably made the change.
	Manager string `json:"manager,omitempty"`
	// Attribution has the authenticated users, once audit logs have been read.
	Attribution *events.Attribution `json:"attribution,omitempty"`
}

// Phrase follows a verb such as "changed". It is empty if nothing is known.
func (a Actor) Phrase() string {
	switch {
	case a.Attribution == nil && a.Manager == "":
		return ""
	case a.Attribution == nil:
		return fmt.Sprintf("by a client that calls itself %q", a.Manager)
	}
	var users, notes []string
	requests := a.Attribution.Requests
	for i := range requests {
		if name := userOf(&requests[i]); !slices.Contains(users, name) {
			users = append(users, name)
		}
	}
	if a.Attribution.More {
		users = append(users, "another")
	}
	switch {
	case len(requests) > 1:
		notes = append(notes, "several requests fit")
	case requests[0].Match == events.MatchVersion:
		notes = append(notes, "the first request to return this version")
	}
	if requests[0].Match == events.MatchTime {
		notes = append(notes, "matched by time alone")
	}
	if deletion := a.Attribution.NamespaceDeletion; deletion != nil {
		verb := " had probably deleted"
		if deletion.Match == events.MatchExact {
			verb = " had deleted"
		}
		notes = append(notes, userOf(deletion)+verb+" the namespace")
	}
	if a.Manager != "" {
		notes = append(notes, fmt.Sprintf("the client calls itself %q", a.Manager))
	}

	text := "by user " + strings.Join(users, " or ")
	if requests[0].Match != events.MatchExact {
		text = "probably " + text
	}
	if len(notes) > 0 {
		text += " (" + strings.Join(notes, "; ") + ")"
	}
	return text
}

func userOf(r *events.Request) string {
	if r.Impersonated != "" {
		return r.User + " impersonating " + r.Impersonated
	}
	return r.User
}

// provenManager returns an event's field manager, if that made the change. Earlier
// releases logged the newest manager of any version, which proves only a creation.
func provenManager(e *events.Event) string {
	// Any other kind may have been logged only once an Ingress named it.
	loggedAtOnce := e.Object.Ingress != nil || (e.Object.Service != nil && e.Object.Service.Ours())
	if e.Mutation != nil || (loggedAtOnce && moment.SawCreation(e)) {
		return e.Object.Manager
	}
	return ""
}

// Actors looks up the actors of events, most cheaply in the log's order. It
// may miss attributions that are newer than itself, and is not safe for concurrent
// use.
type Actors struct {
	log *store.Reader
	// attributions has all those of the changes between from and to.
	attributions map[events.Seq]*events.Attribution
	from, to     events.Seq
	batch        int
}

// NewActors returns the Actors of a log's events.
func NewActors(log *store.Reader) *Actors { return &Actors{log: log, batch: 1} }

// Of returns who made the change that an event records or attributes. It is zero
// for any other event.
func (a *Actors) Of(e *events.Event) (Actor, error) {
	switch e.Type {
	case events.ObjectAttributed:
		return Actor{Attribution: e.Attribution}, nil
	case events.ObjectAdded, events.ObjectChanged, events.ObjectDeleted, events.ObjectReleased:
	default:
		return Actor{}, nil
	}
	if e.Seq < a.from || e.Seq > a.to {
		found, end, err := a.log.Attributions(e.Seq, a.batch)
		if err != nil {
			return Actor{}, err
		}
		a.attributions, a.from, a.to = found, e.Seq, end
		a.batch = min(4*a.batch, 1024)
	}
	return Actor{Manager: provenManager(e), Attribution: a.attributions[e.Seq]}, nil
}
