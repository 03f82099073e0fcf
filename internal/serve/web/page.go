package web

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"errors"
	"html/template"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/text/display"
	"github.com/edgesync/edgesync/store"
)

//go:embed static templates
var files embed.FS

const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'self'; frame-ancestors 'none'; require-trusted-types-for 'script'"

const (
	// workLimit bounds a request's wait for its turn together with its work.
	workLimit = 20 * time.Second
	// sendLimit is how long a client may take to read an answer.
	sendLimit = 30 * time.Second
	maxQuery  = 8 << 10
)

// page serves the views. They link to each other relative to the first view,
// so a proxy can mount them under any prefix.
type page struct {
	config Config
	viewer *viewer
}

// view is what a route wants shown: a template and its data.
type view struct {
	template func() *template.Template
	// redirect, if set, is the address to go to instead.
	redirect string
	Title    string
	// Section is the entry of the navigation that it belongs under.
	Section string
	// Root leads from its address to the first view's, and Self back again.
	Root, Self string
	// Query and At fill the search box.
	Query, At string
	// Pulse is from before it was built. IsPresent says that later events outdate it.
	Pulse     pulse
	IsPresent bool
	// Notes say what was understood, and Warnings what is not known.
	Notes, Warnings []string
	// Past is nil for the present, and Strip for a view that has none.
	Past  *past
	Strip *strip
	Body  any
}

func (p *page) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /static/{file}", http.FileServerFS(files))
	mux.Handle("GET /{$}", p.html((*viewer).pools))
	mux.Handle("GET /pool", p.html((*viewer).pool))
	mux.Handle("GET /changes", p.html((*viewer).changes))
	mux.Handle("GET /routes", p.html((*viewer).routes))
	mux.HandleFunc("GET /routes.csv", p.routesCSV)
	mux.Handle("GET /why", p.html((*viewer).why))
	mux.Handle("GET /log", p.html((*viewer).logView))
	mux.Handle("GET /event", p.html((*viewer).event))
	mux.Handle("GET /objects/{object...}", p.html((*viewer).object))
	mux.Handle("GET /search", p.html((*viewer).search))
	mux.Handle("GET /problems", p.html((*viewer).problems))
	mux.HandleFunc("GET /pulse.json", p.servePulse)
	mux.HandleFunc("GET /log.json", p.newEvents)
	mux.Handle("GET /", p.html(func(*viewer, *request) (*view, error) {
		return nil, httpError{http.StatusNotFound, "there is no such page"}
	}))
	return mux
}

// guard keeps other sites from reading routes through a visitor's browser, and
// bounds their requests.
func (p *page) guard(routes http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "no-referrer")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		switch {
		case !p.answersTo(r.Host):
			text(w, http.StatusForbidden, "This page does not answer to that host name. If the name is yours, add it to --page-hosts.")
		case len(r.URL.RawQuery) > maxQuery:
			text(w, http.StatusRequestURITooLong, "The query is too long.")
		default:
			_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(workLimit + sendLimit)) // not every writer has one
			routes.ServeHTTP(w, r)
		}
	})
}

// httpError is an error with a status of its own.
type httpError struct {
	status int
	reason string
}

func (r httpError) Error() string { return r.reason }

func statusOf(err error) int {
	var refused httpError
	switch {
	case errors.As(err, &refused):
		return refused.status
	case errors.Is(err, moment.ErrBadMoment):
		return http.StatusBadRequest
	case errors.Is(err, moment.ErrNoPool), errors.Is(err, store.ErrCompacted):
		return http.StatusNotFound
	case errors.Is(err, context.DeadlineExceeded):
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}

// html builds a view whole before any of it is sent, so a slow client holds
// nothing but its own copy.
func (p *page) html(build func(*viewer, *request) (*view, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var v *view
		status := http.StatusOK
		pulse := p.pulse()
		err := p.viewer.work(r, func(req *request) (err error) {
			v, err = build(p.viewer, req)
			return err
		})
		if err != nil {
			status = statusOf(err)
			v = &view{template: errorTemplate, Title: http.StatusText(status), Body: err.Error()}
			if status == http.StatusServiceUnavailable {
				v.Body = "that takes longer than the page allows; try again, or use the command line"
			}
		}
		if v.redirect != "" {
			// http.Redirect would make the address absolute, and so drop a proxy's prefix.
			w.Header().Set("Location", v.redirect)
			w.WriteHeader(http.StatusSeeOther)
			return
		}
		query := r.URL.Query()
		v.Pulse = pulse
		v.IsPresent = cmp.Or(query.Get("at"), query.Get("to"), query.Get("seq")) == ""
		v.Root = "./" + strings.Repeat("../", strings.Count(r.URL.EscapedPath(), "/")-1)
		v.Self = "." + r.URL.RequestURI()
		v.Query = cmp.Or(query.Get("q"), query.Get("url"))
		v.At = query.Get("at")

		var rendered, safe bytes.Buffer
		tmpl := template.Must(v.template().Clone()).Funcs(momentFuncs(v.At))
		if err := tmpl.Execute(&rendered, v); err != nil {
			text(w, http.StatusInternalServerError, "render the page: "+err.Error())
			return
		}
		// Escaping markup leaves the characters that reorder or hide text.
		for line := range strings.SplitSeq(rendered.String(), "\n") {
			safe.WriteString(display.Text(line) + "\n")
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Length", strconv.Itoa(safe.Len()))
		w.WriteHeader(status)
		_, _ = safe.WriteTo(w) // the client has gone
	})
}

// parse leaves the work to the first request, so that no command's start pays for it.
func parse(name string) func() *template.Template {
	return sync.OnceValue(func() *template.Template {
		return template.Must(template.New("layout.html").Funcs(template.FuncMap{
			"clock":     clock,
			"count":     display.Count,
			"object":    objectLink,
			"breakable": breakable,
		}).Funcs(momentFuncs("")).ParseFS(files, "templates/layout.html", "templates/time.html", "templates/parts.html", "templates/"+name+".html"))
	})
}

var separator = regexp.MustCompile(`([/:.])([A-Za-z])`)

// breakable escapes text, and lets the long names in it break between their parts.
func breakable(text string) template.HTML {
	return template.HTML(separator.ReplaceAllString(template.HTMLEscapeString(text), "$1<wbr>$2")) //nolint:gosec // it is escaped
}

func clock(t time.Time) string { return moment.Clock(t.Local()) }

var errorTemplate = parse("error")
