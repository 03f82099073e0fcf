package daemon

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"slices"
	"syscall"
	"time"

	"github.com/edgesync/edgesync/internal/inspect/check"
	"github.com/edgesync/edgesync/internal/serve/admission"
	"github.com/edgesync/edgesync/internal/serve/api"
	"github.com/edgesync/edgesync/internal/serve/web"
)

// listen opens the daemon's ports, and starts their servers.
func (d *daemon) listen(start func(...part)) error {
	o := &d.options
	health := web.Config{NotReady: d.source.NotReady, Held: d.whyNotWriting, Metrics: d.metrics.Handler()}
	page := health
	page.Log = d.journal.Reader
	page.Warnings = d.warnings
	page.Hosts = o.PageHosts
	page.API = api.Handler(o.Commands, o.Version)
	webhook := admission.New(admission.Config{
		Journal: d.journal, Gate: d.gate, Source: d.source, Settings: o.Settings, DryRun: o.DryRun, Log: d.log,
	})
	registers := o.Admission.Registration != nil && d.cluster != nil

	for _, l := range []struct {
		name, flag, address string
		handler             http.Handler
		tls                 *tls.Config
		// isDefault says that nobody chose the address. If it is taken, the daemon
		// warns with ifTaken and does without.
		isDefault bool
		ifTaken   string
	}{
		{
			name: "status", flag: "--listen", address: o.Listen, handler: web.Handler(page),
			isDefault: o.ListenIsDefault, ifTaken: "health, metrics and the page stay off",
		},
		{name: "metrics", flag: "--metrics-listen", address: o.MetricsListen, handler: web.Health(health)},
		{name: "default-backend", flag: "--default-backend-listen", address: o.DefaultBackendListen, handler: web.DefaultBackend()},
		{name: "pprof", flag: "--pprof-listen", address: o.PprofListen, handler: d.profiler()},
		{
			name: "admission", flag: "--admission-listen", address: o.Admission.Listen, handler: webhook.Handler(), tls: o.Admission.TLS,
			isDefault: o.Admission.ListenIsDefault, ifTaken: "the admission webhook stays off",
		},
	} {
		if l.address == "" {
			continue
		}
		listener, err := net.Listen("tcp", l.address)
		if errors.Is(err, syscall.EADDRINUSE) && l.isDefault {
			d.log.Warn().Err(err).Msg(l.ifTaken + "; give " + l.flag + " a free address")
			if l.name == "admission" {
				registers = false
			}
			continue
		}
		if err != nil {
			return fmt.Errorf("%w; give %s another address", err, l.flag)
		}
		if l.tls != nil {
			listener = tls.NewListener(listener, l.tls)
		}
		start(d.server(l.name, listener, l.handler))
	}
	if registers {
		start(func(ctx context.Context) error {
			return o.Admission.Registration.Keep(ctx, d.gate, d.cluster.Core(), d.log)
		})
	}
	return nil
}

func (d *daemon) whyNotWriting() string {
	state := d.gate.State()
	return cmp.Or(state.WhyNotWriting(), state.Unreachable)
}

// warnings are the shortages that "status" tells of, and the checks that are breached.
func (d *daemon) warnings() []string {
	health, _ := d.admin.Health(context.Background()) // it asks nobody, and so cannot fail
	warnings := health.Shortages()
	if d.verdicts == nil {
		return warnings
	}
	verdicts := d.verdicts()
	for _, name := range slices.Sorted(maps.Keys(verdicts)) {
		if verdicts[name] == check.Breached {
			warnings = append(warnings, fmt.Sprintf(`check %q is breached; "edgesync check" shows by which route`, name))
		}
	}
	return warnings
}

// summary is the line that "systemctl status" shows.
func (d *daemon) summary() string {
	if reason := d.source.NotReady(); reason != "" {
		return "not ready: " + reason
	}
	if reason := d.whyNotWriting(); reason != "" {
		return "ready, not writing: " + reason
	}
	return "ready, writing"
}

// server returns a part that serves on listener until its context ends.
func (d *daemon) server(name string, listener net.Listener, handler http.Handler) part {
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
