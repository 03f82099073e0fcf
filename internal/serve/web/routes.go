package web

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/inspect/routes"
	"github.com/edgesync/edgesync/internal/inspect/status"
)

const routesPerPage = 100

var routesTemplate = parse("routes")

// routeList is a page of what can be reached, for the template "routes".
type routeList struct {
	// Path, Pool and At say which view it is part of.
	Path, Pool, At string
	Filter         string
	OnlyPublic     bool
	Pools          []poolRoutes
	// All counts the routes before they were filtered.
	All      int
	Pager    pager
	Download string
	// Self leads to this list, and Toggle to it with OnlyPublic the other way.
	Self, Toggle string
	// Idle is a page of the rules that are no routes.
	Idle      []poolRoutes
	IdlePager pager
}

type poolRoutes struct {
	Name string
	// IsOthers says that edgesync only records the pool.
	IsOthers bool
	Trunks   []trunk
}

// reachable is a report, with the question that it answers.
type reachable struct {
	*routes.Report
	question question
}

// question is the key of a cached answer. Later events may add to what is known of
// a moment, so it includes the end of the log.
type question struct {
	pool, from, to string
	head           events.Seq
}

// routes shows what can be reached, in every pool or in one.
func (vw *viewer) routes(r *request) (*view, error) {
	v := &view{template: routesTemplate, Title: "Routes", Section: "routes"}
	m, asked, err := vw.at(r, v)
	if err != nil {
		return nil, err
	}
	if v.Strip, err = vw.stripAt(r, "routes", r.Get("pool"), m, asked); err != nil {
		return nil, err
	}
	v.Body, err = vw.routeList(r, v, m, asked)
	return v, err
}

