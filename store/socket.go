package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path/filepath"
	"time"

	"github.com/edgesync/edgesync/internal/system/socket"
	"github.com/edgesync/edgesync/migrations"
)

// The socket's routes. Each takes and gives one value, in gob.
const (
	queryRoute   = "query"
	checkRoute   = "check-pages"
	compactRoute = "compact"
)

// maxRequest leaves room for the fold that comes with a compaction.
const maxRequest = 256 << 20

// routePath carries the format, since a request depends on the file's layout.
func routePath(format int, route string) string { return fmt.Sprintf("/format/%d/%s", format, route) }

// Serve answers other processes' Readers on a Unix socket in the data folder,
// since bbolt's lock keeps them out of the file. It returns when ctx ends.
func (s *Store) Serve(ctx context.Context) error {
	mux := http.NewServeMux()
	handle(mux, queryRoute, func(_ context.Context, q query) ([]entry, error) { return s.answer(q) })
	handle(mux, checkRoute, func(ctx context.Context, _ bool) (bool, error) { return true, s.checkPages(ctx) })
	handle(mux, compactRoute, s.compact)
	return socket.Serve(ctx, filepath.Join(filepath.Dir(s.path), socketName), mux)
}

func handle[Request, Answer any](mux *http.ServeMux, route string, serve func(context.Context, Request) (Answer, error)) {
	mux.HandleFunc("POST "+routePath(migrations.Current(), route), func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength > maxRequest {
			http.Error(w, fmt.Sprintf("the request is larger than the limit of %d MiB; stop the daemon and run the command again", maxRequest>>20),
				http.StatusRequestEntityTooLarge)
			return
		}
		// net/http cancels the context on a disconnect only after the whole body
		// has been read.
		var request Request
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
		if err == nil {
			err = gob.NewDecoder(bytes.NewReader(body)).Decode(&request)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		answer, err := serve(r.Context(), request)
		// An error in sending means that the caller has gone, so it is ignored.
		if damage := new(DamageError); errors.As(err, &damage) {
			w.WriteHeader(http.StatusUnprocessableEntity)
			_ = gob.NewEncoder(w).Encode(damage)
		} else if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		} else {
			_ = gob.NewEncoder(w).Encode(answer)
		}
	})
}

// errNoDaemon means that nobody answered on the socket.
var errNoDaemon = errors.New("no daemon answers")

// errOtherFormat means that the daemon's store is of another format.
var errOtherFormat = errors.New("the running daemon is of another release; use its own binary")

// remote is the client side of Serve.
type remote struct{ client *http.Client }

func dial(dir string) remote { return remote{socket.Client(filepath.Join(dir, socketName))} }

// read is call for a route that changes nothing. As with a file, any format up to
// the current one will do.
func (c remote) read(ctx context.Context, route string, request, answer any) error {
	for format := migrations.Current(); format > 0; format-- {
		if err := c.call(ctx, format, route, request, answer); !errors.Is(err, errOtherFormat) {
			return err
		}
	}
	return errOtherFormat
}

// call sends request to a daemon of that format, and reads its answer.
func (c remote) call(ctx context.Context, format int, route string, request, answer any) error {
	var body bytes.Buffer
	if err := gob.NewEncoder(&body).Encode(request); err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://edgesync"+routePath(format, route), &body)
	if err != nil {
		return err
	}
	noAnswer := func(err error) error {
		if ctx.Err() != nil || errors.Is(err, fs.ErrPermission) {
			return cmp.Or(context.Cause(ctx), err)
		}
		return fmt.Errorf("%w: %w", errNoDaemon, err)
	}
	resp, err := c.client.Do(req)
	if err != nil {
		return noAnswer(err)
	}
	defer func() { _ = resp.Body.Close() }()

	var damage error
	switch resp.StatusCode {
	case http.StatusOK:
	case http.StatusUnprocessableEntity:
		damage = new(DamageError)
		answer = damage
	case http.StatusNotFound:
		return errOtherFormat
	default:
		message, _ := io.ReadAll(io.LimitReader(resp.Body, 4096))
		return fmt.Errorf("the daemon says: %s", bytes.TrimSpace(message))
	}
	if err := gob.NewDecoder(resp.Body).Decode(answer); err != nil {
		return noAnswer(err) // it died in mid-answer
	}
	return damage
}

var errSilent = fmt.Errorf("%w, which does not answer", ErrInUse)

func (c remote) query(q query) (entries []entry, err error) {
	ctx, cancel := context.WithTimeoutCause(context.Background(), 15*time.Second, errSilent)
	defer cancel()
	err = c.read(ctx, queryRoute, q, &entries)
	return entries, err
}
