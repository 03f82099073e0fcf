package plan

import (
	"slices"

	"bytes"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/redact"
)

// The log and a pin have a marker in place of whatever looks like a credential,
// and that can be part of an owner's entries: a health check's path with a
// token, or a line that was added by hand. This file is where such a document
// is made fit to plan with. The values come from the owners' specs and from the
// live pool, and never go back into the log.

// AsLive returns a logged pool as Edge-LB had it, as far as the desired state
// tells. A plan against it has the action that the daemon's plan against the
// real pool has. It may still hold markers, so it is never planned against for a
// write.
func AsLive(desired *model.Pool, logged redact.Logged) *edgelbclient.Pool {
	pool := logged.Redacted()
	if !logged.HasMarkers() || !hasMarkers(pool) {
		return pool
	}
	restored, _ := originals(desired, pool).Restore(pool)
	return restored
}

// hasMarkers looks only at the HAProxy settings, since a plan carries the rest
// of a pool over unread.
func hasMarkers(pool *edgelbclient.Pool) bool {
	text, _ := (&edgelbclient.Pool{HAProxy: pool.HAProxy}).MarshalJSON() // it was decoded from JSON
	return bytes.Contains(text, []byte(redact.Marker))
}

// originals returns the values that the live pool has, and those that the
// owners' specs would write if no pin were in force.
func originals(desired *model.Pool, live *edgelbclient.Pool) redact.Originals {
	unpinned := *desired
	unpinned.Owners = slices.Clone(desired.Owners)
	for i := range unpinned.Owners {
		unpinned.Owners[i].Pin = nil
	}
	bySpecs := makePlan(&unpinned, live, nil, func(*planner) {})
	return redact.OriginalsIn(model.NamesFor(desired.Settings), live, bySpecs.Next)
}

// earlierEntries are the entries that owners had in an earlier version of a
// pool, ready to be written again.
type earlierEntries struct {
	doc *edgelbclient.Pool
	// lost are the owners whose entries still have markers, and must not be written.
	lost map[events.Ref]bool
	// unchecked are the owners with a backend that goes without its health check.
	unchecked map[events.Ref]bool
}

// unredact puts the known values back into a document of entries. A health
// check whose path is lost is left out, since the backend works without it. Any
// other lost value may guard or authorise requests, so it costs its owner all
// of its entries.
func unredact(names model.Names, entries *edgelbclient.Pool, known redact.Originals) earlierEntries {
	restored, lostValues := known.Restore(entries)
	doc := *restored
	doc.HAProxy.Backends = slices.Clone(doc.HAProxy.Backends)
	e := earlierEntries{doc: &doc, lost: map[events.Ref]bool{}, unchecked: map[events.Ref]bool{}}
	for i := range doc.HAProxy.Backends {
		b := &doc.HAProxy.Backends[i]
		ref, _, _ := names.BackendOwner(b.Name)
		if b.CustomCheck != nil && lostValues[redact.Value{Owner: ref, Text: b.CustomCheck.HTTPChkMiscStr}] {
			b.CustomCheck = nil
			e.unchecked[ref] = true
		}
	}
	_, lostValues = known.Restore(&doc)
	for v := range lostValues {
		if ref, _, ours := names.LineOwner(v.Text); ours {
			e.lost[ref] = true
		} else if v.Owner != (events.Ref{}) {
			e.lost[v.Owner] = true
		}
	}
	return e
}
