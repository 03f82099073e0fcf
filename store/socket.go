package store

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/edgesync/edgesync/migrations"
)

// queryRoute carries the format, since a query depends on the file's layout.
func queryRoute() string { return fmt.Sprintf("/format/%d/query", migrations.Current()) }

// Serve answers other processes' Readers on a Unix socket in the data folder,
// since bbolt's lock keeps them out of the file. It returns when ctx ends.
func (s *Store) Serve(ctx context.Context) error {
	dir := filepath.Dir(s.path)
	listener, err := listen(dir)
	if err != nil {
		return fmt.Errorf("listen on %s: %w", filepath.Join(dir, socketName), err)
	}
	defer func() { _ = os.Remove(filepath.Join(dir, socketName)) }()

	mux := http.NewServeMux()
	mux.HandleFunc("POST "+queryRoute(), s.serveQuery)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *Store) serveQuery(w http.ResponseWriter, r *http.Request) {
	var q query
	if err := gob.NewDecoder(http.MaxBytesReader(w, r.Body, batchBytes)).Decode(&q); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	entries, err := s.query(q)
	if err != nil {
		replyError(w, err)
		return
	}
	_ = gob.NewEncoder(w).Encode(entries) // the reader has gone
}

// replyError keeps damage apart from other errors on its way to the reader.
func replyError(w http.ResponseWriter, err error) {
	if _, cause, found := strings.Cut(err.Error(), ErrDamaged.Error()+": "); found && errors.Is(err, ErrDamaged) {
		http.Error(w, cause, http.StatusUnprocessableEntity)
		return
	}
	http.Error(w, err.Error(), http.StatusInternalServerError)
}

// listen binds the socket under another name and moves it into place, so that
// no reader finds it before its mode is 0600.
func listen(dir string) (listener *net.UnixListener, err error) {
	const scratch = ".scratch-socket"
	if err := os.Remove(filepath.Join(dir, scratch)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	err = withShortPath(dir, scratch, func(path string) (err error) {
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: path})
		return err
	})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	if err = os.Chmod(filepath.Join(dir, scratch), 0o600); err == nil {
		err = os.Rename(filepath.Join(dir, scratch), filepath.Join(dir, socketName))
	}
	if err != nil {
		_ = listener.Close()
		return nil, err
	}
	return listener, nil
}

// withShortPath calls f with a path to dir/name that fits a socket address,
// which has room for about 100 bytes.
func withShortPath(dir, name string, f func(path string) error) error {
	if path := filepath.Join(dir, name); len(path) < 100 {
		return f(path)
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer func() { _ = folder.Close() }()
	return f(fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), name))
}

// errNoDaemon means that nobody answered on the socket.
var errNoDaemon = errors.New("no daemon answers")

// remote is the client side of Serve.
type remote struct{ client *http.Client }

func dial(dir string) remote {
	return remote{&http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (conn net.Conn, err error) {
			err = withShortPath(dir, socketName, func(path string) (err error) {
				conn, err = new(net.Dialer).DialContext(ctx, "unix", path)
				return err
			})
			return conn, err
		},
	}}}
}

// post sends request to the daemon and hands its answer to read.
func (c remote) post(ctx context.Context, route string, request io.Reader, read func(io.Reader) error) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://edgesync"+route, request)
	if err != nil {
		return err
	}
	resp, err := c.client.Do(req)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%w, which does not answer", ErrInUse)
	} else if err != nil {
		return fmt.Errorf("%w: %w", errNoDaemon, err)
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode == http.StatusOK {
		return read(resp.Body)
	}
	message, _ := io.ReadAll(io.LimitReader(resp.Body, 4096))
	switch message = bytes.TrimSpace(message); resp.StatusCode {
	case http.StatusNotFound:
		return errors.New("the running daemon is of another release; use its own binary")
	case http.StatusUnprocessableEntity:
		return damaged("%s", message)
	}
	return fmt.Errorf("the daemon says: %s", message)
}

func (c remote) query(q query) (entries []entry, err error) {
	var request bytes.Buffer
	if err := gob.NewEncoder(&request).Encode(q); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 15*time.Second)
	defer cancel()
	err = c.post(ctx, queryRoute(), &request, func(answer io.Reader) error {
		if err := gob.NewDecoder(answer).Decode(&entries); err != nil {
			return fmt.Errorf("%w: %w", errNoDaemon, err) // it died in mid-answer
		}
		return nil
	})
	return entries, err
}
