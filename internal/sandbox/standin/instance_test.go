package standin

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/edgesync/edgesync/internal/sandbox/nodes"
)

type lineConn struct {
	net.Conn
	in *bufio.Reader
}

func dialLines(t *testing.T, addr string) lineConn {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return lineConn{conn, bufio.NewReader(conn)}
}

// expect sends a line. An empty want stands for a dropped connection.
func (c lineConn) expect(t *testing.T, want string) {
	t.Helper()
	fmt.Fprintln(c, "hi")
	got, err := c.in.ReadString('\n')
	if strings.TrimSpace(got) != want || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %q (%v), want %q", got, err, want)
	}
}

func tcpPool(settings string, nodePort int) string {
	return poolJSON(settings, frontendJSON(5432, "TCP", "db", ""), backendJSON("db", "TCP", nodePort, ""))
}

func TestConnectionsSurviveAReloadButNotARelaunch(t *testing.T) {
	r := newRig(t, Options{})
	r.apply(tcpPool("", portA))
	addr := r.addr(5432)
	first := dialLines(t, addr)
	first.expect(t, "a hi")

	r.apply(tcpPool("", portB))
	second := dialLines(t, addr)
	first.expect(t, "a hi")
	second.expect(t, "b hi")

	r.apply(tcpPool(`"mem":64,`, portB))
	first.expect(t, "")
	second.expect(t, "")
	third := dialLines(t, addr)
	third.expect(t, "b hi")

	r.Delete("web")
	settle(t, r.Server)
	third.expect(t, "")
}

func TestReloadsUnderLoadDropNoRequest(t *testing.T) {
	r := newRig(t, Options{})
	r.apply(simple)
	url := "http://" + r.addr(80)
	var stop atomic.Bool
	var served atomic.Int64
	var wg sync.WaitGroup
	defer wg.Wait()
	defer stop.Store(true)
	for i := range 4 {
		transport := &http.Transport{DisableKeepAlives: i%2 == 0}
		defer transport.CloseIdleConnections()
		wg.Go(func() {
			for !stop.Load() {
				// Unlike a GET, a POST is not quietly retried.
				resp, err := (&http.Client{Transport: transport}).Post(url, mediaText, strings.NewReader("x"))
				if err != nil {
					t.Error(err)
					return
				}
				_, err = io.ReadAll(resp.Body)
				resp.Body.Close()
				if err != nil || resp.StatusCode != http.StatusOK {
					t.Errorf("got %s, %v", resp.Status, err)
					return
				}
				served.Add(1)
			}
		})
	}
	for range 5 {
		r.apply(poolJSON("", httpToB, backendB))
		r.get(80, "/").expectFrom(t, "b")
		r.apply(simple)
		r.get(80, "/").expectFrom(t, "a")
	}
	if served.Load() == 0 {
		t.Error("there was no load")
	}
}

func TestRefusedConfigLeavesTheOldOneRunning(t *testing.T) {
	r := newRig(t, Options{})
	r.apply(simple)
	withLine := func(line string) string {
		return poolJSON("", httpToB, backendJSON("b", "HTTP", portB, fmt.Sprintf(`"miscStrs":[%q],`, line)))
	}
	withEntry := func(entry string) string {
		return poolJSON("", `{"bindPort":80,"protocol":"HTTP","linkBackend":{"map":[{"backend":"b",`+entry+`}]}}`, backendB)
	}
	for _, tc := range []struct{ name, doc, want string }{
		{"an unknown directive", withLine("nonsense"), "nonsense"},
		{"a TCP backend behind HTTP", poolJSON("", httpToB, backendJSON("b", "TCP", portB, "")), "incompatible"},
		{"a wildcard in hostEq", withEntry(`"hostEq":"*.test"`), "regex"},
		{"a hash in a path", withEntry(`"pathBeg":"/a#b"`), "HAProxy refuses"},
		{"a certificate that is not there", poolJSON("", frontendJSON(80, "HTTPS", "b", `"certificates":["$AUTOCERT"],`), backendB), "autocert.pem"},
		{"a frontend named stats", poolJSON("", frontendJSON(80, "HTTP", "b", `"name":"stats",`), backendB), "same name"},
		{"what only a newer HAProxy takes", withLine("http-request return status 404"), "HAProxy 2.0"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if err := r.try(tc.doc); err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got %v, want an error with %q", err, tc.want)
			}
			r.get(80, "/").expectFrom(t, "a")
			api(t, r.Server, "GET /v2/pools/web/metadata", "").expect(t, 200, "endpoints")
		})
	}
	r.apply(poolJSON("", httpToB, backendB))
	r.get(80, "/").expectFrom(t, "b")

	if err := r.try(strings.Replace(withLine("nonsense"), "{", `{"mem":64,`, 1)); err == nil {
		t.Error("a bad config was taken on relaunch")
	}
	r.get(80, "/").expectFrom(t, "b")
}

func certificate(t *testing.T, name string) []byte {
	t.Helper()
	bundle, err := nodes.SelfSigned(name)
	must(t, err)
	return bundle
}

