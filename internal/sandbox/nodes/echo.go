package nodes

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/textproto"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// tlsHandshake is the first byte of a TLS client hello.
const tlsHandshake = 0x16

// Requests are parsed here because net/http refuses targets such as "/100%",
// and odd paths are just what routing tests send.
var requestLine = regexp.MustCompile(`^([A-Z]+) (\S+) HTTP/1\.([01])$`)

// peeked is a connection whose first bytes are already in a buffer.
type peeked struct {
	net.Conn
	buffer *bufio.Reader
}

func (c peeked) Read(b []byte) (int, error) { return c.buffer.Read(b) }

func (n *Node) serve(conn net.Conn, p *port) {
	in := bufio.NewReader(conn)
	_, mode := n.settings(p)
	if mode == Silent {
		_, _ = io.Copy(io.Discard, in)
		return
	}
	var client string
	if mode == Proxied {
		var ok bool
		if client, ok = readProxyHeader(in); !ok {
			turnAway(conn)
			return
		}
	}
	first, err := in.Peek(1)
	if err != nil {
		return
	}
	secure := first[0] == tlsHandshake
	if secure && (mode == PlainOnly || mode == NoPods) || !secure && mode == TLSOnly {
		turnAway(conn)
		return
	}
	if secure {
		conn = tls.Server(peeked{conn, in}, n.tls)
		defer func() { _ = conn.Close() }()
		in = bufio.NewReader(conn)
	}
	for raw := false; ; {
		line, err := in.ReadString('\n')
		if line == "" {
			return
		}
		line = strings.TrimRight(line, "\r\n")
		label, _ := n.settings(p)
		if m := requestLine.FindStringSubmatch(line); m != nil && !raw {
			req := request{method: m[1], target: m[2], last: m[3] == "0", secure: secure, node: n.IP(), client: client, status: http.StatusOK}
			req.page = n.pageAt(p, req.target)
			if mode == NoPods {
				req.status = http.StatusServiceUnavailable
			}
			if req.read(in, conn) != nil || req.answer(conn, label) != nil || req.last {
				return
			}
			continue
		}
		raw = true
		if _, werr := fmt.Fprintf(conn, "%s %s\n", label, line); werr != nil || err != nil {
			return
		}
	}
}

func turnAway(conn net.Conn) {
	_, _ = io.WriteString(conn, "HTTP/1.1 400 Bad Request\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
	// Closing with input unread would reset the connection under the answer.
	_ = conn.SetReadDeadline(time.Now().Add(100 * time.Millisecond))
	_, _ = io.Copy(io.Discard, conn)
}

type request struct {
	method, target string
	node, client   string
	page           string // the answer's body, if it is no echo
	status         int
	header         textproto.MIMEHeader
	secure         bool
	last           bool // the connection ends after the answer
}

// read consumes the headers and the body that follow the request line.
func (r *request) read(in *bufio.Reader, out io.Writer) error {
	var err error
	if r.header, err = textproto.NewReader(in).ReadMIMEHeader(); err != nil {
		return err
	}
	r.last = r.last || strings.EqualFold(r.header.Get("Connection"), "close")
	if strings.EqualFold(r.header.Get("Expect"), "100-continue") {
		if _, err := io.WriteString(out, "HTTP/1.1 100 Continue\r\n\r\n"); err != nil {
			return err
		}
	}
	if strings.EqualFold(r.header.Get("Transfer-Encoding"), "chunked") {
		if _, err := io.Copy(io.Discard, httputil.NewChunkedReader(in)); err != nil {
			return err
		}
		_, err = textproto.NewReader(in).ReadMIMEHeader()
		return err
	}
	length, _ := strconv.ParseInt(r.header.Get("Content-Length"), 10, 64)
	_, err = io.CopyN(io.Discard, in, length)
	return err
}

func (r *request) answer(out io.Writer, label string) error {
	header := http.Header{"Content-Type": {"text/plain; charset=utf-8"}, "X-Served-By": {label}, "X-Served-On": {r.node}}
	if r.client != "" {
		header.Set("X-Served-For", r.client)
	}
	if r.secure {
		header["X-Served-TLS"] = []string{"true"}
	}
	for name, values := range r.header {
		if strings.HasPrefix(name, "X-Forwarded-") || strings.HasPrefix(name, "X-Echo-") {
			header[name] = values
		}
	}
	if status, err := strconv.Atoi(r.header.Get("X-Echo-Status")); err == nil {
		r.status = status
	}
	body := cmp.Or(r.page, fmt.Sprintf("%s %s %s\n", label, r.header.Get("Host"), r.target))
	response := http.Response{
		StatusCode:    r.status,
		ProtoMajor:    1,
		ProtoMinor:    1,
		Header:        header,
		Body:          io.NopCloser(strings.NewReader(body)),
		ContentLength: int64(len(body)),
		Close:         r.last,
		Request:       &http.Request{Method: r.method},
	}
	buffered := bufio.NewWriter(out)
	if err := response.Write(buffered); err != nil {
		return err
	}
	return buffered.Flush()
}
