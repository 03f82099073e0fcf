// Package attribution matches the requests in Kubernetes audit logs with the
// changes in the log.
package attribution

import (
	"cmp"
	"context"
	"net/http"
	"reflect"
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/source/auditlog"
	"github.com/edgesync/edgesync/store"
)

// Matcher holds the log's changes, and a few requests for each. So its size does
// not depend on that of the audit logs.
type Matcher struct {
	// changes is in the log's order.
	changes []*change
	// byTarget has them under each [auditlog.Write.Object] that can bear on them.
	byTarget map[events.Ref][]*change
}

// NewMatcher reads the changes that a log has now.
func NewMatcher(ctx context.Context, log *store.Reader) (*Matcher, error) {
	origin, err := journal.Origin(log)
	if err != nil {
		return nil, err
	}
	head, err := log.Head()
	if err != nil {
		return nil, err
	}
	last := map[events.Ref]lastVersion{}
	for _, object := range origin.Objects() {
		last[object.Ref] = lastVersion{created: object.Created, terminating: object.Terminating}
	}
	m := &Matcher{byTarget: map[events.Ref][]*change{}}
	dater := moment.NewDater(log)
	for record, err := range log.Records(origin.Seq()+1, head.Seq) {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		e := &record.Event
		if e.Attribution != nil {
			m.resume(e.Attribution)
		}
		if !isFromRequest(e) {
			continue
		}
		when, err := dater.When(e)
		if err != nil {
			return nil, err
		}
		c, next := newChange(e, when, last[e.Object.Ref])
		last[e.Object.Ref] = next
		m.changes = append(m.changes, c)
		for _, target := range c.targets() {
			m.byTarget[target] = append(m.byTarget[target], c)
		}
	}
	return m, nil
}

// resume starts a change from what an earlier run found.
func (m *Matcher) resume(logged *events.Attribution) {
	i, kept := slices.BinarySearchFunc(m.changes, logged.Seq, func(c *change, seq events.Seq) int { return cmp.Compare(c.found.Seq, seq) })
	if kept {
		m.changes[i].logged = logged
		m.changes[i].found = *logged
	}
}

// Add notes a request on each change that it fits.
func (m *Matcher) Add(w auditlog.Write) {
	for _, c := range m.byTarget[w.Object] {
		request := w.Request
		request.Match = c.match(&w)
		switch {
		case request.Match == "":
		case w.Object.Kind == auditlog.KindNamespace:
			c.found = auditlog.Merge(c.found, events.Attribution{NamespaceDeletion: new(request)})
		default:
			c.found = auditlog.Merge(c.found, events.Attribution{Requests: []events.Request{request}})
		}
	}
}

// Totals counts the log's changes by what is known of their actors.
type Totals struct {
	Changes int `json:"changes"`
	// Exact have one request that provably made them, and Several more than one
	// that fits. Probable have one that is not proven.
	Exact     int `json:"exact"`
	Probable  int `json:"probable"`
	Several   int `json:"several"`
	Unmatched int `json:"unmatched"`
}

// Result returns the attributions that the log does not have yet.
func (m *Matcher) Result() (batch []events.Event, totals Totals) {
	totals.Changes = len(m.changes)
	for _, c := range m.changes {
		requests := c.found.Requests
		// Without its creation, the audit logs cannot cover an object's whole life.
		covered := c.action != discovery || slices.ContainsFunc(requests, func(r events.Request) bool { return r.Code == http.StatusCreated })
		switch {
		case len(requests) == 0 || !covered:
			totals.Unmatched++
			continue
		case len(requests) > 1:
			totals.Several++
		case requests[0].Match == events.MatchExact:
			totals.Exact++
		default:
			totals.Probable++
		}
		if ns := c.found.NamespaceDeletion; ns != nil && ns.Received.After(requests[0].Received) {
			c.found.NamespaceDeletion = nil
		}
		if !reflect.DeepEqual(c.logged, &c.found) {
			batch = append(batch, events.Event{Type: events.ObjectAttributed, Object: &events.Object{Ref: c.ref, UID: c.uid}, Attribution: new(c.found)})
		}
	}
	return batch, totals
}
