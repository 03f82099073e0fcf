package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"syscall"
	"time"

	"github.com/edgesync/edgesync/internal/serve/web"
)

// listen opens the daemon's ports.
func (d *daemon) listen(start func(func(context.Context) error)) error {
	o := &d.options
	for _, l := range []struct {
		name, flag, address string
		handler             http.Handler
	}{
		{"status", "--listen", o.Listen, web.Handler(web.Config{
			NotReady: d.notReady, Held: d.notWriting, Metrics: d.metrics.Handler(), Log: d.journal.Reader, Hosts: o.PageHosts,
		})},
		{"metrics", "--metrics-listen", o.MetricsListen, web.Probes(web.Config{NotReady: d.notReady, Held: d.notWriting, Metrics: d.metrics.Handler()})},
		{"default-backend", "--default-backend-listen", o.DefaultBackendListen, web.DefaultBackend()},
		{"pprof", "--pprof-listen", o.PprofListen, d.profiler()},
	} {
		if l.address == "" {
			continue
		}
		listener, err := net.Listen("tcp", l.address)
		if errors.Is(err, syscall.EADDRINUSE) && l.flag == "--listen" && o.ListenIsDefault {
			d.log.Warn().Err(err).Msg("health, metrics and the page stay off; give --listen a free address")
			continue
		}
		if err != nil {
			return fmt.Errorf("%w; give %s another address", err, l.flag)
		}
		start(d.server(l.name, listener, l.handler))
	}
	return d.startAdmission(start)
}

// server returns a part that serves on listener until its context ends.
func (d *daemon) server(name string, listener net.Listener, handler http.Handler) func(context.Context) error {
	d.log.Info().Str("name", name).Stringer("address", listener.Addr()).Msg("listening")
	return func(ctx context.Context) error {
		server := &http.Server{
			Handler:           handler,
			BaseContext:       func(net.Listener) context.Context { return ctx },
			ReadHeaderTimeout: 10 * time.Second,
			ReadTimeout:       30 * time.Second,
			IdleTimeout:       2 * time.Minute,
			MaxHeaderBytes:    64 << 10,
			// Health checks that hang up would fill the log.
			ErrorLog: log.New(io.Discard, "", 0),
		}
		stopped := make(chan struct{})
		stop := context.AfterFunc(ctx, func() {
			defer close(stopped)
			grace, cancel := context.WithTimeout(context.Background(), time.Second)
			defer cancel()
			if server.Shutdown(grace) != nil {
				_ = server.Close()
			}
		})
		err := server.Serve(listener)
		if !stop() {
			<-stopped
		}
		if errors.Is(err, http.ErrServerClosed) {
			return nil
		}
		return fmt.Errorf("serve %s: %w", name, err)
	}
}
