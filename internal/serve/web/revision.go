package web

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/diff"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/inspect/moment"
)

const (
	// shownCauses is how many of a revision's are shown in a list of revisions.
	shownCauses = 5
	// historyReach bounds the search for each revision's verdicts and decisions.
	historyReach = 5000
	// previewChanges is how much of its diff a view of something else shows.
	previewChanges = 14
	// namedRoutes is how many are named beside a backend that has changed.
	namedRoutes = 3
)

// poolRevision is a revision, for the template "revision".
type poolRevision struct {
	*history.Revision
	Pool string
}

// revisionAt returns a pool's last revision up to a sequence, or nil. causes is as in
// a [history.Query].
func (vw *viewer) revisionAt(r *request, pool string, seq events.Seq, causes int) (*poolRevision, error) {
	found, err := history.Revisions(r.ctx, vw.log, history.Query{Pool: pool, Until: seq, Limit: 1, Causes: causes, Reach: historyReach})
	if err != nil || len(found) == 0 {
		return nil, err
	}
	return &poolRevision{&found[0], pool}, nil
}

// momentOf returns the moment that shows a revision best: once the instances ran it.
func (vw *viewer) momentOf(pool string, revision *history.Revision) (events.Seq, error) {
	if revision.InSyncAt.IsZero() {
		return revision.Seq, nil
	}
	return moment.RunningAt(vw.log, pool, revision.Seq)
}

// outcomeOf returns the event that settled a write, given its intent. For any other
// sequence, and for a write that is still open, it returns that sequence.
func (vw *viewer) outcomeOf(pool string, seq events.Seq) (events.Seq, error) {
	for record, err := range vw.log.Versions(pool, seq+1, math.MaxUint64) {
		if err == nil && record.Outcome != nil && record.Outcome.Intent == seq {
			seq = record.Seq
		}
		return seq, err
	}
	return seq, nil
}

// revisionKey names a revision by its last event, and start is its first.
type revisionKey struct {
	pool       string
	start, seq events.Seq
}

// lastRevisions returns up to limit revisions that ended after one sequence and by
// another, newest first.
func (vw *viewer) lastRevisions(r *request, pools []string, after, until events.Seq, limit int) ([]revisionKey, error) {
	var keys []revisionKey
	for _, pool := range pools {
		enough := len(keys) + limit
		for record, err := range vw.log.VersionsBackward(pool, after+1, until) {
			if err = cmp.Or(err, r.ctx.Err()); err != nil {
				return nil, err
			}
			switch {
			case record.Outcome != nil:
				keys = append(keys, revisionKey{pool, record.Outcome.Intent, record.Seq})
			case record.Live != nil:
				keys = append(keys, revisionKey{pool, record.Seq, record.Seq})
			}
			if len(keys) == enough {
				break
			}
		}
	}
	slices.SortFunc(keys, func(a, b revisionKey) int { return cmp.Compare(b.seq, a.seq) })
	return pageOf(keys, 0, limit), nil
}

// poolDiff is the difference between two documents of a pool. It is not modified
// once made.
type poolDiff struct {
	pool string
	// seq is the moment of the later document.
	seq     events.Seq
	changes []diff.Change
	// routes holds, for each backend, the rules that lead to it in the later document.
	routes map[string][]string
}

func newPoolDiff(pool string, seq events.Seq, before, after *edgelbclient.Pool) *poolDiff {
	d := &poolDiff{pool: pool, seq: seq, changes: diff.Pools(before, after), routes: map[string][]string{}}
	if after == nil {
		return d
	}
	changed := map[string]bool{}
	for _, c := range d.changes {
		if c.Part == diff.Backend && c.Op == diff.Changed {
			changed[c.Name] = true
		}
	}
	for i := range after.HAProxy.Frontends {
		f := &after.HAProxy.Frontends[i]
		for j := range f.LinkBackend.Map {
			if rule := &f.LinkBackend.Map[j]; changed[rule.Backend] && !model.IsOverride(rule.Backend) {
				d.routes[rule.Backend] = append(d.routes[rule.Backend], fmt.Sprintf("%s on port %d", requestsOf(diff.HostAndPath(rule)), f.Port()))
			}
		}
		if name := f.LinkBackend.DefaultBackend; changed[name] {
			d.routes[name] = append(d.routes[name], fmt.Sprintf("port %d, by default", f.Port()))
		}
	}
	return d
}

func (vw *viewer) diffOf(revision *poolRevision) (*poolDiff, error) {
	if d := vw.diff; d != nil && d.pool == revision.Pool && d.seq == revision.Seq {
		return d, nil
	}
	before, after, err := revision.Step(vw.log, revision.Pool)
	if err != nil {
		return nil, err
	}
	vw.diff = newPoolDiff(revision.Pool, revision.Seq, before, after)
	return vw.diff, nil
}

// preview is a revision with the start of its diff.
type preview struct {
	*poolRevision
	Summary string
	Groups  []changeGroup
	// Hidden is the number of changes that Groups leaves out.
	Hidden int
}

func (vw *viewer) previewOf(revision *poolRevision) (*preview, error) {
	d, err := vw.diffOf(revision)
	if err != nil {
		return nil, err
	}
	shown := pageOf(d.changes, 0, previewChanges)
	return &preview{revision, diff.Summary(d.changes), d.groups(shown), len(d.changes) - len(shown)}, nil
}

// changeGroup is the changes to one frontend or backend, or to the pool itself.
type changeGroup struct {
	Heading string
	Changes []diff.Change
	// Routes are the first few that lead to a changed backend, and Link leads to all.
	Routes     []string
	MoreRoutes int
	Link       string
}

// groups arranges some of the diff's changes.
func (d *poolDiff) groups(changes []diff.Change) (groups []changeGroup) {
	for _, c := range changes {
		if len(groups) == 0 || groups[len(groups)-1].Heading != c.Heading() {
			groups = append(groups, d.groupOf(c))
		}
		last := &groups[len(groups)-1]
		last.Changes = append(last.Changes, c)
	}
	return groups
}

func (d *poolDiff) groupOf(c diff.Change) changeGroup {
	g := changeGroup{Heading: c.Heading()}
	if c.Part == diff.Backend {
		g.Routes = pageOf(d.routes[c.Name], 0, namedRoutes)
		g.MoreRoutes = len(d.routes[c.Name]) - len(g.Routes)
		g.Link = address("routes", "pool", d.pool, "at", sequence(d.seq), "filter", c.Name)
	}
	return g
}
