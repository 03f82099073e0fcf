// Package nodes stands in for a Kubernetes node and its kube-proxy: a loopback
// address whose node ports answer with the name of what is behind them.
//
// An HTTP request gets 200 or its X-Echo-Status, the header "X-Served-By: <label>", the
// node's address in X-Served-On, its own
// X-Forwarded-* and X-Echo-* headers back, and the body "<label> <host> <target>\n". Any
// other line gets "<label> <line>\n". Both also work behind TLS, where HTTP
// answers carry "X-Served-TLS: true".
package nodes

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
)

// A Mode says what a port speaks.
type Mode int

// A port that is offered the wrong one answers HTTP 400 in the clear and hangs
// up, as web servers do.
const (
	PlainOrTLS Mode = iota
	PlainOnly
	TLSOnly
	// Proxied is PlainOrTLS behind a PROXY header, whose version and client come
	// back in X-Served-For.
	Proxied
	// NoPods is PlainOnly and answers 503, as a healthCheckNodePort does on a node
	// that has no ready pod.
	NoPods
	// Silent reads, and never answers.
	Silent
)

// A Node is one address and its node ports. It is safe for concurrent use.
type Node struct {
	lease *Lease
	tls   *tls.Config
	wg    sync.WaitGroup

	mu     sync.Mutex
	ports  map[int]*port
	modes  map[int]Mode
	pages  map[page]string
	closed bool
}

type port struct {
	number   int
	label    string // guarded by Node.mu
	listener net.Listener
	hangUp   context.CancelFunc
}

// page is a request target on one port.
type page struct {
	port   int
	target string
}

// Start returns a node with an address of its own and no open port.
func Start() (*Node, error) {
	lease, err := NewLease()
	if err != nil {
		return nil, err
	}
	bundle, err := SelfSigned("node")
	if err != nil {
		lease.Release()
		return nil, err
	}
	cert, err := tls.X509KeyPair(bundle, bundle)
	if err != nil {
		lease.Release()
		return nil, fmt.Errorf("load the node's certificate: %w", err)
	}
	return &Node{
		lease: lease,
		tls:   &tls.Config{Certificates: []tls.Certificate{cert}, MinVersion: tls.VersionTLS12},
		ports: map[int]*port{},
		modes: map[int]Mode{},
		pages: map[page]string{},
	}, nil
}

// IP returns the node's loopback address.
func (n *Node) IP() string { return n.lease.IP().String() }

// Addr returns the host:port of a node port, open or not.
func (n *Node) Addr(port int) string { return net.JoinHostPort(n.IP(), strconv.Itoa(port)) }

// Set makes exactly these ports listen, each answering with its label. A port
// that stays keeps its connections, which see the new label; one that goes
// drops them. A port that cannot be opened is reported and holds up no other.
func (n *Node) Set(labels map[int]string) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed {
		return fmt.Errorf("set node ports: %w", net.ErrClosed)
	}
	for number, p := range n.ports {
		if _, keep := labels[number]; !keep {
			n.shut(p)
		}
	}
	var errs []error
	for number, label := range labels {
		if p, ok := n.ports[number]; ok {
			p.label = label
		} else if err := n.open(number, label); err != nil {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// SetMode applies to later connections to a port, and outlasts calls of Set.
func (n *Node) SetMode(port int, mode Mode) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.modes[port] = mode
}

// SetPage has a port answer one request target with this body in place of the
// echo. It outlasts calls of Set.
func (n *Node) SetPage(port int, target, body string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.pages[page{port, target}] = body
}

// pageAt returns "" for a target that is echoed.
func (n *Node) pageAt(p *port, target string) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.pages[page{p.number, target}]
}

// Close drops every port and connection, and waits for their goroutines.
func (n *Node) Close() {
	n.mu.Lock()
	n.closed = true
	for _, p := range n.ports {
		n.shut(p)
	}
	n.mu.Unlock()
	n.wg.Wait()
	n.lease.Release()
}

func (n *Node) open(number int, label string) error {
	if number < 1 || number > 65535 {
		return fmt.Errorf("open node port %d: not between 1 and 65535", number)
	}
	ctx, cancel := context.WithCancel(context.Background())
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp4", n.Addr(number))
	if err != nil {
		cancel()
		return fmt.Errorf("open node port %d: %w", number, err)
	}
	p := &port{number: number, label: label, listener: listener, hangUp: cancel}
	n.ports[number] = p
	n.wg.Go(func() { n.accept(ctx, p) })
	return nil
}

func (n *Node) shut(p *port) {
	p.hangUp()
	_ = p.listener.Close()
	delete(n.ports, p.number)
}

func (n *Node) accept(ctx context.Context, p *port) {
	for ctx.Err() == nil {
		conn, err := p.listener.Accept()
		if err != nil {
			continue
		}
		n.wg.Go(func() {
			hangUp := func() { _ = conn.Close() }
			defer hangUp()
			defer context.AfterFunc(ctx, hangUp)()
			n.serve(conn, p)
		})
	}
}

func (n *Node) settings(p *port) (label string, mode Mode) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return p.label, n.modes[p.number]
}
