// Package pebble runs Pebble, Let's Encrypt's test server for ACME, on loopback,
// and orders certificates from it. Pebble really validates each challenge.
package pebble

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/crypto/acme"

	"github.com/edgesync/edgesync/internal/sandbox/nodes"
	"github.com/edgesync/edgesync/internal/sandbox/world"
)

const (
	// listenPort is on an address that the Server has to itself.
	listenPort = 14000
	// serverName is in the certificate of Pebble's API, and is never looked up.
	serverName = "pebble.test"
)

// Server is a running Pebble with one account.
type Server struct {
	lease   *nodes.Lease
	dns     *dnsServer
	process *world.Process
	client  *acme.Client
}

// Start runs the program, with its files in dir. Whatever the host, Pebble
// fetches its HTTP-01 challenge from target, which has to be on IPv4 loopback.
func Start(ctx context.Context, program, dir string, target netip.AddrPort) (*Server, error) {
	s := new(Server)
	if err := s.start(ctx, program, dir, target); err != nil {
		s.Close()
		return nil, fmt.Errorf("start Pebble: %w", err)
	}
	return s, nil
}

func (s *Server) start(ctx context.Context, program, dir string, target netip.AddrPort) (err error) {
	if !target.Addr().Is4() || !target.Addr().IsLoopback() {
		return fmt.Errorf("%s is not on IPv4 loopback", target)
	}
	if s.lease, err = nodes.NewLease(); err != nil {
		return err
	}
	if s.dns, err = startDNS(target.Addr()); err != nil {
		return err
	}
	keyPair, err := nodes.SelfSigned(serverName)
	if err != nil {
		return err
	}
	listen := netip.AddrPortFrom(s.lease.IP(), listenPort)
	config, err := writeConfig(dir, listen, keyPair, target.Port())
	if err != nil {
		return err
	}

	cmd := exec.Command(program, "-config", config, "-dnsserver", s.dns.address())
	// By default Pebble sleeps, refuses good nonces and skips a repeated
	// validation, all at random.
	cmd.Env = []string{"PEBBLE_VA_NOSLEEP=1", "PEBBLE_WFE_NONCEREJECT=0", "PEBBLE_AUTHZREUSE=0"}
	if s.process, err = world.Spawn(cmd); err != nil {
		return err
	}
	if err := awaitListener(ctx, listen); err != nil {
		return fmt.Errorf("%w\n%s", err, s.Logs())
	}
	return s.register(ctx, listen, keyPair)
}

// writeConfig returns the path of Pebble's configuration.
func writeConfig(dir string, listen netip.AddrPort, keyPair []byte, httpPort uint16) (string, error) {
	keyPairPath := filepath.Join(dir, "pebble.pem")
	if err := os.WriteFile(keyPairPath, keyPair, 0o600); err != nil {
		return "", err
	}
	config, err := json.Marshal(map[string]any{"pebble": map[string]any{
		"listenAddress": listen.String(),
		"certificate":   keyPairPath,
		"privateKey":    keyPairPath,
		"httpPort":      httpPort,
	}})
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "pebble.json")
	return path, os.WriteFile(path, config, 0o600)
}

func awaitListener(ctx context.Context, address netip.AddrPort) error {
	return world.Await(ctx, func() error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address.String())
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

func (s *Server) register(ctx context.Context, address netip.AddrPort, keyPair []byte) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(keyPair)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: serverName}}
	s.client = &acme.Client{Key: key, DirectoryURL: "https://" + address.String() + "/dir", HTTPClient: &http.Client{Transport: transport}}
	if _, err := s.client.Register(ctx, new(acme.Account), acme.AcceptTOS); err != nil {
		return fmt.Errorf("register an account: %w", err)
	}
	return nil
}

// Logs returns Pebble's output so far.
func (s *Server) Logs() string { return s.process.Stdout() + s.process.Stderr() }

// Close ends Pebble and its DNS server, and waits for them.
func (s *Server) Close() {
	if s.process != nil {
		s.process.Kill()
	}
	if s.dns != nil {
		s.dns.close()
	}
	if s.lease != nil {
		s.lease.Release()
	}
}
