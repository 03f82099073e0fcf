package web

import (
	"slices"
	"time"

	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/inspect/status"
)

const (
	poolsPerPage = 100
	maxDeleted   = 10
	maxProblems  = 20
)

var poolsTemplate = parse("pools")

type poolsView struct {
	*status.Status
	Rows    []poolRow
	Pager   pager
	Deleted []moment.DeletedPool
	// Kept are the first few of all the rows, and MoreKept counts the rest.
	Kept     []status.Kept
	MoreKept int
}

type poolRow struct {
	status.Pool
	Link string
	Kept []status.Kept
	// Tally counts the kept owners of each kind.
	Tally map[status.KeptKind]int
}

// poolRowOf leaves out the problems that the pin or a kept owner tells.
func poolRowOf(r *request, pool *status.Pool) poolRow {
	row := poolRow{*pool, r.link("pool", "pool", pool.Name, "page", ""), pool.Kept(), map[status.KeptKind]int{}}
	row.Problems = pool.OtherProblems()
	for _, kept := range row.Kept {
		row.Tally[kept.Kind]++
	}
	return row
}

func (vw *viewer) pools(r *request) (*view, error) {
	v := &view{template: poolsTemplate, Title: "Pools", Section: "pools"}
	skip, err := r.skip(poolsPerPage)
	if err != nil {
		return nil, err
	}
	m, asked, err := vw.at(r, v)
	if err != nil {
		return nil, err
	}
	// Ours come first, and others' pools fill the pages after them.
	others := slices.DeleteFunc(m.Pools(), m.State().Knows)
	names := append(m.State().Pools(), others...)
	body := &poolsView{Pager: r.pager("./", skip, poolsPerPage, len(names))}
	if body.Status, err = status.Of(m, instant(m, asked), pageOf(names, min(skip, max(len(names)-1, 0)), poolsPerPage)...); err != nil {
		return nil, err
	}
	v.Warnings = append(v.Warnings, body.Unread...)
	if held := body.Daemon.Held; held != "" {
		v.Warnings = append(v.Warnings, "nothing is written: "+held)
	}
	if standby := body.Daemon.Standby; standby != "" {
		v.Warnings = append(v.Warnings, "this replica is a standby: "+standby)
	}
	for _, pool := range body.Pools {
		body.Rows = append(body.Rows, poolRowOf(r, &pool))
	}
	for i := range body.Rows {
		body.Kept = append(body.Kept, body.Rows[i].Kept...)
	}
	body.Kept, body.MoreKept = pageOf(body.Kept, 0, maxProblems), max(0, len(body.Kept)-maxProblems)
	body.Deleted, err = m.Deleted(maxDeleted)
	v.Body = body
	return v, err
}

// instant is the time by which certificates are judged.
func instant(m *moment.Moment, asked time.Time) time.Time {
	if asked.IsZero() {
		return m.Time
	}
	return asked
}
