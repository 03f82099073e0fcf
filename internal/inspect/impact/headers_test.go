package impact

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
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

// serve has a real HAProxy serve the sites, over HTTP and HTTPS.
func serve(t *testing.T, sites ...scene.Object) (*traffic.Proxy, Version) {
	s := newShop(t)
	s.Apply(sites...)
	s.Sync()
	v := s.version()
	withHTTPS(v.Pool)
	proxy := traffic.Start(t)
	proxy.Load(v.Pool)
	return proxy, v
}

func TestHeadersAndCORSThroughHAProxy(t *testing.T) {
	t.Parallel()
	const hostile = `100% %[src] ${HOME} 'a' "b" \x41\n # edgesync } if { always_false } unless edgesync_allowed`
	proxy, v := serve(t,
		site("headers", "a.test / a", feature.HSTSKey+"=max-age=60; includeSubDomains",
			feature.RequestHeadersKey+"=X-Echo-In: "+hostile+"\r\n\r\n-X-Echo-Debug\r\n",
			feature.ResponseHeadersKey+"=X-Out: "+hostile+"\n-X-Served-On"),
		site("neighbour", "a.test /n a, b.test /n a"),
		site("listed", "b.test / a", "enable-cors=true", "cors-allow-origin=https://one.test, https://*.two.test:8443",
			"cors-allow-credentials=false", "cors-allow-methods=GET, PUT", "cors-expose-headers=X-A, X-B", "cors-max-age=0"),
		site("open", "c.test / a", "enable-cors=true"),
		site("off", "d.test / a", "enable-cors=false", "cors-allow-origin=junk"),
		site("dklb", "e.test / a", "enable-cors=true").Config("name: web"),
	)
	const (
		allow     = "Access-Control-Allow-"
		hsts      = "Strict-Transport-Security"
		one       = "Origin: https://one.test"
		preflight = "Access-Control-Request-Method: PUT"
	)
	type headers = map[string]string
	for _, c := range []struct {
		request string
		send    []string
		status  int
		want    headers
	}{
		{"GET http://a.test/", []string{"X-Echo-In: forged", "X-Echo-Debug: 1", "X-Echo-Other: 1"}, 200,
			headers{"X-Echo-In": hostile, "X-Echo-Debug": "", "X-Echo-Other": "1", "X-Out": hostile, "X-Served-On": "", hsts: ""}},
		{"GET https://a.test/", nil, 200, headers{hsts: "max-age=60;includeSubDomains"}},
		{"GET https://a.test/n", []string{"X-Echo-Debug: 1"}, 200, headers{"X-Echo-In": "", "X-Echo-Debug": "1", "X-Out": "", hsts: ""}},

		{"GET http://b.test/", []string{one, "X-Echo-Status: 404"}, 404,
			headers{allow + "Origin": "https://one.test", allow + "Credentials": "", "Access-Control-Expose-Headers": "X-A,X-B", "Vary": "Origin"}},
		{"GET http://b.test/", []string{"Origin: https://A.two.test:8443"}, 200, headers{allow + "Origin": "https://A.two.test:8443"}},
		{"GET http://b.test/", []string{"Origin: https://a.b.two.test:8443"}, 200, headers{allow + "Origin": "", "Vary": "Origin"}},
		{"GET http://b.test/", []string{"Origin: https://one.test.evil.test"}, 200, headers{allow + "Origin": ""}},
		{"GET http://b.test/", []string{"Origin: https://oneXtest"}, 200, headers{allow + "Origin": ""}},
		{"GET http://b.test/", []string{"Origin: https://evil.test, https://one.test"}, 200, headers{allow + "Origin": ""}},
		{"GET http://b.test/", []string{"Origin: https://evil.test", one}, 200, headers{allow + "Origin": ""}},
		{"OPTIONS http://b.test/", []string{one, preflight, "X-Echo-Status: 405"}, 200,
			headers{allow + "Origin": "https://one.test", allow + "Methods": "GET,PUT", "Access-Control-Max-Age": "0"}},
		{"OPTIONS http://b.test/", []string{one, preflight, "X-Echo-Status: 204"}, 204, headers{allow + "Methods": "GET,PUT"}},
		{"OPTIONS http://b.test/", []string{one, "X-Echo-Status: 405"}, 405, nil},
		{"OPTIONS http://b.test/", []string{"Origin: https://evil.test", preflight, "X-Echo-Status: 405"}, 405, headers{allow + "Methods": ""}},
		{"OPTIONS http://b.test/n", []string{one, preflight, "X-Echo-Status: 405"}, 405, headers{allow + "Origin": "", "Vary": ""}},
		{"OPTIONS http://c.test/", []string{one, preflight, "X-Echo-Status: 401"}, 200,
			headers{allow + "Origin": "*", allow + "Credentials": "true", allow + "Methods": "GET,PUT,POST,DELETE,PATCH,OPTIONS"}},
		{"GET http://d.test/", []string{one}, 200, headers{allow + "Origin": ""}},
		{"GET http://e.test/", []string{one}, 200, headers{allow + "Origin": ""}},
	} {
		method, url, _ := strings.Cut(c.request, " ")
		resp, err := proxy.Do(method, traffic.Clients[0], url, c.send...)
		must(t, err)
		if resp.StatusCode != c.status {
			t.Errorf("%s with %q gets %d, want %d", c.request, c.send, resp.StatusCode, c.status)
		}
		for name, want := range c.want {
			if got := strings.Join(resp.Header.Values(name), "\n"); got != want {
				t.Errorf("%s with %q: %s is %q, want %q", c.request, c.send, name, got, want)
			}
		}
		if d := classOf(t, new(routing.Matcher), url, v, v).After; d.Outcome != routing.Forwarded || len(d.Doubts)+len(d.Sources) > 0 {
			t.Errorf("%s is not said to be simply forwarded: %+v", url, d)
		}
	}
}

