// Package web holds the daemon's HTTP routes. None of them changes anything.
package web

import (
	"fmt"
	"net/http"

	"github.com/edgesync/edgesync/store"
)

// Config is what the routes report on.
type Config struct {
	// NotReady says why the view of the cluster is not fresh, or returns "".
	NotReady func() string
	// Held says why nothing is written, or returns "".
	Held    func() string
	Metrics http.Handler

	// Log is what the page shows. Hosts, which [Hosts] makes, are the names that it
	// answers to besides localhost and addresses.
	Log   *store.Reader
	Hosts []string
	// Warnings are what else the daemon has to say on every view.
	Warnings func() []string
	// API, if set, serves the routes under /api/, to the same names.
	API http.Handler
}

// Handler returns the routes of --listen: the page, the API, and those of
// [Health], which answer to any host name.
func Handler(c Config) http.Handler {
	mux := Health(c)
	p := &page{config: c, viewer: newViewer(c.Log)}
	mux.Handle("GET /", p.guard(p.fixMoments(p.routes())))
	if c.API != nil {
		mux.Handle("GET /api/", p.guard(c.API))
		mux.Handle("POST /api/", p.guard(c.API))
	}
	return mux
}

// Health returns the routes that are safe on a pod's address: health,
// readiness and metrics.
func Health(c Config) *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", c.Metrics)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { text(w, http.StatusOK, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if reason := c.NotReady(); reason != "" {
			text(w, http.StatusServiceUnavailable, "not ready: "+reason)
		} else if reason := c.Held(); reason != "" {
			text(w, http.StatusOK, "ok, but not writing: "+reason)
		} else {
			text(w, http.StatusOK, "ok")
		}
	})
	return mux
}

// DefaultBackend answers the requests that Edge-LB has no route for.
func DefaultBackend() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		text(w, http.StatusServiceUnavailable, "No Service is available for this request.")
	})
}

func text(w http.ResponseWriter, status int, line string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	fmt.Fprintln(w, line)
}
