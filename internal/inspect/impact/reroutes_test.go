package impact

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/feature"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
	"github.com/edgesync/edgesync/internal/sandbox/traffic"
)

const challenge = "/.well-known/acme-challenge/tok-en_1"

// site returns an Ingress without dklb-config. Routes are separated by commas, and
// each key is "NAME=VALUE", of ingress-nginx unless NAME has a prefix.
func site(name, routes string, keys ...string) scene.Object {
	o := scene.Ingress(name, strings.Split(routes, ", ")...)
	o.Annotations = map[string]string{annotation.PoolKey: "web"}
	for _, pair := range keys {
		key, value, _ := strings.Cut(pair, "=")
		if !strings.Contains(key, "/") {
			key = "nginx.ingress.kubernetes.io/" + key
		}
		o = o.Annotate(key, value)
	}
	return o
}

// withHTTPS adds a frontend on port 443 with the rules of the first.
func withHTTPS(pool *edgelbclient.Pool) {
	pool.Secrets = []edgelbclient.PoolSecret{{Secret: "cert", File: "cert"}}
	pool.HAProxy.Frontends = append(pool.HAProxy.Frontends, edgelbclient.Frontend{
		Name: "tls", BindPort: new(443), Protocol: edgelbclient.HTTPS, Certificates: []string{"$SECRETS/cert"},
		LinkBackend: pool.HAProxy.Frontends[0].LinkBackend,
	})
}

// seen returns what a client and a Service see of a request, and modelled what
// edgesync says that they do.
func seen(t *testing.T, proxy *traffic.Proxy, url string) string {
	resp, err := proxy.Get(traffic.Clients[0], url, "X-Edgesync-Path: =/admin")
	must(t, err)
	if resp.Header.Get("X-Served-By") == "" {
		return strings.TrimSpace(strconv.Itoa(resp.StatusCode) + " " + resp.Header.Get("Location"))
	}
	return strings.TrimSpace(strings.TrimSpace(resp.Body) + " " + resp.Header.Get("X-Forwarded-Prefix"))
}

func modelled(t *testing.T, v Version, url string) string {
	c := classOf(t, new(routing.Matcher), url, v, v)
	d := c.After
	switch answer := expected(d, traffic.Clients[0]); {
	case len(d.Doubts) > 0:
		return fmt.Sprint(d.Doubts)
	case d.Location != "" && answer != "403":
		return fmt.Sprint(d.RedirectCode, " ", d.Location)
	case answer == "307":
		return "307 https://" + c.url.Host + c.url.Path
	case len(answer) == 3:
		return answer
	}
	return strings.TrimSpace(fmt.Sprint(d.NodePort, " ", cmp.Or(d.ServiceHost, c.url.Host), " ", cmp.Or(d.ServicePath, c.url.Path), " ", d.ForwardedPrefix))
}

