package e2e

import (
	"net"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
)

func TestPipelineWaitsFromAnotherAddress(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	e.run()
	base, err := e.daemon.URL()
	if err != nil {
		t.Fatal(err)
	}
	daemon, err := url.Parse(base)
	if err != nil {
		t.Fatal(err)
	}
	proxy := httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(daemon))
	_ = proxy.Listener.Close()
	if proxy.Listener, err = net.Listen("tcp", "127.0.0.2:0"); err != nil {
		t.Fatal(err)
	}
	proxy.Start()
	defer proxy.Close()
	wait := func(release ingress, code int, want string) {
		t.Helper()
		ctx, cancel := e.deadline()
		defer cancel()
		out, err := e.Command(ctx, append(strings.Fields(waitFor(release.ref())), "--server", proxy.URL)...)
		if err != nil || out.Code != code || !strings.Contains(out.Stdout+out.Stderr, want) {
			t.Fatalf("the wait ends with %+v, %v; want code %d and %q", out, err, code, want)
		}
	}

	web := service{name: "web"}
	release := site("shop", "edge", web)
	e.apply(web, release)
	wait(release, 0, "is in-sync")
	e.checkAnswer("edge", "http://shop.test/", web.label())

	release.annotations = policy("allow-source-ranges", "the office")
	e.apply(release)
	wait(release, 1, "is stuck")
}