func TestSecretsAreReadOnlyAtLaunch(t *testing.T) {
	var store sync.Map
	r := newRig(t, Options{Secrets: func(path, serviceID string) ([]byte, error) {
		if value, ok := store.Load(path + " for " + serviceID); ok {
			return value.([]byte), nil
		}
		return nil, errors.New("no such secret")
	}})
	const key = "cert for /dcos-edgelb/pools/web"
	pool := func(settings string, nodePort int) string {
		return poolJSON(settings+`"secrets":[{"secret":"cert","file":"c"}],`,
			frontendJSON(443, "HTTPS", "a", `"certificates":["$SECRETS/c"],`), backendJSON("a", "HTTP", nodePort, ""))
	}
	expectServed := func(want string) {
		t.Helper()
		if got := r.get(443, "/"); got.served != want {
			t.Errorf("got %+v, want the certificate %q", got, want)
		}
	}

	if err := r.try(pool("", portA)); err == nil || !strings.Contains(err.Error(), "no such secret") {
		t.Errorf("got %v without the secret", err)
	}
	api(t, r.Server, "GET /v2/pools/web/metadata", "").expect(t, 504, "")
	store.Store(key, certificate(t, "first.test"))
	settle(t, r.Server)
	must(t, r.ConfigError("web"))
	if got := r.ConfigErrors(); len(got) != 1 {
		t.Errorf("ConfigErrors() = %v, want the one failed start", got)
	}
	expectServed("first.test")

	store.Store(key, certificate(t, "second.test"))
	r.apply(pool("", portB))
	expectServed("first.test")
	r.apply(pool(`"mem":64,`, portB))
	expectServed("second.test")

	addr := r.addr(443)
	store.Delete(key)
	if r.try(pool("", portB)) == nil {
		t.Error("the instance started without its secret")
	}
	fetch(t.Context(), http.MethodGet, "https://"+addr, "").expect(t, 0, "refused")
}

func TestCertificatesArePickedBySNI(t *testing.T) {
	r := newRig(t, Options{})
	r.apply(poolJSON(fmt.Sprintf(`"autoCertificate":true,"environmentVariables":{"ELB_FILE_C":%q},`, certificate(t, "env.test")),
		frontendJSON(443, "HTTPS", "a", `"certificates":["$AUTOCERT","$ENVFILE/ELB_FILE_C"],`), backendA))
	for sni, want := range map[string]string{"env.test": "env.test", "other.test": "autocert.localhost"} {
		if got := r.get(443, "/", "SNI", sni); got.served != want {
			t.Errorf("%s: got %+v, want the certificate %q", sni, got, want)
		}
	}
}

func TestServersFollowTheTasks(t *testing.T) {
	r := newRig(t, Options{})
	r.apply(simple)
	other := startNode(t, map[int]string{portA: "other"})
	must(t, r.SetTasks([]Task{{Framework: "k8s", Name: "kube-node-1-kubelet", IP: other.IP()}}))
	settle(t, r.Server)
	r.get(80, "/").expectFrom(t, "other")
	must(t, r.SetTasks(nil))
	settle(t, r.Server)
	r.get(80, "/").expect(t, 503, "")
	if n := r.Relaunches("web"); n != 0 {
		t.Errorf("got %d relaunches", n)
	}
}

func TestSettleWaitsForAServerWhosePortOpenedLate(t *testing.T) {
	r := newRig(t, Options{})
	must(t, r.node.Set(nil))
	r.apply(simple)
	r.get(80, "/").expect(t, 503, "")
	must(t, r.node.Set(map[int]string{portA: "late"}))
	settle(t, r.Server)
	r.get(80, "/").expectFrom(t, "late")
}

func TestCountZeroStopsThePool(t *testing.T) {
	r := newRig(t, Options{})
	r.apply(simple)
	url := "http://" + r.addr(80)
	r.apply(poolJSON(`"count":0,`, httpToA, backendA))
	fetch(t.Context(), http.MethodGet, url, "").expect(t, 0, "refused")
	api(t, r.Server, "GET /v2/pools/web/metadata", "").expect(t, 200, `"endpoints":null`)
	r.apply(simple)
	fetch(t.Context(), http.MethodGet, url, "").expectFrom(t, "a")
}

func TestCloseLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	r := newRig(t, Options{Dir: dir})
	r.apply(tcpPool("", portA))
	conn := dialLines(t, r.addr(5432))
	conn.expect(t, "a hi")
	r.apply(tcpPool("", portB))
	r.Close()
	conn.expect(t, "")
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("left %v (%v)", left, err)
	}
}

func TestHAProxyDiesWithAKilledStandIn(t *testing.T) {
	const nodeVar, dirVar = "STANDIN_CHILD_NODE", "STANDIN_CHILD_DIR"
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has a parent-death signal")
	}
	binary := haproxyPath(t)
	if ip := os.Getenv(nodeVar); ip != "" {
		tasks := []Task{{Framework: "k8s", Name: "kube-node-0", IP: ip}}
		r := rig{Server: start(t, Options{HAProxy: binary, Dir: os.Getenv(dirVar), Tasks: tasks}), t: t}
		r.apply(tcpPool("", portA))
		fmt.Println(r.addr(5432))
		_, err := io.Copy(io.Discard, os.Stdin)
		must(t, err)
		return
	}
	t.Parallel()
	node := startNode(t, map[int]string{portA: "a"})
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), nodeVar+"="+node.IP(), dirVar+"="+t.TempDir())
	_, err := child.StdinPipe()
	must(t, err)
	out, err := child.StdoutPipe()
	must(t, err)
	must(t, child.Start())
	addr, err := bufio.NewReader(out).ReadString('\n')
	must(t, err)
	conn := dialLines(t, strings.TrimSpace(addr))
	conn.expect(t, "a hi")

	must(t, child.Process.Kill())
	_ = child.Wait()
	// Sooner than HAProxy's own time-out for an idle client.
	must(t, conn.SetDeadline(time.Now().Add(20*time.Second)))
	if _, err := conn.in.ReadByte(); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("HAProxy outlived the stand-in: %v", err)
	}
}
