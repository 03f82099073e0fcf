package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/diff"
	"github.com/edgesync/edgesync/internal/inspect/impact"
	"github.com/edgesync/edgesync/internal/inspect/moment"
)

const (
	revisionsPerPage = 10
	causesPerPage    = 50
	classesPerPage   = 25
	changesPerPage   = 200
	// causesTimeout bounds the search for what moved the requests of one page.
	causesTimeout = 5 * time.Second
)

var changesTemplate = parse("changes")

type changesView struct {
	// Pool is empty for all. From and To are the two moments, fixed.
	Pool, From, To   string
	FromTime, ToTime time.Time
	Filter           string

	// Revision is set if the view is of that one alone, with a page of its causes.
	Revision *poolRevision
	Causes   pager
	// Revisions are the others', newest first.
	Revisions     []*poolRevision
	Older, Newest string

	Classes    []impact.Class
	ClassPager pager
	AllClasses int
	// IsUnexplained says that the search for the classes' causes was given up.
	IsUnexplained bool

	Diffs     []shownDiff
	DiffPager pager
}

// shownDiff is the part of a pool's diff that is on the page.
type shownDiff struct {
	Pool, Summary string
	Groups        []changeGroup
}

// comparison is the costly part of the answer to a question.
type comparison struct {
	question question
	from, to impact.End
	report   *impact.Report
	diffs    []*poolDiff
}

// changes shows what happened between two moments, or with "seq" in one revision.
func (vw *viewer) changes(r *request) (*view, error) {
	body := &changesView{Pool: strings.TrimSpace(r.Get("pool")), Filter: r.Get("filter")}
	v := &view{template: changesTemplate, Title: "Changes", Section: "changes", Body: body}
	head, err := vw.log.Head()
	if err != nil || head.Seq == 0 {
		v.Body = nil
		return v, err
	}
	if r.Get("seq") != "" {
		err = vw.pickRevision(r, body, head.Seq)
	} else {
		err = vw.pickSpan(r, body, head.Seq)
	}
	if err != nil {
		return nil, err
	}
	c, err := vw.compare(r, question{body.Pool, body.From, body.To, head.Seq})
	if err != nil {
		return nil, err
	}
	v.warn(c.report.Unsure...)
	body.FromTime = instant(c.from.Moment, c.from.Asked)
	body.ToTime = instant(c.to.Moment, c.to.Asked)

	s := &strip{Path: "routes", Pool: body.Pool, From: body.FromTime, To: body.ToTime, IsSpan: true}
	if body.Pool != "" {
		s.Path = "pool"
	}
	if v.Strip, err = vw.drawStrip(r, s, c.to.Seq); err != nil {
		return nil, err
	}
	if err := body.addClasses(r, c.report); err != nil {
		return nil, err
	}
	if body.Revision == nil {
		return v, cmp.Or(vw.addRevisions(r, body, c.from.Seq, c.to.Seq), body.addDiffs(r, c.diffs))
	}
	// A write that was not taken has a diff too.
	d, err := vw.diffOf(body.Revision)
	if err != nil {
		return nil, err
	}
	v.Title = fmt.Sprintf("Pool %s at %d", body.Pool, body.Revision.Seq)
	return v, body.addDiffs(r, []*poolDiff{d})
}

// pickRevision sets the span to that of the pool's last revision up to "seq".
func (vw *viewer) pickRevision(r *request, body *changesView, head events.Seq) error {
	asked, err := r.number("seq")
	if err != nil {
		return err
	}
	if asked == 0 || events.Seq(asked) > head {
		return httpError{http.StatusNotFound, fmt.Sprintf("there is no event %d; the log ends at %d", asked, head)}
	}
	seq, err := vw.outcomeOf(body.Pool, events.Seq(asked))
	if err != nil {
		return err
	}
	revision, err := vw.revisionAt(r, body.Pool, seq, 0)
	if err != nil {
		return err
	}
	if revision == nil {
		return httpError{http.StatusNotFound, fmt.Sprintf("the log keeps no revision of pool %q up to sequence %d", body.Pool, seq)}
	}
	body.Revision = revision
	to, errTo := vw.momentOf(body.Pool, revision.Revision)
	first, errFirst := vw.log.First()
	body.From = sequence(max(first.Seq, cmp.Or(revision.Intent, revision.Seq)-1))
	body.To = sequence(max(first.Seq, to))
	revision.Causes, body.Causes, err = pageIn(r, "causes", "revisions", revision.Causes, causesPerPage)
	return cmp.Or(errTo, errFirst, err)
}

// pickSpan sets the span, which by default takes in one page of revisions. It also
// fixes the request's links to it.
func (vw *viewer) pickSpan(r *request, body *changesView, head events.Seq) error {
	body.From = strings.TrimSpace(r.Get("from"))
	body.To = cmp.Or(strings.TrimSpace(r.Get("to")), sequence(head))
	if body.From == "" {
		to, errTo := moment.Resolve(vw.log, body.To, time.Now())
		first, errFirst := vw.log.First()
		pools, errPools := vw.poolsOf(body)
		if err := cmp.Or(errTo, errFirst, errPools); err != nil {
			return err
		}
		keys, err := vw.lastRevisions(r, pools, 0, to.Seq, revisionsPerPage)
		if err != nil {
			return err
		}
		from := to.Seq
		for _, key := range keys {
			from = max(first.Seq, min(from, key.start-1))
		}
		body.From = sequence(from)
	}
	r.Set("from", body.From)
	r.Set("to", body.To)
	return nil
}

