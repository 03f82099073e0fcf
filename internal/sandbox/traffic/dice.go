// Package traffic generates pools and requests, and sends those through HAProxy,
// for tests that compare it with edgesync's model of routing.
package traffic

import (
	"math/rand/v2"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

// Dice makes Ingresses, hand edits and requests whose hosts and paths often meet.
// The Ingresses are for pool "web", and name the Services of [Services].
type Dice struct{ *rand.Rand }

// NewDice returns dice that always fall the same way for a seed.
func NewDice(seed uint64) Dice { return Dice{rand.New(rand.NewPCG(seed, 0))} }

// Services returns a, b and c, on the node ports 30001 to 30003.
func Services() []scene.Object {
	return []scene.Object{scene.NodePort("a", 30001), scene.NodePort("b", 30002), scene.NodePort("c", 30003)}
}

func (d Dice) pick(from ...string) string { return from[d.IntN(len(from))] }

// sometimes picks one time in n, and otherwise returns "".
func (d Dice) sometimes(n int, from ...string) string {
	if d.IntN(n) > 0 {
		return ""
	}
	return d.pick(from...)
}

// Ingress returns an Ingress with a few rules.
func (d Dice) Ingress(name string) scene.Object {
	var routes []string
	for range 1 + d.IntN(3) {
		routes = append(routes, d.pick("a.test", "b.test", "x.a.test", "*.a.test", "-")+" "+
			d.pick("/", "/x", "/x/y", "=/x", "=/x.y", "~/x.*", "~/[xy]/y", `~/.*\.y`, "-")+" "+d.pick("a", "b", "c", "c", "missing"))
	}
	o := scene.Ingress(name, routes...).Config("name: web", d.sometimes(3, "frontends: {http: {mode: redirect}}"))
	if d.IntN(4) == 0 {
		o = o.Default(d.pick("a", "b"))
	}
	return o
}

// Restricted is Ingress, but often admits only some of the [Clients].
func (d Dice) Restricted(name string) scene.Object {
	o := d.Ingress(name)
	if ranges := d.sometimes(2, "127.0.0.8/32", "127.0.0.9/32", "127.0.0.8/31", "127.0.0.8/32,127.0.0.9/32"); ranges != "" {
		o = o.Annotate(annotation.SourceRangesKey, ranges)
	}
	return o
}

var handMade = []string{"one", "two", "off"}

func (d Dice) rule() edgelbclient.Rule {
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

// NodeBackend returns a hand-made backend for a port of the node.
func NodeBackend(name string, protocol edgelbclient.Protocol, port int, options string) edgelbclient.Backend {
	return edgelbclient.Backend{Name: name, Protocol: protocol, Services: []edgelbclient.Service{{
		Mesos:    edgelbclient.MesosSelector{FrameworkName: "c", TaskNamePattern: "^kube-node-"},
		Endpoint: edgelbclient.Endpoint{Type: edgelbclient.ContainerIP, Port: port, MiscStr: options},
	}}}
}

// Meddle adds an operator's rules, lines and frontends. The HTTPS frontend gets
// the managed rules too.
func (d Dice) Meddle(p *edgelbclient.Pool) {
	backend := func(name string, protocol edgelbclient.Protocol, port int, options string) {
		p.HAProxy.Backends = append(p.HAProxy.Backends, NodeBackend(name, protocol, port, options))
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

// URL returns a request.
func (d Dice) URL() string {
	host := d.pick("a.test", "a.test", "b.test", "x.a.test", "y.x.a.test", "axtest", "a.test.", "a.test.evil", "10.0.0.1", "B.test")
	path := d.pick("/", "/x", "/x/", "/x/y", "/xy", "/x.y", "/xzy", "/y", "/y/y", "/X", "/%78", "//x", "/x?q=/y", "/off", "/y/x.y", "/x/../y", "/one")
	return d.pick("http://"+host, "http://"+host, "http://"+host, "https://"+host, "https://"+host, "http://"+host+":7000") + path
}
