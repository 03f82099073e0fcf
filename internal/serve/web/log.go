package web

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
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
	// maxSearched bounds the events that one request tests against a filter.
	maxSearched = 5000
	// maxEventText bounds what is shown of one event, which may hold a whole pool.
	maxEventText = 64 << 10
)

var logTemplate, eventTemplate = parse("log"), parse("event")

// logRow is an event in a list. The script makes rows of its JSON too.
type logRow struct {
	Seq     events.Seq  `json:"seq"`
	Time    string      `json:"time"`
	Type    events.Type `json:"type"`
	Subject string      `json:"subject"`
	Text    string      `json:"text"`
}

func rowOf(e *events.Event, actor history.Actor) logRow {
	return logRow{e.Seq, clock(e.Time), e.Type, display.Text(history.Subject(e)), display.Text(history.Describe(e, actor))}
}

type logView struct {
	Pool, Object string
	Rows         []logRow
	// From and To are the ends of what was searched.
	From, To events.Seq
	// Feed is where newer events are to be had, unless the view is of the past.
	Feed          string
	Older, Latest string
}

// rows returns the last page of the selected events in a stretch, oldest first.
func (vw *viewer) rows(r *request, from, to events.Seq) (rows []logRow, err error) {
	filter := history.Filter{Pool: strings.TrimSpace(r.Get("pool"))}
	if object := strings.TrimSpace(r.Get("object")); object != "" {
		if filter.Object, err = history.ParseRef(object); err != nil {
			return nil, httpError{http.StatusBadRequest, err.Error()}
		}
	}
	if filter == (history.Filter{}) {
		from = max(from, to-min(to, eventsPerPage)+1)
	}
	if vw.follower == nil || vw.filter != filter {
		vw.filter, vw.follower = filter, filter.Follow(vw.log)
	}
	rows = []logRow{}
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
	return rows[max(0, len(rows)-eventsPerPage):], nil
}

func (vw *viewer) logView(r *request) (*view, error) {
	first, errFirst := vw.log.First()
	head, errHead := vw.log.Head()
	err := cmp.Or(errFirst, errHead)
	body := &logView{Pool: r.Get("pool"), Object: r.Get("object"), To: head.Seq}
	v := &view{template: logTemplate, Title: "Log", Section: "log", Body: body}
	if text := strings.TrimSpace(r.Get("at")); text == "" {
		body.Feed = r.link("log.json", "after", sequence(head.Seq))
	} else if err == nil {
		var point moment.Point
		point, err = moment.Resolve(vw.log, text, time.Now())
		body.To = point.Seq
		body.Latest = r.link("log", "at", "")
		v.Notes = point.Notes
	}
	if err != nil {
		return nil, err
	}

	body.From = max(first.Seq, body.To-min(body.To, maxSearched)+1)
	body.Rows, err = vw.rows(r, body.From, body.To)
	if len(body.Rows) == eventsPerPage {
		body.From = body.Rows[0].Seq
	}
	slices.Reverse(body.Rows)
	if body.From > max(first.Seq, 1) {
		body.Older = r.link("log", "at", sequence(body.From-1))
	}
	return v, err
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
		first, errFirst := p.viewer.log.First()
		head, errHead := p.viewer.log.Head()
		err := cmp.Or(errAfter, errFirst, errHead)
		if err != nil {
			return err
		}
		from := max(events.Seq(after)+1, first.Seq, head.Seq-min(head.Seq, maxSearched)+1)
		feed.Rows, err = p.viewer.rows(r, from, head.Seq)
		feed.Next = r.link("log.json", "after", sequence(head.Seq))
		feed.Gap = from > events.Seq(after)+1 || events.Seq(after) > head.Seq || len(feed.Rows) == eventsPerPage
		return err
	})
	if err != nil {
		text(w, statusOf(err), err.Error())
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = display.JSON(w, feed) // the client has gone
}

type eventView struct {
	logRow
	Pool, Object, Hash, JSON string
	Cut                      bool
	Older, Newer             events.Seq
}

func (vw *viewer) event(r *request) (*view, error) {
	n, errSeq := r.number("seq")
	first, errFirst := vw.log.First()
	head, errHead := vw.log.Head()
	if err := cmp.Or(errSeq, errFirst, errHead); err != nil {
		return nil, err
	}
	seq := events.Seq(n)
	if seq < max(first.Seq, 1) || seq > head.Seq {
		return nil, httpError{http.StatusNotFound, fmt.Sprintf("there is no event %d; the log runs from %d to %d", seq, first.Seq, head.Seq)}
	}
	record, err := vw.log.Record(seq)
	if err != nil {
		return nil, err
	}
	actor, err := history.NewActors(vw.log).Of(&record.Event)
	if err != nil {
		return nil, err
	}
	var indented bytes.Buffer
	if err := json.Indent(&indented, record.JSON, "", "  "); err != nil {
		return nil, err
	}
	body := eventView{logRow: rowOf(&record.Event, actor), Pool: record.Pool, Hash: record.Hash.String(), Cut: indented.Len() > maxEventText}
	body.JSON = strings.ToValidUTF8(string(indented.Next(maxEventText)), "")
	if record.Object != nil {
		body.Object = record.Object.String()
	}
	if seq > first.Seq {
		body.Older = seq - 1
	}
	if seq < head.Seq {
		body.Newer = seq + 1
	}
	return &view{template: eventTemplate, Title: fmt.Sprintf("Event %d", seq), Section: "log", Body: body}, nil
}
