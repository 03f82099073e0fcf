package standin

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/edgesync/edgesync/internal/sandbox/nodes"
)

func start(t *testing.T, opts Options) *Server {
	t.Helper()
	s, err := Start(opts)
	must(t, err)
	t.Cleanup(s.Close)
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func settle(t *testing.T, s *Server) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	must(t, s.Settle(ctx))
}

type answer struct {
	status int // 0 if the connection failed
	header http.Header
	body   string
	served string // the name in the server's certificate
}

// fetch makes one request on a connection of its own. Headers come in pairs;
// "Host" and "SNI" are taken as such.
func fetch(ctx context.Context, method, url, body string, headers ...string) answer {
	req, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return answer{body: err.Error()}
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host = req.Header.Get("Host")
	resp, err := (&http.Transport{
		DisableKeepAlives: true,
		TLSClientConfig:   &tls.Config{InsecureSkipVerify: true, ServerName: req.Header.Get("SNI")},
	}).RoundTrip(req)
	if err != nil {
		return answer{body: err.Error()}
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		return answer{body: err.Error()}
	}
	a := answer{status: resp.StatusCode, header: resp.Header, body: strings.TrimSpace(string(data))}
	if resp.TLS != nil {
		a.served = resp.TLS.PeerCertificates[0].Subject.CommonName
	}
	return a
}

// api sends a request such as "PUT /v2/pools/web", with a JSON body unless the
// headers say otherwise.
func api(t *testing.T, s *Server, request, body string, headers ...string) answer {
	method, path, _ := strings.Cut(request, " ")
	return fetch(t.Context(), method, s.URL()+path, body, append([]string{"Content-Type", mediaJSON}, headers...)...)
}

func (a answer) expect(t *testing.T, status int, bodyPart string) {
	t.Helper()
	if a.status != status || !strings.Contains(a.body, bodyPart) {
		t.Errorf("got %d %q, want %d with %q", a.status, a.body, status, bodyPart)
	}
}

// poolJSON builds the pool "web". The settings, if any, end in a comma.
func poolJSON(settings, frontends string, backends ...string) string {
	return fmt.Sprintf(`{"name":"web",%s"haproxy":{"frontends":[%s],"backends":[%s]}}`,
		settings, frontends, strings.Join(backends, ","))
}

// backendJSON builds a backend on a node port. More, if any, ends in a comma.
func backendJSON(name, protocol string, port int, more string) string {
	return fmt.Sprintf(`{"name":%q,"protocol":%q,%s"services":[{"mesos":{"frameworkName":"k8s","taskNamePattern":"^kube-node-"},`+
		`"endpoint":{"type":"CONTAINER_IP","port":%d}}]}`, name, protocol, more, port)
}

// frontendJSON builds a frontend with a default backend. More, if any, ends in
// a comma.
func frontendJSON(port int, protocol, backend, more string) string {
	return fmt.Sprintf(`{"bindPort":%d,"protocol":%q,%s"linkBackend":{"defaultBackend":%q}}`, port, protocol, more, backend)
}

func haproxyPath(t *testing.T) string {
	t.Helper()
	path, err := exec.LookPath(cmp.Or(os.Getenv("EDGESYNC_TEST_HAPROXY"), "haproxy"))
	if err != nil && os.Getenv("EDGESYNC_TEST_HAPROXY") == "" {
		path, err = exec.LookPath("/usr/sbin/haproxy")
	}
	if err != nil && os.Getenv("CI") != "true" {
		t.Skipf("install haproxy or set EDGESYNC_TEST_HAPROXY: %v", err)
	}
	must(t, err)
	return path
}

// Node ports of a rig, which answer "a" and "b".
const (
	portA = 30001
	portB = 30002
)

// A rig is a stand-in with HAProxy and one node.
type rig struct {
	*Server
	t    *testing.T
	node *nodes.Node
}

func startNode(t *testing.T, labels map[int]string) *nodes.Node {
	t.Helper()
	node, err := nodes.Start()
	must(t, err)
	t.Cleanup(node.Close)
	must(t, node.Set(labels))
	return node
}

func newRig(t *testing.T, opts Options) rig {
	t.Helper()
	t.Parallel()
	opts.HAProxy = haproxyPath(t)
	node := startNode(t, map[int]string{portA: "a", portB: "b"})
	opts.Tasks = []Task{{Framework: "k8s", Name: "kube-node-0-kubelet", IP: node.IP()}}
	opts.Hosts = map[string]string{"app.localhost": node.IP(), "vip.localhost": node.Addr(portB)}
	return rig{start(t, opts), t, node}
}

// try stores a pool and returns what HAProxy made of it.
func (r rig) try(doc string) error {
	r.t.Helper()
	must(r.t, r.Put([]byte(doc)))
	settle(r.t, r.Server)
	return r.ConfigError("web")
}

func (r rig) apply(doc string) {
	r.t.Helper()
	must(r.t, r.try(doc))
}

func (r rig) addr(port int) string {
	r.t.Helper()
	addr, ok := r.Addr("web", port)
	if !ok {
		r.t.Fatalf("no address for port %d", port)
	}
	return addr
}

// get uses HTTPS on ports that end in 443.
func (r rig) get(port int, path string, headers ...string) answer {
	r.t.Helper()
	scheme := "http://"
	if port%1000 == 443 {
		scheme = "https://"
	}
	return fetch(r.t.Context(), http.MethodGet, scheme+r.addr(port)+path, "", headers...)
}

func (a answer) expectFrom(t *testing.T, label string) {
	t.Helper()
	if got := a.header.Get("X-Served-By"); got != label {
		t.Errorf("served by %q (%d %q), want %q", got, a.status, a.body, label)
	}
}

var (
	backendA = backendJSON("a", "HTTP", portA, "")
	backendB = backendJSON("b", "HTTP", portB, "")
	httpToA  = frontendJSON(80, "HTTP", "a", "")
	httpToB  = frontendJSON(80, "HTTP", "b", "")
	simple   = poolJSON("", httpToA, backendA)
)
