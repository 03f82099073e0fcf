package main

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
)

// mutable is a server's end of a connection, which can fall silent without closing.
type mutable struct {
	net.Conn
	muted atomic.Bool
}

func (c *mutable) Write(p []byte) (int, error) {
	if c.muted.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

// pipes is a listener in memory.
type pipes chan net.Conn

func (p pipes) Addr() net.Addr { return new(net.TCPAddr) }
func (p pipes) Close() error   { close(p); return nil }

func (p pipes) Accept() (net.Conn, error) {
	if conn, open := <-p; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func TestSilentHTTP2ConnectionIsReplaced(t *testing.T) {
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	config := &tls.Config{Certificates: donor.TLS.Certificates, NextProtos: []string{"h2"}, SessionTicketsDisabled: true}
	pong := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "pong") })

	synctest.Test(t, func(t *testing.T) {
		conns, server := make(pipes), &http.Server{Handler: pong, TLSConfig: config, ReadHeaderTimeout: time.Hour}
		go func() { _ = server.ServeTLS(conns, "", "") }()
		defer server.Close()
		var last atomic.Pointer[mutable]
		web := httpClient(nil, true)
		web.Transport.(*http.Transport).DialContext = func(context.Context, string, string) (net.Conn, error) {
			near, far := net.Pipe()
			last.Store(&mutable{Conn: far})
			conns <- last.Load()
			return near, nil
		}
		client, err := edgelbclient.New(edgelbclient.Config{BaseURL: "https://127.0.0.1:1", HTTPClient: web})
		if err == nil {
			err = client.Ping(t.Context())
		}
		if err != nil {
			t.Fatal(err)
		}

		last.Load().muted.Store(true)
		if client.Ping(t.Context()) == nil {
			t.Fatal("a silent server has answered")
		}
		time.Sleep(time.Second)
		if err := client.Ping(t.Context()); err != nil {
			t.Errorf("the next request: %v", err)
		}
	})
}
