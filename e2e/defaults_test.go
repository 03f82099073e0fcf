package e2e

import (
	"context"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	networkingv1 "k8s.io/api/networking/v1"
)

func TestBackendsGetTheTrueSchemeOnce(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{dcos: true})
	e.putPool(`{"apiVersion": "V2", "name": "handmade", "count": 1, "haproxy": {"stats": {"bindPort": 0},
		"frontends": [{"name": "public", "bindPort": 80, "protocol": "HTTP"}], "backends": []}}`)
	web := service{name: "web"}
	secret := newSecret(t, "tls", "own.test", "guest.test")
	e.apply(web, secret, secured(site("own", "edge", web), secret), secured(site("guest", "handmade", web), secret))
	proxy, stranger := netip.MustParseAddr("127.0.0.2"), netip.MustParseAddr("127.0.0.3")
	e.run("--trusted-proxies", proxy.String()+"/32")

	const header = "X-Forwarded-Proto"
	for pool, host := range map[string]string{"edge": "own.test", "handmade": "guest.test"} {
		e.waitAnswer(pool, "https://"+host+"/", web.label())
		for _, tt := range []struct {
			client       netip.Addr
			scheme, want string
			sent         []string
		}{
			{stranger, "http", "http", nil},
			{stranger, "http", "http", []string{header + ": https"}},
			{stranger, "https", "https", nil},
			{stranger, "https", "https", []string{header + ": http"}},
			{proxy, "http", "http", nil},
			{proxy, "http", "https", []string{header + ": https"}},
			{proxy, "http", "http", []string{header + ": https", header + ": http"}},
			{proxy, "https", "https", []string{header + ": https"}},
		} {
			e.must(func(ctx context.Context) error {
				got, err := e.RequestFrom(ctx, tt.client, pool, tt.scheme+"://"+host+"/", tt.sent...)
				if values := got.Header.Values(header); err == nil && !slices.Equal(values, []string{tt.want}) {
					t.Errorf("pool %s, over %s from %s with %q: the Service got %q, want %q", pool, tt.scheme, tt.client, tt.sent, values, tt.want)
				}
				return err
			})
		}
	}
}

func TestRedirectLeadsToThePoolsPort(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{dcos: true})
	web := service{name: "web"}
	secret := newSecret(t, "tls", "bank.test")
	bank := secured(site("bank", "edge", web), secret)
	bank.config = "frontends: {http: {mode: redirect, port: 8080}, https: {port: 8443}}"
	e.apply(web, secret, bank)
	e.run("--trusted-proxies", "127.0.0.2/32")
	e.waitRedirect("edge", "http://bank.test:8080/a?b=c", "https://bank.test:8443/a?b=c")
	e.checkAnswer("edge", "http://bank.test:8080/.well-known/acme-challenge/token", web.label())

	for client, want := range map[string]string{"127.0.0.2": web.label(), "127.0.0.3": "307"} {
		e.must(func(ctx context.Context) error {
			got, err := e.RequestFrom(ctx, netip.MustParseAddr(client), "edge", "http://bank.test:8080/", "X-Forwarded-Proto: https")
			if err == nil && got.String() != want {
				t.Errorf("%s, which says that it took the request over HTTPS, gets %s, want %s", client, got, want)
			}
			return err
		})
	}
}

func TestWhyShowsANearMiss(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	api := ingress{name: "api", pool: "edge", routes: []route{
		{host: "api.test", path: "/v1", pathType: networkingv1.PathTypeImplementationSpecific, to: "web"},
	}}
	web := service{name: "web"}
	e.apply(web, api)
	e.run()
	e.waitAnswer("edge", "http://api.test/v1", web.label())
	e.waitIdle()
	if out := e.explain("http://api.test/v1/users"); !containsAll(out, "503", "near-miss", `"/v1(/.*)?"`) {
		t.Errorf("why says:\n%s", out)
	}
	if out := e.output("status"); !strings.Contains(out, "PathWarning") {
		t.Errorf("status says:\n%s", out)
	}
}

func TestExitCodesTellWhatIsNotServed(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	web := service{name: "web"}
	e.apply(web, site("first", "edge", web))
	e.run()
	e.waitAnswer("edge", "http://first.test/", web.label())

	canary := site("canary", "edge", web)
	canary.annotations = map[string]string{"edgesync.dcos.io/split": "web: {web: 9, next: 1}"}
	rival := site("rival", "edge", web)
	rival.routes[0].host = "first.test"
	for reason, object := range map[string]ingress{
		`Service "absent"`:      site("lonely", "edge", service{name: "absent"}),
		`Service "next"`:        canary,
		"RouteConflict":         rival,
		"SecretReflectionError": secured(site("secure", "edge", web), newSecret(t, "absent", "secure.test")),
	} {
		file := e.Path(object.name + ".yaml")
		if err := os.WriteFile(file, []byte(object.manifest()), 0o600); err != nil {
			t.Fatal(err)
		}
		if out := e.previewed(1, "-f", file); !strings.Contains(out.Stdout, reason) {
			t.Errorf("the plan for %s gives %+v, want %s", object.name, out, reason)
		}
		e.apply(object)
		out := e.command("status", "--wait", "--timeout", "3s", "--object", object.ref().String())
		if out.Code != 1 || !strings.Contains(out.Stdout+out.Stderr, reason) {
			t.Errorf("the wait for %s gives %+v, want code 1 and %s", object.name, out, reason)
		}
	}
	e.output("status", "--wait", "--object", site("first", "edge", web).ref().String())
}

func TestNewPoolThatIsOneSlipFromAnotherDrawsAWarning(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	web := service{name: "web"}
	e.apply(web, site("shop", "public", web))
	e.run()
	e.waitAnswer("public", "http://shop.test/", web.label())
	e.apply(site("blog", "pubilc", web))
	e.waitAnswer("pubilc", "http://blog.test/", web.label())
	e.waitIdle()
	if out := e.output("status"); !containsAll(out, "PoolNameWarning", `you meant pool "public"`) {
		t.Errorf("status says:\n%s", out)
	}
}
