package web

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/inspect/status"
)

// These bound the timeline around its selected revision.
const newerRevisions, olderRevisions = 4, 11

var poolTemplate = parse("pool")

type poolView struct {
	Name string
	// Status is nil for a pool that does not exist at that moment.
	Status *poolRow
	// Other is set if the pool is someone else's.
	Other    *status.OtherPool
	Troubles troubleSummary
	// Lag says what the instances serve, if that may not be what Edge-LB has.
	Lag string

	Timeline     []timelineEntry
	Older, Newer string
	Revision     *preview
	Routes       *routeList
}

// timelineEntry is a revision on the timeline.
type timelineEntry struct {
	*history.Revision
	Link     string
	Selected bool
}

func (vw *viewer) pool(r *request) (*view, error) {
	name := r.Get("pool")
	v := &view{template: poolTemplate, Title: "Pool " + name, Section: "pools"}
	m, asked, err := vw.at(r, v)
	if err != nil {
		return nil, err
	}
	if err := m.CheckPool(name); err != nil {
		return nil, err
	}
	body := &poolView{Name: name}
	v.Body = body

	switch st, troubles, err := survey(m, asked, name); {
	case errors.Is(err, moment.ErrNoPool):
	case err != nil:
		return nil, err
	case len(st.Pools) == 0:
		body.Other = &st.Others[0]
		v.warn(st.Unread...)
	default:
		body.Status = new(poolRowOf(r, &st.Pools[0]))
		body.Troubles = summarize(troubles, name)
	}
	later, err := history.Unsure(r.ctx, m, name, asked)
	if err != nil {
		return nil, err
	}
	for _, next := range later {
		v.Warnings = append(v.Warnings, fmt.Sprintf("Edge-LB may already have had the version of sequence %d, which it took %s", next.Seq, next.When))
	}
	if v.Strip, err = vw.stripAt(r, "pool", name, m, asked); err != nil {
		return nil, err
	}
	if err := vw.timeline(r, body, m.Seq); err != nil {
		return nil, err
	}

	if body.Lag, err = lagOf(m, name); err != nil {
		return nil, err
	}
	body.Routes, err = vw.routeList(r, v, m, asked)
	return v, err
}

// lagOf returns "" if a pool's instances served what Edge-LB had.
func lagOf(m *moment.Moment, pool string) (string, error) {
	served, err := m.Served(pool)
	switch {
	case err != nil:
		return "", err
	case served.Certainty == moment.Unsure:
		return "it is not certain what the instances served at this moment: " + served.Reason, nil
	case served.Behind:
		return fmt.Sprintf("at this moment the instances served revision %s, whose routes these are: %s", served.Revision, served.Reason), nil
	}
	return "", nil
}

// timeline fills in the revisions around a sequence, newest first.
func (vw *viewer) timeline(r *request, body *poolView, seq events.Seq) error {
	until, newer := seq, 0
	for record, err := range vw.log.Versions(body.Name, seq+1, math.MaxUint64) {
		if err != nil {
			return err
		}
		until = record.Seq
		if record.Live != nil {
			newer++
			if newer == newerRevisions {
				break
			}
		}
	}
	revisions, err := history.Revisions(r.ctx, vw.log, history.Query{
		Pool: body.Name, Until: until, Limit: newerRevisions + 1 + olderRevisions, Causes: shownCauses, Reach: historyReach,
	})
	if err != nil {
		return err
	}
	var selected *history.Revision
	for i, revision := range slices.Backward(revisions) {
		at, err := vw.momentOf(body.Name, &revision)
		if err != nil {
			return err
		}
		m := timelineEntry{Revision: &revisions[i], Link: r.link("pool", "at", sequence(at), "page", "")}
		switch {
		case revision.Seq > seq:
			body.Newer = m.Link
		case selected == nil:
			selected, m.Selected = &revisions[i], true
		case body.Older == "":
			body.Older = m.Link
		}
		body.Timeline = append(body.Timeline, m)
	}
	if selected == nil {
		return nil
	}
	body.Revision, err = vw.previewOf(&poolRevision{selected, body.Name})
	return err
}