func TestRewritesAndRedirectsThroughHAProxy(t *testing.T) {
	t.Parallel()
	const office = annotation.SourceRangesKey + "=127.0.0.8/32"
	pathless := site("pathless", "gone.test / a", "permanent-redirect=https://new.test/")
	pathless.Ingress.Rules[0].Paths = nil
	proxy := traffic.Start(t)
	for _, c := range []struct {
		name  string
		sites []scene.Object
		want  map[string]string
	}{
		{"rewrites", []scene.Object{
			site("api", "a.test /api(/|$)(.*) a, a.test ~/api/(v1)/(.*) a", "rewrite-target=/$2", "x-forwarded-prefix=/api%25"),
			site("neighbour", "a.test / a"),
			site("hosts", "b.test ~/x/(.*) b, c.test ~/(.*) b", "rewrite-target=/%20(in),$1;$9", "upstream-vhost=inner.test:81"),
			site("fixed", "d.test /old c, d.test / c", "rewrite-target=/"),
			site("lazy", "e.test ~/(.+?)-(.*) a, e.test ~/p(/.*)? a", "rewrite-target=$1"),
			site("regex", "f.test ~/v[0-9]+ b", "use-regex=true"),
			site("dklb", "g.test /old c", "rewrite-target=/", "app-root=/x").Config("name: web"),
			site("chosen", "h.test /old c", "rewrite-target=/", annotation.PathsKey+"=prefix").Config("name: web"),
		}, map[string]string{
			"http://a.test/api":              "30001 a.test / /api%25",
			"http://a.test/API/a,b%20c?q=$1": "30001 a.test /a,b%20c?q=$1 /api%25",
			"http://a.test/api/api/x":        "30001 a.test /api/x /api%25",
			`http://a.test/api/\1%[src]`:     `30001 a.test /\1%[src] /api%25`,
			"http://a.test/api/v1/x":         "30001 a.test /x /api%25",
			"http://a.test/apis":             "30001 a.test /apis",
			"http://b.test/x/y":              "30002 inner.test:81 /%20(in),y;",
			"http://c.test/x/y":              "30002 inner.test:81 /%20(in),x/y;",
			"https://b.test/x/y":             "30002 inner.test:81 /%20(in),y;",
			"https://c.test/x/y":             "30002 inner.test:81 /%20(in),x/y;",
			"http://c.test" + challenge:      "30002 inner.test:81 " + challenge,
			"http://d.test/old/x":            "30003 d.test /",
			"http://d.test/new":              "30003 d.test /new",
			"http://e.test/a-b-c":            "30001 e.test /a",
			"http://e.test/p/x":              "30001 e.test /x",
			"http://e.test/p":                "30001 e.test /",
			"http://f.test/V12/x":            "30002 f.test /V12/x",
			"http://f.test/v":                "503",
			"http://g.test/old":              "30003 g.test /old",
			"http://g.test/":                 "503",
			"http://h.test/old":              "30003 h.test /",
		}},
		{"redirects and maintenance", []scene.Object{
			site("root", "a.test / a, b.test /app b", "app-root=/app/#/100%25?a=b"),
			site("moved", "c.test /old missing", "permanent-redirect=https://new.test/a%20b$request_uri", "permanent-redirect-code=308"),
			site("away", "d.test / a", "permanent-redirect=https://new.test/", "temporal-redirect=http://new.test:81/?x=1#y"),
			site("neighbour", "c.test / c, www.e.test /own c, m.test /up c"),
			site("www", "e.test / a, www.f.test / b", "from-to-www-redirect=true", "force-ssl-redirect=true"),
			site("other/holder", "www.g.test /x missing"),
			site("taker", "g.test / a", "from-to-www-redirect=true"),
			site("down", "m.test / a", feature.MaintenanceKey+"=true"),
			site("private", "p.test / a", "permanent-redirect=https://secret.test/", office),
			pathless,
		}, map[string]string{
			"http://a.test/":                     "302 /app/#/100%25?a=b",
			"http://a.test/x":                    "30001 a.test /x",
			"http://b.test/":                     "302 /app/#/100%25?a=b",
			"http://b.test/x":                    "503",
			"http://c.test/old/x?q=1":            "308 https://new.test/a%20b/old/x?q=1",
			"http://c.test/":                     "30003 c.test /",
			"http://d.test/x":                    "302 http://new.test:81/?x=1#y",
			"http://d.test" + challenge:          "30001 d.test " + challenge,
			"http://www.e.test/x?q=1":            "308 http://e.test/x?q=1",
			"http://www.e.test/own":              "30003 www.e.test /own",
			"http://www.e.test" + challenge:      "503",
			"http://f.test/x":                    "308 http://www.f.test/x",
			"https://f.test/x":                   "308 https://www.f.test/x",
			"http://www.f.test/x":                "307 https://www.f.test/x",
			"http://www.g.test/":                 "503",
			"http://m.test/":                     "503",
			"http://m.test/up":                   "30003 m.test /up",
			"http://m.test" + challenge:          "30001 m.test " + challenge,
			"http://m.test" + challenge + "/../": "503",
			"http://p.test/":                     "403",
			"http://gone.test/x":                 "301 https://new.test/",
			"http://unnamed.test/":               "503",
		}},
		{"guarantee 12", []scene.Object{
			site("admin", "a.test /admin a", office),
			site("api", "a.test ~/api(/|$)(.*) a", "rewrite-target=/$2"),
			site("fixed", "a.test /go a", "rewrite-target=/admin/x"),
			site("vhost", "b.test / a", "upstream-vhost=A.test:80"),
			site("tools", "c.test ~/(tools.*) b", "rewrite-target=/inner/$1", office),
			site("root", "c.test /staff b", "rewrite-target=/", office),
			site("open", "c.test / b"),
			site("unpublished", "d.test ~/ops/(.*) c", "rewrite-target=/inner/$1", "auth-url=https://sso.test"),
			site("regex", "d.test ~/private c", "use-regex=true", office),
			site("hole", "d.test / c, d.test /private/logo c"),
			site("inside", "e.test /ops b, e.test /both b", "upstream-vhost=inner.test", office),
			site("outside", "f.test / b, f.test /both b", "upstream-vhost=inner.test"),
			site("direct", "inner.test / b"),
		}, map[string]string{
			"http://a.test/api/x":         "30001 a.test /x",
			"http://a.test/api/admin":     "403",
			"http://a.test/api//%61dmin/": "403",
			"http://a.test/api/x/../y":    "403",
			"http://a.test/go":            "403",
			"http://b.test/x":             "30001 A.test:80 /x",
			"http://b.test/admin":         "403",
			"http://c.test/tools":         "403",
			"http://c.test/inner/tools/x": "403",
			"http://c.test/inner/%74ools": "403",
			"http://c.test/inner/x":       "30002 c.test /inner/x",
			"http://c.test/":              "30002 c.test /",
			"http://d.test/inner/x":       "403",
			"http://d.test/%70rivate":     "403",
			"http://d.test/private/logo":  "30003 d.test /private/logo",
			"http://f.test/ops":           "403",
			"http://f.test/":              "30002 inner.test /",
			"http://f.test/both":          "30002 inner.test /both",
			"http://inner.test/ops":       "403",
			"http://d.test/a//b":          "30003 d.test /a//b",
		}},
	} {
		s := newShop(t)
		s.Apply(c.sites...)
		s.Sync()
		v := s.version()
		withHTTPS(v.Pool)
		proxy.Load(v.Pool)
		for url, want := range c.want {
			if got := seen(t, proxy, url); got != want {
				t.Errorf("%s: %s gives %q, want %q", c.name, url, got, want)
			}
			if _, query, found := strings.Cut(url, "?"); found {
				want = strings.Replace(want, "?"+query, "", 1)
			}
			if got := modelled(t, v, url); got != want {
				t.Errorf("%s: %s is said to give %q, want %q", c.name, url, got, want)
			}
		}
	}
}

