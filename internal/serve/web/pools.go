package web

import (
	"time"

	"github.com/edgesync/edgesync/internal/inspect/audit"
)

const (
	poolsPerPage = 100
	maxDeleted   = 10
	maxProblems  = 20
)

var poolsTemplate = parse("pools")

type poolsView struct {
	*audit.Status
	Rows    []poolRow
	Pager   pager
	Deleted []audit.DeletedPool
	// Snags are the first few of all the rows, and MoreSnags counts the rest.
	Snags     []audit.Snag
	MoreSnags int
}

type poolRow struct {
	audit.PoolStatus
	Link  string
	Snags []audit.Snag
	// Tally counts the snags of each kind.
	Tally map[audit.SnagKind]int
}

// poolRowOf leaves out the problems that the pin or a snag tells.
func poolRowOf(r *request, pool *audit.PoolStatus) poolRow {
	row := poolRow{*pool, r.link("pool", "pool", pool.Name, "page", ""), pool.Snags(), map[audit.SnagKind]int{}}
	row.Problems = pool.OtherProblems()
	for _, snag := range row.Snags {
		row.Tally[snag.Kind]++
	}
	return row
}

func (d *desk) pools(r *request) (*view, error) {
	v := &view{template: poolsTemplate, Title: "Pools", Section: "pools"}
	skip, err := r.skip(poolsPerPage)
	if err != nil {
		return nil, err
	}
	moment, asked, err := d.at(r, v)
	if err != nil {
		return nil, err
	}
	names := moment.Pools()
	body := &poolsView{Pager: r.pager("./", skip, poolsPerPage, len(names))}
	if body.Status, err = moment.Status(instant(moment, asked), pageOf(names, min(skip, max(len(names)-1, 0)), poolsPerPage)...); err != nil {
		return nil, err
	}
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
		body.Snags = append(body.Snags, body.Rows[i].Snags...)
	}
	body.Snags, body.MoreSnags = pageOf(body.Snags, 0, maxProblems), max(0, len(body.Snags)-maxProblems)
	body.Deleted, err = moment.Deleted(maxDeleted)
	v.Body = body
	return v, err
}

// instant is the time by which certificates are judged.
func instant(moment *audit.Moment, asked time.Time) time.Time {
	if asked.IsZero() {
		return moment.Time
	}
	return asked
}
