package web

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/inspect/why"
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

// verbatimFacts may have others' words without quotes, and so keep their tense.
var verbatimFacts = []string{"rule", "policy", "problem", "kept", "cause"}

func answerOf(a *why.Answer, isPast bool) answer {
	shown := answer{URL: a.URL, Pool: a.Pool, Verdict: a.Verdict(), Facts: a.Facts()}
	inTense := func(text string) string { return text }
	if isPast {
		inTense = inThePast
	}
	shown.Verdict = inTense(shown.Verdict)
	for i, fact := range shown.Facts {
		if !slices.Contains(verbatimFacts, fact.Label) {
			shown.Facts[i].Text = inTense(fact.Text)
		}
	}
	if a.Frontend.Name == "" || a.Outcome == routing.WrongProtocol {
		return shown
	}
	var ports []int
	if a.Frontend.Port != 0 {
		ports = []int{a.Frontend.Port}
	}
	b := branchOf(cmp.Or(a.Match, inTense("no rule matches")), &a.Destination)
	b.Target = inTense(b.Target)
	b.addOutage(a.Outage)
	shown.Picture = new(trunkOf(a.Frontend, ports))
	shown.Picture.Branches = []branch{b}
	return shown
}
