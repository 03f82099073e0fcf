package web

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/diff"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/inspect/routes"
	"github.com/edgesync/edgesync/internal/inspect/status"
)

const (
	routesPerPage  = 100
	changesPerPage = 200
	// These bound the timeline around its selected revision, and what the pool's
	// view shows of that revision.
	newerRevisions, olderRevisions = 4, 11
	previewChanges, shownCauses    = 14, 5
	// historyReach bounds the search for each revision's verdicts and decisions.
	historyReach = 5000
)

var poolTemplate, changesTemplate = parse("pool"), parse("changes")

type poolView struct {
	Name string
	// Status is nil for a pool that does not exist at that moment.
	Status *poolRow
	// Other is set if the pool is someone else's.
	Other *status.OtherPool
	// Kept and Problems are the first few of the status's.
	Kept     []status.Kept
	Problems []events.Problem
	// Past says that a moment was asked for, and Now leads back to the present.
	Past bool
	Now  string

	Timeline     []timelineEntry
	Older, Newer string
	Step         *step
	Preview      []changeGroup
	// Hidden is the number of changes that the preview leaves out.
	Hidden int

	Filter    string
	Frontends []routes.FrontendRoutes
	Pager     pager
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
	skip, err := r.skip(routesPerPage)
	if err != nil {
		return nil, err
	}
	m, asked, err := vw.at(r, v)
	if err != nil {
		return nil, err
	}
	if err := m.CheckPool(name); err != nil {
		return nil, err
	}
	body := &poolView{Name: name, Filter: r.Get("filter"), Past: r.Get("at") != "", Now: r.link("pool", "at", "")}
	v.Body = body

	switch st, err := status.Of(m, instant(m, asked), name); {
	case err == nil && len(st.Pools) == 0:
		body.Other = &st.Others[0]
		v.Warnings = append(v.Warnings, st.Unread...)
	case err == nil:
		body.Status = new(poolRowOf(r, &st.Pools[0]))
		body.Kept, body.Problems = pageOf(body.Status.Kept, 0, maxProblems), pageOf(body.Status.Problems, 0, maxProblems)
	case !errors.Is(err, moment.ErrNoPool):
		return nil, err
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

	var total int
	body.Frontends, total, err = routes.List(m, name, routes.Query{Words: strings.Fields(body.Filter), Skip: skip, Limit: routesPerPage})
	body.Pager = r.pager("pool", skip, routesPerPage, total)
	return v, err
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
		m := timelineEntry{Revision: &revisions[i], Link: r.link("pool", "at", sequence(revision.Seq), "page", "")}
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
	if body.Step, err = vw.stepOf(body.Name, selected); err != nil {
		return err
	}
	body.Preview = group(pageOf(body.Step.changes, 0, previewChanges))
	body.Hidden = max(0, len(body.Step.changes)-previewChanges)
	return nil
}

// step is a revision with its diff. It is not modified once made.
type step struct {
	*history.Revision
	Pool    string
	Summary string
	changes []diff.Change
}

func (vw *viewer) stepOf(pool string, revision *history.Revision) (*step, error) {
	if s := vw.step; s != nil && s.Pool == pool && s.Seq == revision.Seq {
		// The diff is settled, but a verdict may have come since.
		return &step{Revision: revision, Pool: pool, Summary: s.Summary, changes: s.changes}, nil
	}
	before, after, err := revision.Step(vw.log, pool)
	if err != nil {
		return nil, err
	}
	changes := diff.Pools(before, after)
	vw.step = &step{Revision: revision, Pool: pool, Summary: diff.Summary(changes), changes: changes}
	return vw.step, nil
}

// changeGroup is the changes to one frontend or backend, or to the pool itself.
type changeGroup struct {
	Heading string
	Changes []diff.Change
}

func group(changes []diff.Change) (groups []changeGroup) {
	for _, c := range changes {
		if len(groups) == 0 || groups[len(groups)-1].Heading != c.Heading() {
			groups = append(groups, changeGroup{Heading: c.Heading()})
		}
		last := &groups[len(groups)-1]
		last.Changes = append(last.Changes, c)
	}
	return groups
}

type changesView struct {
	Step   *step
	Groups []changeGroup
	Pager  pager
}

// changes shows the whole diff of one revision.
func (vw *viewer) changes(r *request) (*view, error) {
	seq, err := r.number("seq")
	if err != nil {
		return nil, err
	}
	skip, err := r.skip(changesPerPage)
	if err != nil {
		return nil, err
	}
	pool := r.Get("pool")
	revisions, err := history.Revisions(r.ctx, vw.log, history.Query{Pool: pool, Until: events.Seq(seq), Limit: 1, Causes: shownCauses, Reach: historyReach})
	if err != nil {
		return nil, err
	}
	if len(revisions) == 0 {
		return nil, httpError{http.StatusNotFound, fmt.Sprintf("the log keeps no such revision of pool %q", pool)}
	}
	s, err := vw.stepOf(pool, &revisions[0])
	if err != nil {
		return nil, err
	}
	body := changesView{s, group(pageOf(s.changes, skip, changesPerPage)), r.pager("changes", skip, changesPerPage, len(s.changes))}
	return &view{template: changesTemplate, Title: fmt.Sprintf("Pool %s at %d", pool, s.Seq), Section: "pools", Body: body}, nil
}