func TestLimitsAndDenyListsThroughHAProxy(t *testing.T) {
	t.Parallel()
	first, second, third := traffic.Clients[0], traffic.Clients[1], traffic.Clients[2]
	proxy, v := serve(t,
		site("minute", "a.test /a a, a.test /b b, a.test /c a", "limit-rpm=1", "limit-whitelist=127.0.0.9, ::/0"),
		site("canary", "a.test /c c", "canary=true", "canary-by-header=X-Canary"),
		site("neighbour", "a.test /n a, d.test /n c"),
		site("second", "b.test / a", "limit-rps=1", "limit-burst-multiplier=100"),
		site("parallel", "c.test /a a, c.test /b b", "limit-connections=1"),
		site("denied", "d.test / b", "denylist-source-range=127.0.0.7, 10.0.0.0/8"),
		site("both", "e.test / b", "denylist-source-range=127.0.0.8", annotation.SourceRangesKey+"=127.0.0.8/31").Config("name: web"),
		site("nobody", "f.test / b", "denylist-source-range=0.0.0.0/0"),
	)
	want := func(client netip.Addr, url, want string, times int) {
		t.Helper()
		for i := range times {
			got, err := proxy.Send(client, url)
			must(t, err)
			if got != want {
				t.Fatalf("request %d of %s for %s gets %s, want %s", i+1, client, url, got, want)
			}
		}
		// Limits aside, the model agrees.
		d := classOf(t, new(routing.Matcher), url, v, v).After
		if said := expected(d, client); len(d.Doubts) > 0 || (want != "503" && said != want) {
			t.Errorf("%s is said to give %s to %s, with the doubts %q", url, said, client, d.Doubts)
		}
	}
	want(first, "http://a.test/a", "30001", 2)
	resp, err := proxy.Get(first, "http://a.test/c", "X-Canary: always")
	if err != nil || resp.Header.Get("X-Served-By") != "30003" {
		t.Fatalf("the canary does not answer: %v, %v", resp, err)
	}
	want(first, "https://a.test/b", "30002", 2)
	want(first, "http://a.test/a", "503", 1)
	want(first, "http://a.test/b", "503", 1)
	want(first, "http://a.test/n", "30001", 6)
	want(second, "http://a.test/a", "30001", 5)
	want(third, "http://a.test/a", "30001", 6)

	want(first, "http://b.test/", "30001", 100)
	want(first, "http://b.test/", "503", 1)

	resp, err = proxy.Do(http.MethodPost, first, "http://c.test/a", "Content-Length: 1", "Expect: 100-continue")
	if err != nil || resp.StatusCode != http.StatusContinue {
		t.Fatalf("the request is not held open: %v, %v", resp, err)
	}
	want(first, "http://c.test/b", "503", 1)
	want(second, "http://c.test/b", "30002", 1)

	want(first, "http://d.test/", "403", 1)
	want(second, "http://d.test/", "30002", 1)
	want(first, "http://d.test/n", "30003", 1)
	want(first, "http://e.test/", "403", 1)
	want(second, "http://e.test/", "403", 1)
	want(third, "http://e.test/", "30002", 1)
	want(third, "http://f.test/", "403", 1)
}

