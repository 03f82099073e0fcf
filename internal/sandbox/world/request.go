package world

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
)

const requestTimeout = 10 * time.Second

// Answer is what came back through a pool.
type Answer struct {
	// ServedBy is the Label of the Service that answered, or "" if HAProxy did.
	ServedBy string
	// Status and Header are zero over TCP.
	Status int
	Header http.Header
	Body   string
	// Certificate is the one that was presented, if any. It is not verified.
	Certificate *x509.Certificate
}

// String returns ServedBy, or else the status.
func (a Answer) String() string {
	if a.ServedBy != "" {
		return a.ServedBy
	}
	return strconv.Itoa(a.Status)
}

// target is a URL taken apart. net/url would refuse or rewrite the odd paths
// that have to be sent as they are.
type target struct {
	scheme, authority, host, path string
	port                          int
}

func parseTarget(url string) (target, error) {
	scheme, rest, _ := strings.Cut(url, "://")
	authority, path, _ := strings.Cut(rest, "/")
	host, port, hasPort := strings.Cut(authority, ":")
	t := target{scheme: scheme, authority: authority, host: host, path: "/" + path}
	var known bool
	t.port, known = map[string]int{"http": 80, "https": 443, "tcp": 0}[scheme]
	if hasPort {
		t.port, _ = strconv.Atoi(port) // 0 is refused below
	}
	if !known || t.port <= 0 {
		return t, fmt.Errorf("%q is none of http://HOST[:PORT]/PATH, https://HOST[:PORT]/PATH and tcp://:PORT", url)
	}
	return t, nil
}

// Request sends one request to a pool, on a new connection. The URL's port
// selects the frontend; its host is never looked up, but goes into the Host
// header and SNI. The path is sent byte for byte. "tcp://:5432" sends a line
// that is not HTTP. Headers have the form "Name: value", and may replace Host.
func (w *World) Request(ctx context.Context, pool, url string, headers ...string) (Answer, error) {
	return w.RequestFrom(ctx, netip.Addr{}, pool, url, headers...)
}

// RequestFrom is Request from a loopback address of the caller's choice.
func (w *World) RequestFrom(ctx context.Context, client netip.Addr, pool, url string, headers ...string) (Answer, error) {
	t, err := parseTarget(url)
	if err != nil {
		return Answer{}, err
	}
	addr, open := w.EdgeLB.Addr(pool, t.port)
	if !open {
		return Answer{}, fmt.Errorf("pool %q has no port %d", pool, t.port)
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var dialer net.Dialer
	if client.IsValid() {
		dialer.LocalAddr = &net.TCPAddr{IP: client.AsSlice()}
	}
	conn, err := dialer.DialContext(ctx, "tcp", addr)
	if err != nil {
		return Answer{}, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	switch t.scheme {
	case "tcp":
		return exchangeLine(conn)
	case "http":
		return exchangeHTTP(conn, t, headers)
	}
	// The caller judges the certificate.
	secure := tls.Client(conn, &tls.Config{ServerName: t.host, InsecureSkipVerify: true})
	if err := secure.HandshakeContext(ctx); err != nil {
		return Answer{}, err
	}
	answer, err := exchangeHTTP(secure, t, headers)
	answer.Certificate = secure.ConnectionState().PeerCertificates[0]
	return answer, err
}

func exchangeLine(conn net.Conn) (Answer, error) {
	const greeting = "hello\n"
	if _, err := io.WriteString(conn, greeting); err != nil {
		return Answer{}, err
	}
	line, err := bufio.NewReader(conn).ReadString('\n')
	if err != nil {
		return Answer{}, fmt.Errorf("read the echo: %w", err)
	}
	label, echoed := strings.CutSuffix(line, " "+greeting)
	if !echoed {
		return Answer{}, fmt.Errorf("%q is not an echo", line)
	}
	return Answer{ServedBy: label, Body: line}, nil
}

func exchangeHTTP(conn net.Conn, t target, headers []string) (Answer, error) {
	lines := []string{"GET " + t.path + " HTTP/1.1", "Connection: close"}
	if !slices.ContainsFunc(headers, func(h string) bool { return strings.HasPrefix(h, "Host:") }) {
		lines = append(lines, "Host: "+t.authority)
	}
	lines = append(lines, headers...)
	if _, err := io.WriteString(conn, strings.Join(lines, "\r\n")+"\r\n\r\n"); err != nil {
		return Answer{}, err
	}
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return Answer{}, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return Answer{ServedBy: resp.Header.Get("X-Served-By"), Status: resp.StatusCode, Header: resp.Header, Body: string(body)}, err
}
