package web

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/inspect/routes"
	"github.com/edgesync/edgesync/internal/inspect/why"
	"github.com/edgesync/edgesync/internal/text/display"
)

// whyTimeout bounds the search back through a pool's versions.
const whyTimeout = 2 * time.Second

var whyTemplate = parse("why")

type whyView struct {
	URL string
	// Link leads to this answer at this moment, and Routes to those of its host.
	Link, Routes string
	Answers      []answer
	Unplaced     []why.Loser
}

type answer struct {
	URL, Pool, Verdict string
	// Picture is nil if no frontend takes the request.
	Picture *trunk
	Facts   []why.Fact
}

func (vw *viewer) why(r *request) (*view, error) {
	v := &view{template: whyTemplate, Title: "Why", Section: "why"}
	if r.Get("url") == "" {
		return v, nil
	}
	url, err := routing.ParseURL(r.Get("url"))
	if err != nil {
		return nil, httpError{http.StatusBadRequest, err.Error()}
	}
	m, asked, err := vw.at(r, v)
	if err != nil {
		return nil, err
	}
	x, err := why.Explain(r.ctx, m, why.Question{URL: url, Pool: r.Get("pool"), Asked: asked, Timeout: whyTimeout})
	if err != nil {
		return nil, err
	}
	if note := x.Note(); note != "" {
		v.Notes = append(v.Notes, note)
	}
	v.warn(m.Unread()...)
	body := &whyView{URL: x.URL, Unplaced: x.Unplaced, Routes: address("routes", "filter", url.Host, "at", r.Get("at"))}
	if m.Seq != 0 {
		body.Link = r.link("why", "at", r.fixedAt(m))
	}
	for i := range x.Answers {
		body.Answers = append(body.Answers, answerOf(&x.Answers[i], v.Past != nil))
	}
	v.Title = "Why " + x.URL
	v.Body = body
	return v, nil
}

func answerOf(a *why.Answer, isPast bool) answer {
	shown := answer{URL: a.URL, Pool: a.Pool, Verdict: a.Verdict(), Facts: a.Facts()}
	if isPast {
		shown.Verdict = inThePast(shown.Verdict)
		for i, fact := range shown.Facts {
			if pin := a.Pin; fact.Label == "pinned" {
				shown.Facts[i].Text = fmt.Sprintf("%s was pinned to revision %s by %s%s", pin.Subject(a.Pool), pin.Revision, pin.By, display.Aside(pin.Reason))
			}
		}
	}
	if a.Frontend.Name == "" || a.Outcome == routing.WrongProtocol {
		return shown
	}
	var ports []int
	if a.Frontend.Port != 0 {
		ports = []int{a.Frontend.Port}
	}
	b := branchOf(cmp.Or(a.Match, "no rule matches"), &a.Destination)
	b.addOutage(a.Outage)
	shown.Picture = new(trunkOf(a.Frontend, ports))
	shown.Picture.Branches = []branch{b}
	return shown
}

var pastVerbs = map[string]string{"goes": "went", "gets": "got", "is": "was", "reaches": "reached"}

// inThePast changes the verb that starts a verdict. The rest may be users' text.
func inThePast(verdict string) string {
	if rest, hasDoubts := strings.CutPrefix(verdict, routes.ByRulesAlone); hasDoubts {
		return routes.ByRulesAlone + inThePast(rest)
	}
	verb, rest, _ := strings.Cut(verdict, " ")
	return cmp.Or(pastVerbs[verb], verb) + " " + rest
}
