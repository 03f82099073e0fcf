package dcos

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A client trusts only the cluster's CA, and starts out logged in.
type client struct {
	*Server
	t    *testing.T
	http *http.Client
	auth string
}

func newClient(t *testing.T, opts Options) *client {
	t.Helper()
	s, err := Start(opts)
	must(t, err)
	t.Cleanup(s.Close)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(s.CAPEM())
	token, err := s.issue("tester")
	must(t, err)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	return &client{Server: s, t: t, http: &http.Client{Transport: transport}, auth: "token=" + token}
}

// expect sends a request such as "GET /path" and returns the answer's body. The
// answer's media type and body together must contain part.
func (c *client) expect(request, media, body string, status int, part string) string {
	c.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	req, err := http.NewRequestWithContext(c.t.Context(), method, c.URL()+path, strings.NewReader(body))
	must(c.t, err)
	req.Header.Set("Authorization", c.auth)
	req.Header.Set("Content-Type", media)
	resp, err := c.http.Do(req)
	must(c.t, err)
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	must(c.t, err)
	if got := resp.Header.Get("Content-Type") + " " + string(data); resp.StatusCode != status || !strings.Contains(got, part) {
		c.t.Errorf("%s: got %d %q, want %d with %q", request, resp.StatusCode, got, status, part)
	}
	return string(data)
}

func TestCAIsServedWithoutALogin(t *testing.T) {
	c := newClient(t, Options{})
	c.auth = ""
	c.expect("GET /ca/dcos-ca.crt", "", "", 200, string(c.CAPEM()))
}