func TestImpactOfRewritesAndRedirects(t *testing.T) {
	api := func(keys ...string) scene.Object {
		return site("api", "a.test ~/api(/|$)(.*) a", append(keys, "use-regex=true")...)
	}
	for _, c := range []struct {
		before, after scene.Object
		want          string
	}{
		{api(), api("rewrite-target=/$2"), "a.test/api in pool web: rewritten differently"},
		{api("rewrite-target=/"), api("rewrite-target=/$2"), "after   goes to Service/ns/a port 80 as /x"},
		{api(), api("upstream-vhost=in.test"), "with Host in.test"},
		{api("permanent-redirect=https://b.test/"), api("permanent-redirect=https://c.test/"), "is redirected to https://c.test/ with 301"},
		{api("permanent-redirect=https://b.test/"), api("temporal-redirect=https://b.test/"), "is redirected to https://b.test/ with 302"},
		{api(), api("app-root=/api"), "is redirected to /api with 302"},
		{api(), api("from-to-www-redirect=true"), "http://www.a.test/ in pool web: redirected"},
		{api(), api(feature.MaintenanceKey + "=true"), "gets 503: Ingress/ns/api is in maintenance"},
	} {
		s := newShop(t)
		s.Apply(c.before, site("neighbour", "a.test /x a"))
		s.Sync()
		before := s.version()
		s.Apply(c.after)
		if plan.Make(s.now().State().Desired("web"), s.Pool("web"), nil).Relaunch {
			t.Errorf("%v relaunches the pool", c.after.Annotations)
		}
		s.Sync()
		classes := Of("web", before, s.version())
		if text := spelt(classes...); len(classes) != 1 || !strings.Contains(text, c.want) {
			t.Errorf("want one class with %q, got:\n%s", c.want, text)
		}
		s.Apply(c.before)
		s.Sync()
		if !s.version().Pool.Equal(before.Pool) {
			t.Errorf("%v is not undone", c.after.Annotations)
		}
	}
}

func TestImpactFindsWhatAGuardClosesBehindARewrite(t *testing.T) {
	for target, want := range map[string]string{
		"/$2":       `a.test/api/\S+ \[closed]`,
		"/admin/$2": `a.test/api \[closed]`,
		"/$2$1":     `a.test/ \[cannot-tell]`,
	} {
		s := newShop(t)
		s.Apply(site("api", "a.test ~/api(/|$)(.*) a", "rewrite-target="+target), site("admin", "a.test /admin a"))
		s.Sync()
		before := s.version()
		s.Apply(site("admin", "a.test /admin a", annotation.SourceRangesKey+"=10.0.0.0/8"))
		s.Sync()
		got := strings.Join(summary(Of("web", before, s.version())), "\n")
		if !regexp.MustCompile(want).MatchString(got) || strings.Contains(got, "cannot") != strings.Contains(want, "cannot") {
			t.Errorf("with the target %s, want %s among the classes:\n%s", target, want, got)
		}
	}
}
