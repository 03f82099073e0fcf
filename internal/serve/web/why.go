package web

import (
	"net/http"
	"time"

	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/inspect/why"
)

// whyTimeout bounds the search back through a pool's versions.
const whyTimeout = 2 * time.Second

var whyTemplate = parse("why")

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
	v.Title = "Why " + x.URL
	v.Body = x
	return v, nil
}
