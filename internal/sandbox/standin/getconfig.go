package standin

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"sync/atomic"
	"time"
)

// A configServer stands behind an instance's stats port and answers
// /_haproxy_getconfig, for which Edge-LB has a script inside HAProxy. It gives
// the config in use as a cluster would have it, like /lbconfig.
type configServer struct {
	addr string
	text atomic.Pointer[string]
	http *http.Server
	done chan struct{}
}

func startConfigServer(ip netip.Addr) (*configServer, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp4", netip.AddrPortFrom(ip, 0).String())
	if err != nil {
		return nil, fmt.Errorf("listen for /_haproxy_getconfig: %w", err)
	}
	c := &configServer{addr: listener.Addr().String(), done: make(chan struct{})}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /_haproxy_getconfig", func(w http.ResponseWriter, _ *http.Request) {
		text := c.text.Load()
		if text == nil {
			http.Error(w, "no config is loaded", http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", mediaText)
		_, _ = io.WriteString(w, *text)
	})
	c.http = &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	go func() {
		defer close(c.done)
		_ = c.http.Serve(listener)
	}()
	return c, nil
}

func (c *configServer) close() {
	_ = c.http.Close()
	<-c.done
}
