package why

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/sandbox/nodes"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
	"github.com/edgesync/edgesync/internal/sandbox/tools/toolstest"
)

type dice struct{ *rand.Rand }

func (d dice) pick(from ...string) string { return from[d.IntN(len(from))] }

// sometimes picks one time in n, and otherwise returns "".
func (d dice) sometimes(n int, from ...string) string {
	if d.IntN(n) > 0 {
		return ""
	}
	return d.pick(from...)
}

func (d dice) ingress(name string) scene.Object {
	var routes []string
	for range 1 + d.IntN(3) {
		routes = append(routes, d.pick("a.test", "b.test", "x.a.test", "*.a.test", "-")+" "+
			d.pick("/", "/x", "/x/y", "=/x", "=/x.y", "~/x.*", "~/[xy]/y", "-")+" "+d.pick("a", "b", "c", "c", "missing"))
	}
	o := scene.Ingress(name, routes...).Config("name: web", d.sometimes(3, "frontends: {http: {mode: redirect}}"))
	if d.IntN(4) == 0 {
		o = o.Default(d.pick("a", "b"))
	}
	return o
}

var handMade = []string{"one", "two", "off"}

func (d dice) rule() edgelbclient.Rule {
	r := edgelbclient.Rule{
		Backend: d.pick(handMade...),
		HostEq:  d.sometimes(3, "a.test", "B.test", "x.a"),
		HostReg: d.sometimes(4, `^b\.test$`, "a[.]test", "^.*$", "^X"),
		PathBeg: d.sometimes(3, "/x", "/x/", "/%78", "/q /y"),
		PathEnd: d.sometimes(5, "y", ".y"),
		PathReg: d.sometimes(4, "^/x$", "y", `^/x\056y`, `^/x\x2ey`),
	}
	if r.HostEq+r.HostReg+r.PathBeg+r.PathEnd+r.PathReg == "" {
		r.PathBeg = "/y"
	}
	return r
}

func nodeBackend(name string, protocol edgelbclient.Protocol, port int, options string) edgelbclient.Backend {
	return edgelbclient.Backend{Name: name, Protocol: protocol, Services: []edgelbclient.Service{{
		Mesos:    edgelbclient.MesosSelector{FrameworkName: "c", TaskNamePattern: "^kube-node-"},
		Endpoint: edgelbclient.Endpoint{Type: edgelbclient.ContainerIP, Port: port, MiscStr: options},
	}}}
}

// meddle adds an operator's rules, lines and frontends. The HTTPS frontend gets
// the managed rules too.
func (d dice) meddle(p *edgelbclient.Pool) {
	backend := func(name string, protocol edgelbclient.Protocol, port int, options string) {
		p.HAProxy.Backends = append(p.HAProxy.Backends, nodeBackend(name, protocol, port, options))
	}
	backend("one", edgelbclient.HTTP, 30011, d.sometimes(2, "weight 5", "# disabled"))
	backend("two", edgelbclient.HTTP, 30012, "")
	backend("off", edgelbclient.HTTP, 30011, "disabled")
	backend("stream", edgelbclient.TCP, 30012, "")

	p.Secrets = []edgelbclient.PoolSecret{{Secret: "pem", File: "pem"}}
	plain := &p.HAProxy.Frontends[0]
	secure := edgelbclient.Frontend{BindPort: new(443), Protocol: edgelbclient.HTTPS, Certificates: []string{"$SECRETS/pem"}}
	for _, f := range []*edgelbclient.Frontend{&secure, plain} {
		var rules []edgelbclient.Rule
		for _, managed := range plain.LinkBackend.Map {
			if d.IntN(3) == 0 {
				rules = append(rules, d.rule())
			}
			rules = append(rules, managed)
		}
		for _, name := range handMade { // Edge-LB refuses a backend that nothing names
			rules = append(rules, edgelbclient.Rule{Backend: name, PathBeg: "/" + name})
		}
		f.LinkBackend.Map = rules
		if line := d.sometimes(2, "timeout client 20s", "use_backend two if { path_beg /x/ } !{ ssl_fc }", "http-request deny if { path /y } || { path /x }",
			"http-request redirect scheme https code 307 unless { hdr(host) -i a.test } or ! { path_beg /x }", "default_backend one"); line != "" {
			f.MiscStrs = append(f.MiscStrs, line)
		}
	}
	secure.LinkBackend.DefaultBackend = d.sometimes(2, handMade...)
	if d.IntN(4) == 0 {
		plain.RedirectToHTTPS = &edgelbclient.Redirect{Except: []edgelbclient.RedirectException{{Host: "a.test", PathBeg: d.sometimes(2, "/x")}, {PathBeg: "/y"}}}
	}
	p.HAProxy.Frontends = append(p.HAProxy.Frontends, secure, edgelbclient.Frontend{
		BindPort: new(7000), Protocol: edgelbclient.TCP, LinkBackend: edgelbclient.LinkBackend{DefaultBackend: "stream"},
	})
}