func (vw *viewer) poolsOf(body *changesView) ([]string, error) {
	if body.Pool != "" {
		return []string{body.Pool}, nil
	}
	return vw.log.PoolNames()
}

func (vw *viewer) compare(r *request, q question) (*comparison, error) {
	if vw.comparison != nil && vw.comparison.question == q {
		return vw.comparison, nil
	}
	vw.comparison = nil
	from, errFrom := moment.Resolve(vw.log, q.from, time.Now())
	to, errTo := moment.Resolve(vw.log, q.to, time.Now())
	if err := cmp.Or(errFrom, errTo); err != nil {
		return nil, err
	}
	if from.After(to) {
		return nil, httpError{http.StatusBadRequest, fmt.Sprintf("%q is after %q; swap the two moments", q.from, q.to)}
	}
	before, errFrom := moment.At(vw.log, from.Seq)
	after, errTo := moment.At(vw.log, to.Seq)
	err := cmp.Or(errFrom, errTo)
	if err != nil {
		return nil, err
	}
	c := &comparison{question: q, from: impact.End{Moment: before, Asked: from.Time}, to: impact.End{Moment: after, Asked: to.Time}}
	if c.report, err = impact.Compare(r.ctx, c.from, c.to, q.pool); err != nil {
		return nil, err
	}
	if c.diffs, err = diffsBetween(before, after, q.pool); err != nil {
		return nil, err
	}
	vw.comparison = c
	return c, nil
}

// diffsBetween returns the diff of a pool, or of each, as Edge-LB had it.
func diffsBetween(from, to *moment.Moment, pool string) (diffs []*poolDiff, err error) {
	pools := []string{pool}
	if pool == "" {
		pools = slices.Concat(from.Pools(), to.Pools())
		slices.Sort(pools)
	}
	for _, name := range slices.Compact(pools) {
		before, errBefore := from.Version(name)
		after, errAfter := to.Version(name)
		if err := cmp.Or(errBefore, errAfter); err != nil {
			return nil, err
		}
		if before.Seq != after.Seq {
			diffs = append(diffs, newPoolDiff(name, to.Seq, before.Pool.Redacted(), after.Pool.Redacted()))
		}
	}
	return diffs, nil
}

// addRevisions adds a page of those in the span. It ends with the parameter "until".
func (vw *viewer) addRevisions(r *request, body *changesView, from, to events.Seq) error {
	until, errUntil := r.number("until")
	pools, errPools := vw.poolsOf(body)
	if err := cmp.Or(errUntil, errPools); err != nil {
		return err
	}
	if until != 0 {
		to = min(to, events.Seq(until))
		body.Newest = r.link("changes", "until", "") + "#revisions"
	}
	keys, err := vw.lastRevisions(r, pools, from, to, revisionsPerPage+1)
	if err != nil {
		return err
	}
	if len(keys) > revisionsPerPage {
		body.Older = r.link("changes", "until", sequence(keys[revisionsPerPage].seq)) + "#revisions"
	}
	for _, key := range pageOf(keys, 0, revisionsPerPage) {
		revision, err := vw.revisionAt(r, key.pool, key.seq, shownCauses)
		if err != nil {
			return err
		}
		body.Revisions = append(body.Revisions, revision)
	}
	return nil
}

// addClasses adds a page of the requests that moved, and looks for their causes alone.
func (body *changesView) addClasses(r *request, report *impact.Report) (err error) {
	words := r.filter()
	var selected []*impact.Class
	for i := range report.Classes {
		if c := &report.Classes[i]; len(words) == 0 || words.matches(classText(c)...) {
			selected = append(selected, c)
		}
	}
	body.AllClasses = len(report.Classes)
	if selected, body.ClassPager, err = pageIn(r, "page", "requests", selected, classesPerPage); err != nil {
		return err
	}
	for _, c := range selected {
		body.Classes = append(body.Classes, *c)
	}
	ctx, cancel := context.WithTimeout(r.ctx, causesTimeout)
	defer cancel()
	err = report.FindCauses(ctx, body.Classes)
	for i, c := range selected {
		c.Since = body.Classes[i].Since // for the next visit
	}
	if errors.Is(err, context.DeadlineExceeded) {
		body.IsUnexplained = true
		return r.ctx.Err()
	}
	return err
}

func classText(c *impact.Class) []string {
	texts := []string{c.Headline()}
	for _, fact := range c.Facts() {
		texts = append(texts, fact.Text)
	}
	return texts
}

// addDiffs adds a page of the changes of all the diffs.
func (body *changesView) addDiffs(r *request, diffs []*poolDiff) error {
	var all []diff.Change
	for _, d := range diffs {
		all = append(all, d.changes...)
	}
	page, pager, err := pageIn(r, "lines", "diff", all, changesPerPage)
	body.DiffPager = pager
	skip := max(0, pager.First-1)
	left := len(page)
	for _, d := range diffs {
		shown := pageOf(d.changes, skip, left)
		skip = max(0, skip-len(d.changes))
		left -= len(shown)
		if len(shown) > 0 {
			body.Diffs = append(body.Diffs, shownDiff{d.pool, diff.Summary(d.changes), d.groups(shown)})
		}
	}
	return err
}
