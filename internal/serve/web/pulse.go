package web

import (
	"net/http"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/text/display"
)

// alert is what the daemon says of itself now. The log may not have it: a store
// that fails cannot record that.
type alert struct {
	Text string `json:"text"`
	// Behind says that the log may lack changes, so that no view can be trusted.
	Behind bool `json:"behind"`
}

// pulse is how the daemon and its log stand. Every view starts with one, and its
// script asks for the next. It is not a stable API.
type pulse struct {
	Alerts []alert    `json:"alerts"`
	Seq    events.Seq `json:"seq"`
	// Last describes the event at Seq, for a view that is older.
	Last string `json:"last,omitempty"`
}

// pulse takes no turn among the views, so a slow one delays no warning.
func (p *page) pulse() pulse {
	now := pulse{Alerts: []alert{}}
	warn := func(text string, behind bool) { now.Alerts = append(now.Alerts, alert{display.Text(text), behind}) }
	if reason := p.config.NotReady(); reason != "" {
		warn("Changes are neither recorded nor written now, so this page may be out of date: "+reason, true)
	} else if reason := p.config.Held(); reason != "" {
		warn("This daemon is not writing now: "+reason, false)
	}
	for _, warning := range p.config.Warnings() {
		warn(warning, false)
	}
	head, err := p.config.Log.Head()
	if err != nil {
		warn("The log cannot be read: "+err.Error(), true)
	}
	now.Seq = head.Seq
	return now
}

func (p *page) servePulse(w http.ResponseWriter, r *http.Request) {
	now := p.pulse()
	if r.URL.Query().Get("seen") != sequence(now.Seq) && now.Seq != 0 {
		record, err := p.config.Log.Record(now.Seq)
		if err != nil {
			text(w, http.StatusInternalServerError, err.Error())
			return
		}
		now.Last = display.Text(display.Join(history.Subject(&record.Event), string(record.Type), history.Describe(&record.Event, history.Actor{})))
	}
	w.Header().Set("Content-Type", "application/json")
	_ = display.JSON(w, now) // the client has gone
}
