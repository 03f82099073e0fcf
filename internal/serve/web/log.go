package web

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/text/display"
)

const (
	eventsPerPage = 100
	// maxSearched bounds the events that one search tests against a filter.
	maxSearched = 5000
)

var logTemplate = parse("log")

// logRow is an event in a list. The script makes rows of its JSON too.
type logRow struct {
	Seq     events.Seq  `json:"seq"`
	Time    string      `json:"time"`
	Type    events.Type `json:"type"`
	Subject string      `json:"subject"`
	// Link leads to the subject, if that is an object.
	Link string `json:"link"`
	Text string `json:"text"`
}

func rowOf(e *events.Event, actor history.Actor) logRow {
	row := logRow{Seq: e.Seq, Time: clock(e.Time), Type: e.Type, Subject: display.Text(history.Subject(e)), Text: display.Text(history.Describe(e, actor))}
	if e.Object != nil {
		row.Link = objectLink(e.Object.Ref)
	}
	return row
}

type logView struct {
	Pool, Object string
	Rows         []logRow
	// From and To are the ends of what was searched.
	From, To events.Seq
	// Feed is where newer events are to be had, unless the view is of the past.
	Feed                 string
	Older, Newer, Latest string
}

func (r *request) logFilter() (filter history.Filter, err error) {
	filter.Pool = strings.TrimSpace(r.Get("pool"))
	if object := strings.TrimSpace(r.Get("object")); object != "" {
		if filter.Object, err = history.ParseRef(object); err != nil {
			return filter, httpError{http.StatusBadRequest, err.Error()}
		}
	}
	return filter, nil
}

// rows returns the selected events in a stretch, oldest first.
func (vw *viewer) rows(r *request, filter history.Filter, from, to events.Seq) ([]logRow, error) {
	if vw.follower == nil || vw.filter != filter {
		vw.filter, vw.follower = filter, filter.Follow(vw.log)
	}
	rows := []logRow{}
	actors := history.NewActors(vw.log)
	for record, err := range vw.follower.Records(r.ctx, from, to) {
		if err != nil {
			return nil, err
		}
		actor, err := actors.Of(&record.Event)
		if err != nil {
			return nil, err
		}
		rows = append(rows, rowOf(&record.Event, actor))
	}
	return rows, nil
}

// searchSize returns how many events are searched for one page.
func searchSize(filter history.Filter) events.Seq {
	if filter == (history.Filter{}) {
		return eventsPerPage
	}
	return maxSearched
}

// logView shows the page that starts at "from", or else the one that ends at "at"
// or at the present.
func (vw *viewer) logView(r *request) (*view, error) {
	first, errFirst := vw.log.First()
	head, errHead := vw.log.Head()
	filter, errFilter := r.logFilter()
	from, errFrom := r.number("from")
	if err := cmp.Or(errFirst, errHead, errFilter, errFrom); err != nil {
		return nil, err
	}
	body := &logView{Pool: r.Get("pool"), Object: r.Get("object"), To: head.Seq, Latest: r.link("log", "at", "", "from", "")}
	v := &view{template: logTemplate, Title: "Log", Section: "log", Body: body}

	var err error
	switch at := strings.TrimSpace(r.Get("at")); {
	case from != 0:
		body.From = max(first.Seq, events.Seq(from))
		err = vw.searchForwards(r, filter, body)
	case at == "":
		body.Feed = r.link("log.json", "after", sequence(head.Seq))
		err = vw.searchBackwards(r, filter, first.Seq, body)
	default:
		point, errPoint := moment.Resolve(vw.log, at, time.Now())
		if errPoint != nil {
			return nil, errPoint
		}
		body.To = point.Seq
		v.Notes = point.Notes
		err = vw.searchBackwards(r, filter, first.Seq, body)
	}
	slices.Reverse(body.Rows)
	if body.From > max(first.Seq, 1) {
		body.Older = r.link("log", "at", sequence(min(body.From-1, head.Seq)), "from", "")
	}
	if body.To < head.Seq {
		body.Newer = r.link("log", "at", "", "from", sequence(body.To+1))
	}
	return v, err
}

// searchForwards fills in the page that starts at body.From and ends by body.To.
func (vw *viewer) searchForwards(r *request, filter history.Filter, body *logView) (err error) {
	body.To = min(body.To, body.From+searchSize(filter)-1)
	body.Rows, err = vw.rows(r, filter, body.From, body.To)
	if len(body.Rows) > eventsPerPage {
		body.Rows = body.Rows[:eventsPerPage]
		body.To = body.Rows[eventsPerPage-1].Seq
	}
	return err
}

// searchBackwards fills in the page that ends at body.To. It passes over the
// stretch in which an object has no event, however long that is.
func (vw *viewer) searchBackwards(r *request, filter history.Filter, first events.Seq, body *logView) (err error) {
	search := func(to events.Seq) {
		body.From = max(first, to-min(to, searchSize(filter))+1)
		body.Rows, err = vw.rows(r, filter, body.From, to)
	}
	search(body.To)
	if err == nil && len(body.Rows) == 0 && body.From > first && filter.Object != (events.Ref{}) {
		index, err := vw.objectIndex(r)
		if err != nil {
			return err
		}
		if seqs := index.Events(filter.Object, body.From-1); len(seqs) > 0 {
			// Its attribution, or a standby's sight of its write, comes after the last.
			search(min(body.From-1, seqs[len(seqs)-1]+maxSearched/2))
		}
	}
	if len(body.Rows) > eventsPerPage {
		body.Rows = body.Rows[len(body.Rows)-eventsPerPage:]
		body.From = body.Rows[0].Seq
	}
	return err
}

// newEvents feeds the script of the live log. It is not a stable API.
func (p *page) newEvents(w http.ResponseWriter, r *http.Request) {
	var feed struct {
		Rows []logRow `json:"rows"`
		Next string   `json:"next"`
		// Gap says that events between the last answer and these were left out.
		Gap bool `json:"gap"`
	}
	err := p.viewer.work(r, func(r *request) error {
		after, errAfter := r.number("after")
		filter, errFilter := r.logFilter()
		first, errFirst := p.viewer.log.First()
		head, errHead := p.viewer.log.Head()
		err := cmp.Or(errAfter, errFilter, errFirst, errHead)
		if err != nil {
			return err
		}
		from := max(events.Seq(after)+1, first.Seq, head.Seq-min(head.Seq, searchSize(filter))+1)
		rows, err := p.viewer.rows(r, filter, from, head.Seq)
		feed.Rows = pageOf(rows, 0, eventsPerPage)
		feed.Next = r.link("log.json", "after", sequence(head.Seq))
		feed.Gap = from > events.Seq(after)+1 || events.Seq(after) > head.Seq || len(rows) > eventsPerPage
		return err
	})
	if err != nil {
		text(w, statusOf(err), err.Error())
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = display.JSON(w, feed) // the client has gone
}
