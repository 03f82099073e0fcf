package e2e

import (
	"testing"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

// matchingRule is one rule of the Ingress specification: Ingresses, oldest
// first, and which of the Services a, b and c takes each request, or "" if none.
type matchingRule struct {
	name      string
	ingresses []ingress
	want      map[string]string
}

func routesOnly(routes ...route) []ingress { return []ingress{{routes: routes}} }

func exactRoute(host, path, to string) route {
	return route{host: host, path: path, pathType: networkingv1.PathTypeExact, to: to}
}

func regexRoute(host, path, to string) route {
	return route{host: host, path: path, pathType: networkingv1.PathTypeImplementationSpecific, to: to}
}

var matchingRules = []matchingRule{
	{"host-before-path", routesOnly(route{path: "/long/path", to: "b"}, route{host: "h.test", to: "a"}), map[string]string{
		"h.test/long/path": "a", "H.Test/": "a", "other.test/long/path": "b", "192.0.2.1/long/path": "b", "other.test/": "",
	}},
	{"wildcard-is-one-label", routesOnly(route{host: "*.w.test", to: "a"}), map[string]string{
		"x.w.test/": "a", "x-1.w.test/p": "a", "w.test/": "", "y.x.w.test/": "", "xw.test/": "", "x.w.test.example/": "",
	}},
	{"exact", routesOnly(exactRoute("h.test", "/foo", "a"), exactRoute("h.test", "/bar/", "b")), map[string]string{
		"h.test/foo": "a", "h.test/foo?x=1": "a", "h.test/foo/": "", "h.test/Foo": "", "h.test/foo/x": "", "h.test/x/foo": "",
		"h.test/bar/": "b", "h.test/bar": "",
	}},
	{"prefix", routesOnly(route{host: "h.test", path: "/aaa/bbb", to: "a"}, route{host: "h.test", path: "/ccc/", to: "b"}, route{host: "all.test", to: "c"}),
		map[string]string{
			"h.test/aaa/bbb": "a", "h.test/aaa/bbb/": "a", "h.test/aaa/bbb/c": "a", "h.test/aaa/bbbc": "", "h.test/aaa/bb": "", "h.test/AAA/bbb": "",
			"h.test/ccc": "b", "h.test/ccc/": "b", "h.test/ccc?x": "b", "h.test/cccc": "", "all.test/": "c", "all.test/any/thing": "c",
		}},
	{"implementation-specific", routesOnly(regexRoute("h.test", "/foo", "a"), regexRoute("h.test", "/v[0-9]+/.*", "b"), regexRoute("all.test", "", "c")),
		map[string]string{
			"h.test/foo": "a", "h.test/foo/x": "", "h.test/v12/x": "b", "h.test/v/x": "", "h.test/x/v1/": "", "all.test/any/thing": "c",
		}},
	{"longest-then-exact", []ingress{
		{routes: []route{{host: "h.test", to: "a"}, {host: "h.test", path: "/foo/", to: "b"}}},
		{routes: []route{exactRoute("h.test", "/foo", "c"), {host: "h.test", path: "/foo/bar", to: "a"}}},
	}, map[string]string{"h.test/x": "a", "h.test/foo": "c", "h.test/foo/": "b", "h.test/foo/x": "b", "h.test/foo/bar/x": "a"}},
	{"default-backend", []ingress{{defaultBackend: "b", routes: []route{{host: "h.test", path: "/foo", to: "a"}}}}, map[string]string{
		"h.test/foo": "a", "h.test/bar": "b", "other.test/foo": "b",
	}},
	{"class", []ingress{
		{className: "public", routes: []route{{host: "named.test", to: "a"}}},
		{routes: []route{{host: "annotated.test", to: "b"}}},
		{className: "edgelb", routes: []route{{host: "foreign.test", to: "c"}}},
		{classless: true, routes: []route{{host: "classless.test", to: "c"}}},
	}, map[string]string{"named.test/": "a", "annotated.test/": "b", "foreign.test/": "", "classless.test/": ""}},

	// The specification leaves the rest to the controller.
	{"precise-wildcard-then-any-host", []ingress{
		{routes: []route{{path: "/p/q/r", to: "c"}}},
		{routes: []route{{host: "*.w.test", path: "/p/q", to: "b"}}},
		{routes: []route{{host: "x.w.test", path: "/p", to: "a"}}},
	}, map[string]string{"x.w.test/p/q/r": "a", "y.w.test/p/q/r": "b", "other.test/p/q/r": "c"}},
	{"oldest-route-and-default", []ingress{
		{defaultBackend: "a", routes: []route{{host: "both.test", to: "a"}}},
		{defaultBackend: "c", routes: []route{{host: "both.test", to: "b"}, {host: "young.test", path: "/p", to: "b"}}},
	}, map[string]string{"both.test/": "a", "young.test/p": "b", "young.test/q": "c", "other.test/": "a"}},
	{"paths-are-not-decoded", routesOnly(exactRoute("h.test", "/x", "a"), exactRoute("h.test", "/a%20b", "b")), map[string]string{
		"h.test/x": "a", "h.test/%78": "", "h.test//x": "", "h.test/y/../x": "", "h.test/a%20b": "b",
	}},
}

// Each rule has a pool of its own, so that it decides over every host.
func TestMatchingFollowsTheIngressSpecification(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.NewKubernetes, dcos: true})
	secret := newSecret(t, "tls", "h.test")
	e.apply(service{name: "a"}, service{name: "b"}, service{name: "c"}, secret,
		ingressClass("public", events.Controller, false), ingressClass("edgelb", "example.com/other", false))
	var pools []string
	for _, rule := range matchingRules {
		pools = append(pools, rule.name)
		for n, i := range rule.ingresses {
			i.name, i.pool = rule.name+"-"+string(rune('a'+n)), rule.name
			e.apply(secured(i, secret))
		}
	}
	e.run()
	e.waitPools(pools...)
	e.waitIdle()
	for _, rule := range matchingRules {
		for _, scheme := range []string{"http", "https"} {
			t.Run(rule.name+"/"+scheme, func(t *testing.T) {
				for url, to := range rule.want {
					want := "503"
					if to != "" {
						want = service{name: to}.label()
					}
					if got := orFatal(e.Request(t.Context(), rule.name, scheme+"://"+url))(t); got.String() != want {
						t.Errorf("%s is answered by %s, want %s", url, got, want)
					}
				}
			})
		}
	}
}

func TestCertificateIsChosenBySNIFromTheIngressesNamespace(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{dcos: true})
	web, theirs := service{name: "web"}, service{namespace: "tenant", name: "web"}
	first, wild, other := newSecret(t, "tls", "first.test"), newSecret(t, "wild", "*.wild.test"), newSecret(t, "tls", "other.test")
	other.namespace = "tenant"
	borrower := secured(site("borrower", "edge", theirs), wild)
	e.apply(web, theirs, first, wild, other, borrower, secured(site("other", "edge", theirs), other),
		secured(ingress{name: "first", pool: "edge", defaultBackend: "web"}, first, wild))
	e.run()
	e.waitCertificate("edge", "first.test", first, web)
	e.checkCertificate("edge", "x.wild.test", wild, web)
	e.checkCertificate("edge", "other.test", other, theirs)
	e.checkCertificate("edge", "192.0.2.1", first, web) // no SNI
	e.checkAnswer("edge", "http://other.test/", theirs.label())
	e.waitTold(borrower.ref(), "SecretReflectionError", `"wild"`, "does not exist")
}