func TestALongDenyListThroughHAProxy(t *testing.T) {
	t.Parallel()
	denied := []string{traffic.Clients[0].String()}
	for i := range 500 {
		denied = append(denied, fmt.Sprintf("%d.%d.1.1", i%200, i/2))
	}
	list := "denylist-source-range=" + strings.Join(denied, ",")
	proxy, v := serve(t,
		site("admin", "a.test /admin a", list),
		site("sibling", "a.test / a"),
		site("both", "b.test / b", list, annotation.SourceRangesKey+"=0.0.0.0/2, 64.0.0.0/3, 96.0.0.0/4, 127.0.0.0/29, 127.0.0.8, 2001:db8::/32"),
	)
	for url, answers := range map[string][]string{
		"http://a.test/admin":   {"403", "30001", "30001"},
		"http://a.test/%61dmin": {"403", "30001", "30001"},
		"http://a.test/":        {"30001", "30001", "30001"},
		"http://b.test/":        {"403", "30002", "403"},
	} {
		d := classOf(t, new(routing.Matcher), url, v, v).After
		for i, want := range answers {
			got, err := proxy.Send(traffic.Clients[i], url)
			must(t, err)
			if said := expected(d, traffic.Clients[i]); got != want || said != want || len(d.Doubts) > 0 {
				t.Errorf("%s gives %s to client %d, and is said to give %s with the doubts %q; want %s", url, got, i, said, d.Doubts, want)
			}
		}
	}
}

// HAProxy refuses a pool that names a table which is gone.
func TestALimitOutlivesTheBackendWithItsTable(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.Apply(site("api", "a.test /a a, a.test /b b", "limit-rpm=1"), site("neighbour", "n.test / c"))
	s.Sync()
	s.Edit("web", func(pool *edgelbclient.Pool) {
		pool.HAProxy.Frontends = append(pool.HAProxy.Frontends, edgelbclient.Frontend{
			Name: "hand", BindPort: new(81), Protocol: edgelbclient.HTTP, LinkBackend: edgelbclient.LinkBackend{DefaultBackend: "c:ns:api:b:80"},
		})
	})
	s.Apply(site("api", "a.test /c c"))
	s.Sync()
	proxy := traffic.Start(t)
	proxy.Load(s.Pool("web"))
	var got []string
	for range 6 {
		answer, err := proxy.Send(traffic.Clients[0], "http://a.test:81/")
		must(t, err)
		got = append(got, answer)
	}
	if want := append(slices.Repeat([]string{"30002"}, 5), "503"); !slices.Equal(got, want) {
		t.Errorf("the answers are %v, want %v", got, want)
	}
}

func TestImpactOfHeadersAndLimits(t *testing.T) {
	for want, keys := range map[string][]string{
		"adds    CORS for https://*.b.test, null, Allow-Credentials true, Max-Age 9":  {"enable-cors=true", "cors-allow-origin=https://*.b.test,null", "cors-max-age=9"},
		"each client outside 10.0.0.0/8 to 2 a second (bursts of 10) and 3 at a time": {"limit-rps=2", "limit-connections=3", "limit-whitelist=10.0.0.0/8"},
		"HSTS max-age=31536000":                    {feature.HSTSKey + "=true"},
		"sets the request header X-A: 1% 'b' # c":  {feature.RequestHeadersKey + "=X-A: 1% 'b' # c"},
		"removes the response header Server":       {feature.ResponseHeadersKey + "=-Server"},
		"if it comes from anywhere but 10.0.0.0/8": {"denylist-source-range=10.0.0.0/8"},
	} {
		s := newShop(t)
		s.Apply(site("api", "a.test / a"), site("neighbour", "a.test /x b"))
		s.Sync()
		before := s.version()
		s.Apply(site("api", "a.test / a", keys...))
		if plan.Make(s.now().State().Desired("web"), s.Pool("web"), nil).Relaunch {
			t.Errorf("%q relaunches the pool", keys)
		}
		s.Sync()
		classes := Of("web", before, s.version())
		if text := spelt(classes...); len(classes) != 1 || !strings.Contains(text, want) {
			t.Errorf("want one class with %q, got:\n%s", want, text)
		}
		s.Apply(site("api", "a.test / a"))
		s.Sync()
		if !s.version().Pool.Equal(before.Pool) {
			t.Errorf("removing %q does not undo them", keys)
		}
	}
}
