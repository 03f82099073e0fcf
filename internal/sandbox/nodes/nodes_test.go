package nodes

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"
)

const web, db = 30080, 30432

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, labels map[int]string) *Node {
	t.Helper()
	n, err := Start()
	must(t, err)
	t.Cleanup(n.Close)
	must(t, n.Set(labels))
	return n
}

type client struct {
	net.Conn
	in *bufio.Reader
}

func dial(t *testing.T, addr string, secure bool) client {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	must(t, err)
	must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	if secure {
		conn = tls.Client(conn, &tls.Config{InsecureSkipVerify: true})
	}
	t.Cleanup(func() { conn.Close() })
	return client{conn, bufio.NewReader(conn)}
}

// say returns the answer to a line, or "" if the connection is dropped.
func (c client) say(t *testing.T, line string) string {
	t.Helper()
	fmt.Fprintf(c, "%s\n", line)
	answer, err := c.in.ReadString('\n')
	if errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal(err)
	}
	return strings.TrimSpace(answer)
}

func TestHTTPIsAnsweredWithTheLabel(t *testing.T) {
	n := start(t, map[int]string{web: "shop/web:80"})
	const head = " HTTP/1.1\r\nHost: a.test\r\nX-Forwarded-Proto: x\r\nX-Forwarded-Proto: y\r\n"
	for _, secure := range []bool{false, true} {
		// One connection for all, so that each request must be read to its end.
		c := dial(t, n.Addr(web), secure)
		for _, tc := range []struct{ method, target, rest string }{
			{"GET", "/x?q=1", "\r\n"},
			{"POST", "/sized", "Content-Length: 3\r\n\r\nabc"},
			{"POST", "/chunked", "Transfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n0\r\n\r\n"},
			{"HEAD", "/", "\r\n"},
			{"GET", "/100%", "\r\n"},
		} {
			_, err := io.WriteString(c, tc.method+" "+tc.target+head+tc.rest)
			must(t, err)
			resp, err := http.ReadResponse(c.in, &http.Request{Method: tc.method})
			must(t, err)
			body, err := io.ReadAll(resp.Body)
			must(t, errors.Join(err, resp.Body.Close()))
			want := "shop/web:80 a.test " + tc.target + "\n"
			if tc.method == "HEAD" {
				want = ""
			}
			h := resp.Header
			if resp.StatusCode != 200 || string(body) != want || h.Get("X-Served-By") != "shop/web:80" ||
				(h.Get("X-Served-TLS") == "true") != secure || strings.Join(h["X-Forwarded-Proto"], "") != "xy" {
				t.Errorf("%s %s, TLS %v: got %s %v %q", tc.method, tc.target, secure, resp.Status, h, body)
			}
		}
	}
}

func TestOtherLinesAreEchoed(t *testing.T) {
	n := start(t, map[int]string{db: "db"})
	must(t, dial(t, n.Addr(db), false).Close()) // a health check
	for _, secure := range []bool{false, true} {
		c := dial(t, n.Addr(db), secure)
		for _, line := range []string{"hello", "GET / HTTP/1.1"} {
			if got := c.say(t, line); got != "db "+line {
				t.Errorf("TLS %v: got %q for %q", secure, got, line)
			}
		}
	}
}

func TestModes(t *testing.T) {
	n := start(t, map[int]string{db: "db"})
	for _, tc := range []struct {
		mode   Mode
		secure bool
		want   string
	}{
		{PlainOnly, false, "db hi"},
		{PlainOnly, true, ""},
		{TLSOnly, false, "HTTP/1.1 400 Bad Request"},
		{TLSOnly, true, "db hi"},
	} {
		n.SetMode(db, tc.mode)
		if got := dial(t, n.Addr(db), tc.secure).say(t, "hi"); got != tc.want {
			t.Errorf("%+v: got %q", tc, got)
		}
	}
}

func TestPageReplacesTheEchoOfOneTargetOnOnePort(t *testing.T) {
	n := start(t, map[int]string{web: "web", db: "db"})
	n.SetPage(web, "/token", "proof")
	for _, tc := range []struct {
		port         int
		target, want string
	}{
		{web, "/token", "proof"},
		{web, "/other", "web a.test /other\n"},
		{db, "/token", "db a.test /token\n"},
	} {
		c := dial(t, n.Addr(tc.port), false)
		_, err := fmt.Fprintf(c, "GET %s HTTP/1.1\r\nHost: a.test\r\n\r\n", tc.target)
		must(t, err)
		resp, err := http.ReadResponse(c.in, nil)
		must(t, err)
		got, err := io.ReadAll(resp.Body)
		must(t, errors.Join(err, resp.Body.Close()))
		if string(got) != tc.want {
			t.Errorf("%+v: got %q", tc, got)
		}
	}
}

func TestSetOpensExactlyThesePorts(t *testing.T) {
	n := start(t, map[int]string{web: "old", db: "db"})
	kept, dropped := dial(t, n.Addr(web), false), dial(t, n.Addr(db), false)
	if got := kept.say(t, "1") + "," + dropped.say(t, "1"); got != "old 1,db 1" {
		t.Errorf("before: got %q", got)
	}
	if err := n.Set(map[int]string{web: "new", 0: "invalid"}); err == nil {
		t.Error("port 0 was taken")
	}
	if got := kept.say(t, "2") + "," + dropped.say(t, "2"); got != "new 2," {
		t.Errorf("after: got %q", got)
	}
	if conn, err := net.Dial("tcp", n.Addr(db)); err == nil {
		conn.Close()
		t.Error("a removed port still listens")
	}
	n.Close()
	if got, err := kept.say(t, "3"), n.Set(nil); got != "" || !errors.Is(err, net.ErrClosed) {
		t.Errorf("closed: got %q and %v", got, err)
	}
}

func TestNodesShareNoAddress(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs all of 127.0.0.0/8")
	}
	for _, n := range []*Node{start(t, map[int]string{web: "x"}), start(t, map[int]string{web: "x"})} {
		if !net.ParseIP(n.IP()).IsLoopback() {
			t.Errorf("%s is not loopback", n.IP())
		}
		if conn, err := net.ListenPacket("udp4", n.Addr(leasePort)); err == nil {
			conn.Close()
			t.Errorf("%s can be leased twice", n.IP())
		}
	}
}
