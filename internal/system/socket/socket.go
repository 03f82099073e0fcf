// Package socket carries HTTP over a Unix socket that only its owner may open.
package socket

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

// Serve answers on a socket at path until ctx ends, and then removes it. The
// caller must hold the lock of the folder, since an old socket is replaced.
func Serve(ctx context.Context, path string, handler http.Handler) error {
	listener, err := listen(path)
	if err != nil {
		return fmt.Errorf("listen on %s: %w", path, err)
	}
	defer os.Remove(path)

	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, conn)
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// listen binds the socket under another name and moves it into place, so that
// no client finds it before its mode is 0600.
func listen(path string) (listener *net.UnixListener, err error) {
	scratch := filepath.Join(filepath.Dir(path), ".scratch-"+filepath.Base(path))
	if err := os.Remove(scratch); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	err = withShortPath(scratch, func(short string) (err error) {
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: short})
		return err
	})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	err = os.Chmod(scratch, 0o600)
	if err == nil {
		err = os.Rename(scratch, path)
	}
	if err != nil {
		_ = listener.Close()
		return nil, err
	}
	return listener, nil
}

// Client returns a client that sends every request to the socket at path.
func Client(path string) *http.Client {
	dial := func(ctx context.Context, _, _ string) (conn net.Conn, err error) {
		err = withShortPath(path, func(short string) (err error) {
			conn, err = new(net.Dialer).DialContext(ctx, "unix", short)
			return err
		})
		return conn, err
	}
	return &http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: dial}}
}

// withShortPath calls f with a form of path that fits a socket address, which
// has room for about 100 bytes.
func withShortPath(path string, f func(short string) error) error {
	if len(path) < 100 {
		return f(path)
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer folder.Close()
	return f(fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), filepath.Base(path)))
}
