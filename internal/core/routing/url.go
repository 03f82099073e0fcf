package routing

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// Scheme is what a client speaks.
type Scheme string

// The schemes. With TCP, nothing is known of what is sent.
const (
	HTTP  Scheme = "http"
	HTTPS Scheme = "https"
	TCP   Scheme = "tcp"
)

// URL is what a client asks for.
type URL struct {
	// Scheme is empty, and Port 0, if the text gave none.
	Scheme Scheme
	Port   int
	// Host is in lower case, as browsers and curl send it.
	Host string
	// spelling is Host as it was typed, if that has capitals. Other clients, such
	// as Go's, send it so.
	spelling string
	// Path is as it is sent: without the query, and not normalised.
	Path string
}

var hostName = regexp.MustCompile(`^[a-z0-9_.-]{1,253}$`)

// ParseURL reads [SCHEME://]HOST[:PORT][/PATH]. net/url would refuse or rewrite
// the odd paths that people most need to ask about.
func ParseURL(text string) (URL, error) {
	u, err := parseURL(strings.TrimSpace(text))
	if err != nil {
		return URL{}, fmt.Errorf("cannot read the URL: %w; write one like shop.example/cart, https://shop.example:8443/ or tcp://:5432", err)
	}
	return u, nil
}

func parseURL(text string) (u URL, err error) {
	if scheme, rest, found := strings.Cut(text, "://"); found && !strings.ContainsAny(scheme, "/?#") {
		u.Scheme = Scheme(strings.ToLower(scheme))
		text = rest
		if u.Scheme != HTTP && u.Scheme != HTTPS && u.Scheme != TCP {
			return u, fmt.Errorf("scheme %q is none of http, https and tcp", scheme)
		}
	}
	if end := strings.IndexAny(text, "?#"); end >= 0 {
		text = text[:end]
	}
	authority, path, _ := strings.Cut(text, "/")
	u.Path = "/" + encodeUnsendable(path)
	authority = authority[strings.LastIndex(authority, "@")+1:]
	u.Host = strings.ToLower(authority)
	if colon := strings.LastIndex(u.Host, ":"); colon > strings.LastIndex(u.Host, "]") {
		port, err := strconv.ParseUint(u.Host[colon+1:], 10, 16)
		if err != nil || port == 0 {
			return u, errors.New("its port is not a number from 1 to 65535")
		}
		u.Host = u.Host[:colon]
		u.Port = int(port)
	}
	if address := strings.Trim(u.Host, "[]"); isAddress(address) {
		u.Host = address
	}
	if typed, _, _ := strings.Cut(authority, ":"); typed != u.Host && strings.EqualFold(typed, u.Host) {
		u.spelling = typed
	}
	onlyPort := u.Host == "" && u.Scheme == "" && path == ""
	if onlyPort && u.Port != 0 {
		u.Scheme = TCP
	}

	switch {
	case u.Scheme == TCP && u.Port == 0:
		return u, errors.New("tcp needs a port")
	case u.Scheme == TCP && u.Host == "":
	case u.Host == "":
		return u, errors.New("it has no host")
	case !hostName.MatchString(u.Host) && !isAddress(u.Host):
		return u, fmt.Errorf("%q is not a host name in ASCII", u.Host)
	}
	return u, nil
}

// encodeUnsendable escapes the bytes that no client puts on a request line.
func encodeUnsendable(path string) string {
	var out []byte
	for _, c := range []byte(path) {
		if c <= ' ' || c > '~' {
			out = fmt.Appendf(out, "%%%02X", c)
		} else {
			out = append(out, c)
		}
	}
	return string(out)
}

func isAddress(host string) bool {
	addr, err := netip.ParseAddr(host)
	return err == nil && addr.Zone() == "" // a zone may be any text, and is not sent
}

var defaultPorts = map[Scheme]int{HTTP: 80, HTTPS: 443}

// Readings returns the URL with its scheme and port filled in: once, or for
// each of HTTP and HTTPS if it gave no scheme.
func (u URL) Readings() []URL {
	schemes := []Scheme{u.Scheme}
	if u.Scheme == "" {
		schemes = []Scheme{HTTP, HTTPS}
	}
	var readings []URL
	for _, scheme := range schemes {
		reading := u
		reading.Scheme = scheme
		reading.Port = cmp.Or(u.Port, defaultPorts[scheme])
		readings = append(readings, reading)
	}
	return readings
}

// asTyped returns the URL as a client sends it that keeps the host's capitals.
func (u URL) asTyped() URL {
	u.Host = cmp.Or(u.spelling, u.Host)
	return u
}

// header returns the value of the Host header.
func (u URL) header() string {
	authority := net.JoinHostPort(u.Host, strconv.Itoa(u.Port))
	if u.Port == 0 || u.Port == defaultPorts[u.Scheme] {
		return authority[:strings.LastIndex(authority, ":")]
	}
	return authority
}

// sni returns the name in the TLS handshake, which is never an address.
func (u URL) sni() string {
	if u.Scheme != HTTPS || isAddress(u.Host) {
		return ""
	}
	return strings.TrimRight(u.Host, ".")
}

// String returns the URL without a port that its scheme implies.
func (u URL) String() string {
	switch u.Scheme {
	case TCP:
		return "tcp://" + u.header()
	case "":
		return u.header() + u.Path
	}
	return string(u.Scheme) + "://" + u.header() + u.Path
}