// routesCSV sends what "edgesync routes -o csv" prints, less what the filter leaves out.
func (p *page) routesCSV(w http.ResponseWriter, r *http.Request) {
	var table bytes.Buffer
	var seq events.Seq
	err := p.viewer.work(r, func(r *request) error {
		m, asked, err := p.viewer.at(r, new(view))
		if err != nil {
			return err
		}
		seq = m.Seq
		report, err := p.viewer.reachableAt(r, m, asked, r.Get("pool"))
		if err != nil {
			return err
		}
		rows, err := newPainter(r, m, asked).selected(report.Routes)
		if err != nil {
			return err
		}
		return routes.WriteCSV(&table, rows)
	})
	if err != nil {
		text(w, statusOf(err), err.Error())
		return
	}
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="routes-at-%d.csv"`, seq))
	_, _ = table.WriteTo(w) // the client has gone
}

// reachableAt returns the routes of a pool, or of all. They must not be modified.
func (vw *viewer) reachableAt(r *request, m *moment.Moment, asked time.Time, pool string) (*routes.Report, error) {
	head, err := vw.log.Head()
	if err != nil {
		return nil, err
	}
	q := question{pool: pool, from: sequence(m.Seq), to: r.Get("at"), head: head.Seq}
	if vw.reachable == nil || vw.reachable.question != q {
		report, err := vw.routeCache.Reachable(r.ctx, m, asked, q.pool)
		if err != nil {
			return nil, err
		}
		vw.reachable = &reachable{report, q}
	}
	return vw.reachable.Report, nil
}

// routeList returns the routes that a request asks for, and adds to the view why some
// may be missing.
func (vw *viewer) routeList(r *request, v *view, m *moment.Moment, asked time.Time) (*routeList, error) {
	report, err := vw.reachableAt(r, m, asked, r.Get("pool"))
	if err != nil {
		return nil, err
	}
	v.warn(report.Unsure...)
	list := &routeList{Path: r.path, Pool: r.Get("pool"), At: r.Get("at"), Filter: r.Get("filter"), OnlyPublic: r.Get("public") != "", All: len(report.Routes)}
	list.Self = r.link(r.path)
	list.Toggle = r.link(r.path, "page", "", "public", "only")
	if list.OnlyPublic {
		list.Toggle = r.link(r.path, "page", "", "public", "")
	}
	if m.Seq != 0 {
		list.Download = address("routes.csv", "pool", list.Pool, "filter", list.Filter, "public", r.Get("public"), "at", r.fixedAt(m))
	}
	p := newPainter(r, m, asked)
	if list.Pools, list.Pager, err = p.page("page", "routes", report.Routes); err != nil {
		return nil, err
	}
	list.Idle, list.IdlePager, err = p.page("idle", "idle", p.idleRows(report))
	return list, err
}

// idleRows returns the rules that are no routes, and has them drawn as such.
func (p *painter) idleRows(report *routes.Report) (rows []*routes.Row) {
	for _, rule := range report.Idle {
		rows = append(rows, rule.Row)
		p.idle[rule.Row] = rule.Why
	}
	return rows
}

// page draws a page of the rows that the request selects. param and id are as for [pageIn].
func (p *painter) page(param, id string, rows []*routes.Row) ([]poolRoutes, pager, error) {
	rows, errSelect := p.selected(rows)
	rows, pager, errPage := pageIn(p.request, param, id, rows, routesPerPage)
	pools, errPools := p.pools(rows)
	return pools, pager, cmp.Or(errSelect, errPage, errPools)
}

// addRoutes adds the first few routes and unserved rules that involve an object.
func (vw *viewer) addRoutes(r *request, in *objectPool, m *moment.Moment, asked time.Time, ref events.Ref) error {
	report, err := vw.reachableAt(r, m, asked, in.Name)
	if err != nil {
		return err
	}
	p := newPainter(r, m, asked)
	isAnothers := func(row *routes.Row) bool { return !slices.Contains(row.Destination.Objects(), ref) }
	served := slices.DeleteFunc(slices.Clone(report.Routes), isAnothers)
	idle := slices.DeleteFunc(p.idleRows(report), isAnothers)
	in.Routes = len(served)
	in.Idle = len(idle)
	in.IsCut = max(in.Routes, in.Idle) > shownRoutes
	pools, err := p.pools(slices.Concat(pageOf(idle, 0, shownRoutes), pageOf(served, 0, shownRoutes)))
	if len(pools) > 0 {
		in.Trunks = pools[0].Trunks
	}
	return err
}

// painter turns the rows of a moment into a picture.
type painter struct {
	request *request
	moment  *moment.Moment
	health  func() (*moment.Health, error)
	// safeguards are filled as they are asked for.
	safeguards map[string]map[events.Ref][]string
	// idle has the rows that are no routes.
	idle map[*routes.Row]routes.Idleness
}

func newPainter(r *request, m *moment.Moment, asked time.Time) *painter {
	health := sync.OnceValues(func() (*moment.Health, error) { return m.Health(asked) })
	return &painter{request: r, moment: m, health: health, safeguards: map[string]map[events.Ref][]string{}, idle: map[*routes.Row]routes.Idleness{}}
}

// selected returns the rows that the request asks for. The filter is put to the very
// text that is shown, and to the names by which other views link to routes.
func (p *painter) selected(rows []*routes.Row) (kept []*routes.Row, err error) {
	words := p.request.filter()
	onlyPublic := p.request.Get("public") != ""
	for _, row := range rows {
		if onlyPublic && !row.AdmitsInternet() {
			continue
		}
		if len(words) > 0 {
			b, err := p.branch(row)
			if err != nil {
				return nil, err
			}
			if !words.matches(searchText(row, &b)...) {
				continue
			}
		}
		kept = append(kept, row)
	}
	return kept, nil
}

func searchText(row *routes.Row, b *branch) []string {
	t := trunkOfRow(row)
	texts := []string{row.Pool, t.Listener, string(row.Example.Scheme) + "://" + b.Requests, b.Target, row.Destination.Backend}
	if b.Unmanaged {
		texts = append(texts, "unmanaged")
	}
	for _, ref := range row.Destination.Objects() {
		texts = append(texts, ref.String())
	}
	return slices.Concat(texts, t.Details, b.Details, b.Warnings)
}

func (p *painter) pools(rows []*routes.Row) (pools []poolRoutes, err error) {
	for _, row := range rows {
		if len(pools) == 0 || pools[len(pools)-1].Name != row.Pool {
			pools = append(pools, poolRoutes{Name: row.Pool, IsOthers: p.moment.OnlyRecords(row.Pool)})
		}
		pool := &pools[len(pools)-1]
		at := slices.IndexFunc(pool.Trunks, func(t trunk) bool { return t.Frontend == row.Destination.Frontend })
		if at < 0 {
			at = len(pool.Trunks)
			pool.Trunks = append(pool.Trunks, trunkOfRow(row))
		}
		b, err := p.branch(row)
		if err != nil {
			return nil, err
		}
		if row.Example.Scheme != "" {
			b.Why = address("why", "url", row.Example.String(), "pool", row.Pool, "at", p.request.Get("at"))
		}
		pool.Trunks[at].Branches = append(pool.Trunks[at].Branches, b)
	}
	return pools, nil
}

func trunkOfRow(row *routes.Row) trunk {
	t := trunkOf(row.Destination.Frontend, row.Ports)
	reach := "private"
	if row.Public {
		reach = "public"
	}
	t.Details = append([]string{reach}, row.Addresses...)
	return t
}

func (p *painter) branch(row *routes.Row) (branch, error) {
	b := branchOf(requestsOf(row.Host, row.Path), &row.Destination)
	if p.request.Get("at") != "" {
		b.Target = inThePast(b.Target)
	}
	if len(row.Certificates) > 0 {
		b.Details = append(b.Details, "certificate "+strings.Join(row.Certificates, " or "))
	}
	for _, doubt := range row.Doubts {
		b.Warnings = append(b.Warnings, "unsure: "+doubt+" is unmanaged, and may act first")
	}
	if row.Unconfirmed != "" {
		b.Warnings = append(b.Warnings, "unsure: "+row.Unconfirmed)
	}
	b.Warnings = append(b.Warnings, p.safeguardsOf(row.Pool)[row.Owner]...)
	if why, isIdle := p.idle[row]; isIdle {
		b.markIdle(why)
		return b, nil
	}
	health, err := p.health()
	if err != nil || row.Outcome != routing.Forwarded {
		return b, err
	}
	outage, err := health.Outage(row.Pool, row.Destination.Backend)
	b.addOutage(outage)
	return b, err
}

// safeguardsOf says, for each such owner in a pool, why its entries may not be what
// it asks for.
func (p *painter) safeguardsOf(pool string) map[events.Ref][]string {
	if p.safeguards[pool] == nil {
		reasons := map[events.Ref][]string{}
		st := status.Safeguards(p.moment, pool)
		for _, pin := range st.ObjectPins {
			reasons[pin.Object] = append(reasons[pin.Object], "pinned to revision "+pin.Revision)
		}
		for _, kept := range st.Kept() {
			reasons[kept.Owner] = append(reasons[kept.Owner], "kept as it was: "+string(kept.Kind))
		}
		p.safeguards[pool] = reasons
	}
	return p.safeguards[pool]
}
