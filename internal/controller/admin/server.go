package admin

import (
	"context"
	"encoding/json"
	"net/http"
	"path/filepath"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/system/socket"
)

const socketName = "admin.sock"

// Each route takes and gives one JSON value. The parameter "timeout" says how
// long the daemon may take.
const (
	examineRoute   = "/examine"
	decideRoute    = "/decide"
	catchUpRoute   = "/catch-up"
	attributeRoute = "/attribute"
	healthRoute    = "/health"
	serversRoute   = "/servers"
)

// maxRequest leaves room for the largest pin.
const maxRequest = 256 << 20

// Serve answers commands on the socket in a data folder until ctx ends.
func Serve(ctx context.Context, dataDir string, d Daemon) error {
	mux := http.NewServeMux()
	handle(mux, examineRoute, d.Examine)
	handle(mux, decideRoute, func(ctx context.Context, decision events.Decision) (_ events.Decision, err error) {
		if decision.By, err = socket.Peer(ctx); err != nil {
			return decision, err
		}
		return d.Decide(ctx, decision)
	})
	handle(mux, catchUpRoute, d.CatchUp)
	handle(mux, attributeRoute, d.Attribute)
	handle(mux, serversRoute, d.Servers)
	handle(mux, healthRoute, func(ctx context.Context, _ struct{}) (Health, error) { return d.Health(ctx) })
	return socket.Serve(ctx, filepath.Join(dataDir, socketName), http.MaxBytesHandler(mux, maxRequest))
}

func handle[Request, Answer any](mux *http.ServeMux, route string, serve func(context.Context, Request) (Answer, error)) {
	mux.HandleFunc("POST "+route, func(w http.ResponseWriter, r *http.Request) {
		var request Request
		timeout, err := time.ParseDuration(r.URL.Query().Get("timeout"))
		if err == nil {
			err = json.NewDecoder(r.Body).Decode(&request)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), timeout)
		defer cancel()
		answer, err := serve(ctx, request)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		_ = json.NewEncoder(w).Encode(answer) // it fails only if the command has gone
	})
}