func (d dice) url() string {
	host := d.pick("a.test", "a.test", "b.test", "x.a.test", "y.x.a.test", "axtest", "a.test.", "a.test.evil", "10.0.0.1", "B.test")
	path := d.pick("/", "/x", "/x/", "/x/y", "/xy", "/x.y", "/xzy", "/y", "/y/y", "/X", "/%78", "//x", "/x?q=/y", "/off")
	return d.pick("http://"+host, "http://"+host, "http://"+host, "https://"+host, "https://"+host, "http://"+host+":7000") + path
}

// send returns the node port that answers a URL through HAProxy, or the status.
func send(edgeLB *standin.Server, url string) (string, error) {
	scheme, rest, _ := strings.Cut(url, "://")
	host, path, _ := strings.Cut(rest, "/")
	port := map[string]int{"http": 80, "https": 443}[scheme]
	name, typedPort, hasPort := strings.Cut(host, ":")
	if hasPort {
		port, _ = strconv.Atoi(typedPort)
	}
	addr, _ := edgeLB.Addr("web", port)
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: name, InsecureSkipVerify: true})
	}
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	fmt.Fprintf(conn, "GET /%s HTTP/1.1\r\nHost: %s\r\nConnection: close\r\n\r\n", path, host)
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if by := resp.Header.Get("X-Served-By"); by != "" {
		return by, nil
	}
	return strconv.Itoa(resp.StatusCode), nil
}

// startHAProxy returns an Edge-LB whose one node answers with its port.
func startHAProxy(t *testing.T) *standin.Server {
	node, err := nodes.Start()
	must(t, err)
	t.Cleanup(node.Close)
	labels := map[int]string{}
	for _, port := range []int{30001, 30002, 30003, 30011, 30012} {
		labels[port] = strconv.Itoa(port)
	}
	must(t, node.Set(labels))
	pem, err := nodes.SelfSigned("a.test")
	must(t, err)
	edgeLB, err := standin.Start(standin.Options{
		HAProxy: toolstest.Require(t, tools.HAProxy),
		Tasks:   []standin.Task{{Framework: "c", Name: "kube-node-0-kubelet", IP: node.IP()}},
		Secrets: func(string, string) ([]byte, error) { return pem, nil },
	})
	must(t, err)
	t.Cleanup(edgeLB.Close)
	return edgeLB
}

// load has HAProxy run the pool.
func load(t *testing.T, edgeLB *standin.Server, pool *edgelbclient.Pool) (doc []byte) {
	doc, err := pool.MarshalJSON()
	must(t, err)
	must(t, edgeLB.Put(doc))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	must(t, edgeLB.Settle(ctx))
	must(t, edgeLB.ConfigError(pool.Name))
	return doc
}

func TestWhyAgreesWithHAProxy(t *testing.T) {
	t.Parallel()
	const seeds, requests = 12, 50
	edgeLB := startHAProxy(t)
	seen := map[string]int{}
	for seed := range uint64(seeds) {
		d, s := dice{rand.New(rand.NewPCG(seed, 0))}, newShop(t)
		s.Apply(d.ingress("i"), d.ingress("j"), d.ingress("k"))
		s.Sync()
		s.Edit("web", d.meddle)
		doc := load(t, edgeLB, s.Pool("web"))

		now := s.now()
		for range requests {
			url := d.url()
			x := s.ask(now, url, Question{Pool: "web"})
			a := x.Answers[0]
			if len(a.Doubts) > 0 {
				seen["doubted"]++
				continue
			}
			said := map[routing.Outcome]string{routing.Redirected: "307", routing.Unavailable: "503", routing.Forwarded: strconv.Itoa(a.NodePort)}[a.Outcome]
			if a.Outcome == routing.Forwarded && a.Service == (events.Ref{}) {
				said = a.Servers[0][strings.LastIndex(a.Servers[0], " ")+1:]
			}
			if got, err := send(edgeLB, url); got != said {
				t.Fatalf("seed %d: HAProxy answers %s with %s (%v), but:\n%s\n%s", seed, url, got, err, spelt(x), doc)
			}
			seen[fmt.Sprint(a.Outcome, " ", a.Step)]++
			seen[fmt.Sprint(a.Frontend.Protocol, " ", a.Managed)]++
		}
	}
	t.Log(seen)
	for _, kind := range []string{
		"forwarded rule", "forwarded default", "unavailable rule", "unavailable ", "redirected rule", "redirected frontend-line",
		"redirected frontend-redirect", "HTTP true", "HTTP false", "HTTPS false", "TCP false", "doubted",
	} {
		if seen[kind] == 0 {
			t.Errorf("no request was of the kind %q", kind)
		}
	}
	if seen["doubted"] > seeds*requests/3 {
		t.Errorf("%d of %d answers are in doubt", seen["doubted"], seeds*requests)
	}
}
