package traffic

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/sandbox/nodes"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
	"github.com/edgesync/edgesync/internal/sandbox/tools/toolstest"
)

// Clients are the loopback addresses from which requests come.
var Clients = []netip.Addr{netip.MustParseAddr("127.0.0.7"), netip.MustParseAddr("127.0.0.8"), netip.MustParseAddr("127.0.0.9")}

// Proxy is the HAProxy of pool "web", before a node that answers with its port.
type Proxy struct {
	t      *testing.T
	edgeLB *standin.Server
}

// Start returns a Proxy that has no pool yet.
func Start(t *testing.T) *Proxy {
	p := &Proxy{t: t}
	node, err := nodes.Start()
	p.must(err)
	t.Cleanup(node.Close)
	labels := map[int]string{}
	for _, port := range []int{30001, 30002, 30003, 30011, 30012} {
		labels[port] = strconv.Itoa(port)
	}
	p.must(node.Set(labels))
	pem, err := nodes.SelfSigned("a.test")
	p.must(err)
	p.edgeLB, err = standin.Start(standin.Options{
		HAProxy: toolstest.Require(t, tools.HAProxy),
		Tasks:   []standin.Task{{Framework: "c", Name: "kube-node-0-kubelet", IP: node.IP()}},
		Secrets: func(string, string) ([]byte, error) { return pem, nil },
	})
	p.must(err)
	t.Cleanup(p.edgeLB.Close)
	return p
}

func (p *Proxy) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

// Load has HAProxy run the pool, and returns its document.
func (p *Proxy) Load(pool *edgelbclient.Pool) []byte {
	p.t.Helper()
	doc, err := pool.MarshalJSON()
	p.must(err)
	p.must(p.edgeLB.Put(doc))
	ctx, cancel := context.WithTimeout(p.t.Context(), time.Minute)
	defer cancel()
	p.must(p.edgeLB.Settle(ctx))
	p.must(p.edgeLB.ConfigError(pool.Name))
	return doc
}

// Send returns the node port that answers a client's request, or else the status.
func (p *Proxy) Send(client netip.Addr, url string) (string, error) {
	resp, err := p.Get(client, url)
	if err != nil {
		return "", err
	}
	return cmp.Or(resp.Header.Get("X-Served-By"), strconv.Itoa(resp.StatusCode)), nil
}

// Answer is a response that has been read to its end. A node's body has its port,
// the Host and the path that it got.
type Answer struct {
	StatusCode int
	Header     http.Header
	Body       string
}

// Get sends a request with these header lines.
func (p *Proxy) Get(client netip.Addr, url string, headers ...string) (Answer, error) {
	return p.Do(http.MethodGet, client, url, headers...)
}

// Do is Get for any method. A request that is told "100 Continue" stays open until
// the test ends.
func (p *Proxy) Do(method string, client netip.Addr, url string, headers ...string) (Answer, error) {
	scheme, rest, _ := strings.Cut(url, "://")
	host, path, _ := strings.Cut(rest, "/")
	port := map[string]int{"http": 80, "https": 443}[scheme]
	name, typedPort, hasPort := strings.Cut(host, ":")
	if hasPort {
		port, _ = strconv.Atoi(typedPort)
	}
	addr, _ := p.edgeLB.Addr("web", port)
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: client.AsSlice()}}
	conn, err := dialer.DialContext(p.t.Context(), "tcp", addr)
	if err != nil {
		return Answer{}, err
	}
	raw := conn
	var staysOpen bool
	defer func() {
		if !staysOpen {
			_ = raw.Close()
		}
	}()
	if scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: name, InsecureSkipVerify: true})
	}
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	fmt.Fprintf(conn, "%s /%s HTTP/1.1\r\nHost: %s\r\n%s\r\n\r\n", method, path, host, strings.Join(append(headers, "Connection: close"), "\r\n"))
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return Answer{}, err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusContinue {
		staysOpen = true
		p.t.Cleanup(func() { _ = raw.Close() })
	}
	body, err := io.ReadAll(resp.Body)
	return Answer{StatusCode: resp.StatusCode, Header: resp.Header, Body: string(body)}, err
}
