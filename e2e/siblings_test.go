package e2e

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	networkingv1 "k8s.io/api/networking/v1"
)

const (
	insider  = "127.8.0.1"
	outsider = "127.7.0.1"
)

func restrictedTo(name string, routes ...route) ingress {
	return ingress{name: name, pool: trafficPool, routes: routes, annotations: policy("allow-source-ranges", "127.8.0.0/16")}
}

// checkHost sends a request whose Host is not the URL's, which gives the SNI.
func (e *env) checkHost(client, url, host, want string) {
	e.t.Helper()
	if got := e.askFrom(client, url, "Host: "+host); got.String() != want {
		e.t.Errorf("%s with Host %s from %s: %s, want %s", url, host, client, got, want)
	}
}

// statusForAbsoluteURI asks the pool for a host's root as one asks a proxy.
func (e *env) statusForAbsoluteURI(client, host string) int {
	e.t.Helper()
	addr, _ := e.EdgeLB.Addr(trafficPool, 80)
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(client)}}
	conn := orFatal(dialer.DialContext(e.t.Context(), "tcp", addr))(e.t)
	defer conn.Close()
	orFatal(fmt.Fprintf(conn, "GET http://%s/ HTTP/1.1\r\nHost: %[1]s\r\nConnection: close\r\n\r\n", host))(e.t)
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		e.t.Fatal(err)
	}
	defer resp.Body.Close()
	return resp.StatusCode
}

func (e *env) checkWhy(url string, parts ...string) {
	e.t.Helper()
	if text := e.explain(url); !containsAll(text, parts...) || strings.Contains(text, "cannot") {
		e.t.Errorf("why %s should say %q without doubt:\n%s", url, parts, text)
	}
}

func TestGuarantee12AnOpenSiblingLetsNoOutsiderIn(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{dcos: true})
	web, pem := service{name: "web"}, newSecret(t, "tls", "shop.test")
	const regex = networkingv1.PathTypeImplementationSpecific
	open := secured(ingress{name: "open", pool: trafficPool, routes: []route{
		{host: "shop.test", to: "web"}, {host: "shop.test", path: "/admin/public", to: "web"}, {host: "www.test", to: "web"},
		{host: "shop.test", path: `/.*\.(css|js)`, pathType: regex, to: "web"}, {to: "web"},
	}}, pem)
	admin := restrictedTo("admin",
		route{host: "shop.test", path: "/admin", to: "web"}, route{host: "shop.test", path: "/api/v[0-9]+/keys", pathType: regex, to: "web"})
	typo := restrictedTo("typo", route{host: "shop.test", path: "/new", to: "web"})
	typo.annotations["edgesync.dcos.io/balannce"] = "roundrobin"
	badRange := restrictedTo("bad-range", route{host: "new.test", path: "/newer", to: "web"})
	badRange.annotations = policy("allow-source-ranges", "127.8.0/16")
	inside := restrictedTo("inside", route{host: "shop.test", path: "/inside", to: "web"})
	inside.pool = "inside"
	e.apply(web, pem, open, admin, inside, typo, badRange, restrictedTo("staff", route{host: "staff.test", to: "web"}))
	e.run()
	e.waitAnswer(trafficPool, "https://shop.test/", web.label())
	e.waitIdle()
	e.waitRunning()

	for _, scheme := range []string{"http", "https"} {
		for _, path := range []string{
			"/admin", "/admin/users", "/%61dmin", "/%41dmi%6E/x", "/ADMIN", "//admin", "/./admin", "/x/../admin", "/x/%2e%2E/admin", "/x/..;/admin",
			"/admin;x", "/;x/admin", "/admin%2fusers", "/%2fadmin", `/\admin`, "/admin/public/../users", "/admin/app.js", "/%61dmin/%zz",
			"/api/v1/keys", "/api/v1/%6beys", "/api//v1/keys", "/new", "/%6eew", "/inside",
		} {
			e.checkFrom(outsider, scheme+"://shop.test"+path, "403")
			if !strings.Contains(path, "%zz") { // which the Service itself refuses
				e.checkFrom(insider, scheme+"://shop.test"+path, web.label())
			}
		}
		for _, url := range []string{
			"shop.test/", "shop.test/administer", "shop.test/admin/public/a", "shop.test/app.js", "shop.test/a//b;c", "shop.test/%7Euser",
			"shop.test/api/v1/items", "shop.test/api/v1//items;x", "www.test/admin", "www.test/x/../y",
		} {
			e.checkFrom(outsider, scheme+"://"+url, web.label())
		}
		e.checkFrom(insider, scheme+"://new.test/newer", "403")
		e.checkFrom(outsider, scheme+"://staff.test/", "403")
	}
	e.checkHost(outsider, "http://shop.test/", "staff.test:x", "403")
	e.checkHost(outsider, "https://www.test/", "staff.test", "421")
	// Before 2.1, HAProxy lets such a URI name another host than the Host does.
	if got := e.statusForAbsoluteURI(outsider, "www.test"); got != http.StatusForbidden {
		t.Errorf("an absolute URI gets %d", got)
	}
	e.checkHost(outsider, "https://shop.test/admin", "unnamed.test", "403")

	e.checkWhy("https://shop.test/%61dmin", "if it comes from 127.8.0.0/16", "Ingress/shop/admin")
	e.checkWhy("http://new.test/newer", "gets 403", "Ingress/shop/bad-range")
	if text := e.explain("https://shop.test/admin/public"); strings.Contains(text, "comes from") || strings.Contains(text, "cannot") {
		t.Errorf("why says of an open path:\n%s", text)
	}
}

func TestOverHTTPSAHostIsServedByItsOwnRulesOrNotAtAll(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{dcos: true})
	a, b, pem := service{name: "a"}, service{name: "b"}, newSecret(t, "tls", "a.test")
	first, second := secured(site("a", trafficPool, a), pem), secured(site("b", trafficPool, b), pem)
	first.defaultBackend = "a"
	second.routes = append(second.routes, route{host: "*.w.test", to: "b"})
	e.apply(a, b, pem, first, second, site("plain", trafficPool, b))
	e.run()
	e.waitAnswer(trafficPool, "https://b.test/", b.label())
	e.waitIdle()
	e.waitRunning()

	const noSNI = "127.0.0.1"
	for _, host := range []string{"b.test", "B.Test:443", "b.test.", "b.test:x", "x.w.test", "plain.test", "b.test,a.test"} {
		for _, sni := range []string{"a.test", "unnamed.test", noSNI} {
			e.checkHost("", "https://"+sni+"/", host, "421")
		}
	}
	e.checkHost("", "https://b.test/", "B.Test.:443", b.label())
	e.checkFrom("", "https://x.w.test/", b.label())
	e.checkHost("", "https://b.test/", "unnamed.test", b.label())
	e.checkFrom("", "https://"+noSNI+"/", a.label())
	e.checkFrom("", "https://plain.test/", "421")
	e.checkWhy("https://plain.test/", "gets 421")
	e.checkWhy("https://b.test/", "goes to")

	// The lines against smuggling let ordinary bodies pass.
	for _, url := range []string{"http://b.test/", "https://b.test/"} {
		for _, body := range []string{"Content-Length: 5\r\n\r\nx", "Transfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0"} {
			if got := e.askFrom("", url, body); got.String() != b.label() {
				t.Errorf("%s with %q: %s", url, body, got)
			}
		}
	}
}
