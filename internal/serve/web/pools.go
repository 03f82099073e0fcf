package web

import (
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/inspect/status"
)

const (
	poolsPerPage    = 100
	troublesPerPage = 100
	maxDeleted      = 10
	// firstTroubles is how many the first view and a pool's show.
	firstTroubles = 5
)

var poolsTemplate, problemsTemplate = parse("pools"), parse("problems")

// badge is a state in plain words.
type badge struct {
	Text string
	Tone tone
}

// tone is the class that colours a badge.
type tone string

const (
	neutral tone = ""
	good    tone = "good"
	warning tone = "warning"
	bad     tone = "bad"
)

type poolsView struct {
	*status.Status
	Troubles           troubleSummary
	Pinned, Rows       []poolRow
	Pager, OthersPager pager
	Deleted            []moment.DeletedPool
}

// troubleSummary is the first few of Count troubles. Link leads to them all.
type troubleSummary struct {
	First []status.Trouble
	Count int
	Link  string
}

func summarize(troubles []status.Trouble, pool string) troubleSummary {
	return troubleSummary{pageOf(troubles, 0, firstTroubles), len(troubles), address("problems", "pool", pool)}
}

type poolRow struct {
	status.Pool
	Link         string
	TroubleCount int
}

func poolRowOf(r *request, pool *status.Pool) poolRow {
	return poolRow{Pool: *pool, Link: address("pool", "pool", pool.Name, "at", r.Get("at"), "zoom", r.Get("zoom"))}
}

// Badge sums up the pool's writes, instances and problems, by the worst of them.
func (p poolRow) Badge() badge {
	switch {
	case p.State == status.Failing:
		return badge{"failing", bad}
	case p.Rollout.State == events.Tainted:
		return badge{"change refused", bad}
	case p.Pin != nil:
		return badge{"pinned", "pinned"}
	case p.State == status.Pending:
		return badge{"change waiting", warning}
	case !p.Exists:
		return badge{"not in Edge-LB", warning}
	case p.Rollout.State == events.Partial:
		return badge{"live on some instances", warning}
	case len(p.OtherProblems())+len(p.Kept())+len(p.ObjectPins) > 0:
		return badge{"needs attention", warning}
	case p.Rollout.State == events.Unreachable:
		return badge{"written, cannot be checked", warning}
	case p.Rollout.State == events.InSync:
		return badge{"up to date", good}
	}
	return badge{"written", neutral}
}

// survey returns the status of some pools or of all, and what is wrong.
func survey(m *moment.Moment, asked time.Time, pools ...string) (*status.Status, []status.Trouble, error) {
	st, err := status.Of(m, instant(m, asked), pools...)
	if err != nil {
		return nil, nil, err
	}
	troubles, err := status.Troubles(m, st, instant(m, asked))
	return st, troubles, err
}

func (vw *viewer) pools(r *request) (*view, error) {
	v := &view{template: poolsTemplate, Title: "Pools", Section: "pools"}
	m, asked, err := vw.at(r, v)
	if err != nil {
		return nil, err
	}
	st, troubles, err := survey(m, asked)
	if err != nil {
		return nil, err
	}
	v.Warnings = append(v.Warnings, st.Unread...)
	// Of the present, the alerts say as much.
	if held := st.Daemon.Held; held != "" && v.Past != nil {
		v.Warnings = append(v.Warnings, "nothing was written: "+held)
	}
	if standby := st.Daemon.Standby; standby != "" && v.Past != nil {
		v.Warnings = append(v.Warnings, "this replica was a standby: "+standby)
	}
	if v.Strip, err = vw.stripAt(r, "./", "", m, asked); err != nil {
		return nil, err
	}

	body := &poolsView{Status: st, Troubles: summarize(troubles, "")}
	counts := map[string]int{}
	for _, t := range troubles {
		counts[t.Pool]++
	}
	for _, pool := range st.Pools {
		row := poolRowOf(r, &pool)
		row.TroubleCount = counts[pool.Name]
		if len(pool.Pins()) > 0 {
			body.Pinned = append(body.Pinned, row)
		}
		body.Rows = append(body.Rows, row)
	}
	if body.Rows, body.Pager, err = pageIn(r, "page", "pools", body.Rows, poolsPerPage); err != nil {
		return nil, err
	}
	if st.Others, body.OthersPager, err = pageIn(r, "others", "others", st.Others, poolsPerPage); err != nil {
		return nil, err
	}
	body.Deleted, err = m.Deleted(maxDeleted)
	v.Body = body
	return v, err
}

type problemsView struct {
	Pool     string
	Troubles []status.Trouble
	Pager    pager
}

// problems lists all that is wrong, or all that is in one pool.
func (vw *viewer) problems(r *request) (*view, error) {
	v := &view{template: problemsTemplate, Title: "Problems", Section: "pools"}
	m, asked, err := vw.at(r, v)
	if err != nil {
		return nil, err
	}
	var pools []string
	if r.Get("pool") != "" {
		pools = append(pools, r.Get("pool"))
	}
	_, troubles, err := survey(m, asked, pools...)
	if err != nil {
		return nil, err
	}
	body := &problemsView{Pool: r.Get("pool")}
	v.Body = body
	body.Troubles, body.Pager, err = pageIn(r, "page", "main", troubles, troublesPerPage)
	return v, err
}

// instant is the time by which certificates are judged.
func instant(m *moment.Moment, asked time.Time) time.Time {
	if asked.IsZero() {
		return m.Time
	}
	return asked
}
