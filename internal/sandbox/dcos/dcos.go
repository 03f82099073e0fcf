// Package dcos plays a DC/OS master on loopback: service account login, the
// secret store, and Admin Router in front of Edge-LB.
//
// It shares no code with edgesync's client. It follows the published
// specifications, and was never compared with a live cluster.
package dcos

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"
)

// Options configure a Server. The zero value is an Enterprise cluster on which
// Edge-LB is not installed.
type Options struct {
	// EdgeLB is the URL that Admin Router forwards to. See SetEdgeLB.
	EdgeLB string
	// TokenLife is how long a login lasts. See SetTokenLife.
	TokenLife time.Duration
	// OpenSource leaves out the secret store.
	OpenSource bool
}

// An Area is a part of the cluster that permissions are granted for.
type Area int

// The areas that Forbid knows.
const (
	EdgeLB Area = iota
	Secrets
	// SecretReads is the part of Secrets that needs the action read.
	SecretReads
)

// A Server is a running master. Its methods are safe for concurrent use.
type Server struct {
	url        string
	caPEM      []byte
	signingKey []byte
	openSource bool
	http       *http.Server
	upstream   *http.Transport
	wg         sync.WaitGroup

	mu          sync.Mutex
	edgeLB      *url.URL
	forbidden   map[Area]bool
	accounts    map[string]*rsa.PublicKey
	tokenLife   time.Duration
	tokens      map[string]time.Time // to their expiry
	logins      int
	secrets     map[string]secret
	secretCalls []SecretCall
}

// Start serves HTTPS on a free port of 127.0.0.1, under a CA of its own.
func Start(opts Options) (*Server, error) {
	caPEM, cert, err := newCertificates()
	if err != nil {
		return nil, fmt.Errorf("make the cluster's certificates: %w", err)
	}
	s := &Server{
		caPEM:      caPEM,
		signingKey: []byte(rand.Text() + rand.Text()),
		openSource: opts.OpenSource,
		// Fresh connections keep the transport from retrying behind a test's back.
		upstream:  &http.Transport{DisableKeepAlives: true},
		forbidden: map[Area]bool{},
		accounts:  map[string]*rsa.PublicKey{},
		tokenLife: opts.TokenLife,
		tokens:    map[string]time.Time{},
		secrets:   map[string]secret{},
	}
	if err := s.SetEdgeLB(opts.EdgeLB); err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("listen for DC/OS: %w", err)
	}
	s.url = "https://" + listener.Addr().String()
	s.http = &http.Server{
		Handler:           http.HandlerFunc(s.route),
		ReadHeaderTimeout: time.Minute,
		// A client that distrusts the CA learns of it by itself.
		ErrorLog: log.New(io.Discard, "", 0),
	}
	config := &tls.Config{Certificates: []tls.Certificate{cert}, MinVersion: tls.VersionTLS12}
	s.wg.Go(func() { _ = s.http.Serve(tls.NewListener(listener, config)) })
	return s, nil
}

// URL returns the cluster's base, such as "https://127.0.0.1:41234".
func (s *Server) URL() string { return s.url }

// CAPEM returns the certificate that clients must trust.
func (s *Server) CAPEM() []byte { return bytes.Clone(s.caPEM) }

// Close stops serving and drops all connections. It may be called again.
func (s *Server) Close() {
	_ = s.http.Close()
	s.wg.Wait()
}

// Forbid makes an area answer 403 to everyone who is logged in, or undoes that.
func (s *Server) Forbid(area Area, forbidden bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forbidden[area] = forbidden
}
