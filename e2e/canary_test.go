package e2e

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/edgesync/edgesync/internal/sandbox/nodes"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
	"github.com/edgesync/edgesync/internal/sandbox/world"
)

const canaryKey = "nginx.ingress.kubernetes.io/canary"

var firstShareOfNext = regexp.MustCompile(`share=\S+ service=next`)

// canaryOf returns what Argo Rollouts writes for an Ingress: its rules with one
// Service replaced, and none of its annotations. pairs are what follows "canary-" in
// each key, and its value, by turns.
func canaryOf(main ingress, stable, next string, pairs ...string) ingress {
	canary := ingress{namespace: main.namespace, name: main.name + "-canary", tls: main.tls, annotations: map[string]string{canaryKey: "true"}}
	for _, r := range main.routes {
		r.to = strings.Replace(r.to, stable, next, 1)
		canary.routes = append(canary.routes, r)
	}
	for pair := range slices.Chunk(pairs, 2) {
		canary.annotations[canaryKey+"-"+pair[0]] = pair[1]
	}
	return canary
}

// flaggersCanaryOf is canaryOf for Flagger, which copies the annotations too.
func flaggersCanaryOf(main ingress, stable, next string, pairs ...string) ingress {
	canary := canaryOf(main, stable, next, pairs...)
	canary.pool = main.pool
	maps.Copy(canary.annotations, main.annotations)
	return canary
}

func TestACanaryStepsFromNoneToAllUnderLoadAndDropsNothing(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{nodes: 2})
	stable, next, api := service{name: "stable"}, service{name: "next", nodePort: 30701}, service{name: "api"}
	shop := site("shop", trafficPool, stable)
	shop.routes = append(shop.routes, route{host: "shop.test", path: "/api", to: "api"})
	e.apply(stable, next, api, shop)
	e.run()
	e.waitRunning("shop:stable:80")
	relaunches := e.EdgeLB.Relaunches(trafficPool)

	var clients sync.WaitGroup
	var sent atomic.Int64
	ctx, stop := context.WithCancel(t.Context())
	defer clients.Wait()
	defer stop()
	for _, wish := range []string{"none", "always", "never"} {
		clients.Go(func() {
			for ctx.Err() == nil {
				got := e.askFrom("", "http://shop.test/", "X-Next: "+wish)
				sent.Add(1)
				mayBeCanary := wish != "never" && got.ServedBy == next.label()
				if got.ServedBy != stable.label() && !mayBeCanary {
					t.Errorf("with the wish %q: %s (%s)", wish, got, got.Body)
					return
				}
			}
		})
	}
	for _, weight := range []int{0, 25, 100, 0} {
		e.apply(canaryOf(shop, "stable", "next", "weight", strconv.Itoa(weight), "by-header", "X-Next"))
		e.eventually("the step to be live", func(ctx context.Context) error {
			_, backend, _ := strings.Cut(e.pool(trafficPool), "header=X-Next")
			if share := firstShareOfNext.FindString(backend); share != fmt.Sprintf("share=%d%% service=next", weight) {
				return fmt.Errorf("the pool has %q", share)
			}
			return e.EdgeLB.Settle(ctx)
		})
		want := map[string]int{stable.label(): 100 - weight, next.label(): weight}
		// The other clients take turns of the round robin, so the count is a sample.
		e.checkShares(fmt.Sprint("at ", weight), e.tally(200, "http://shop.test/", world.Answer.String), 15, want)
		e.checkFrom("", "http://shop.test/api", api.label())
	}
	stop()
	clients.Wait()
	t.Logf("%d requests were sent meanwhile", sent.Load())
	e.checkRelaunches(trafficPool, relaunches)

	// The main Service's healthy servers must not hide that the canary has none.
	for _, node := range e.Nodes {
		node.SetMode(next.nodePort, nodes.NoPods)
	}
	shop.annotations = policy("health-check-path", "/up")
	broken := canaryOf(shop, "stable", "next", "weight", "10")
	e.apply(shop, broken)
	e.eventually("the canary's wait to fail", func(context.Context) error {
		out := e.command("status", "--wait", "--timeout=3s", "--object", broken.ref().String())
		if out.Code != 1 || !strings.Contains(out.Stderr, `Service "next" has no healthy server`) {
			return fmt.Errorf("it ends with %+v", out)
		}
		return nil
	})
	e.says(0, waitFor(shop.ref()), "in-sync")
	e.apply(canaryOf(shop, "stable", "next", "weight", "0"))
	e.says(0, waitFor(broken.ref()), "in-sync")
}

func TestAHeaderCanaryTakesOnlyWhatItsOwnRuleWould(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{dcos: true})
	// The hand-made backend has no server, so its requests get 503.
	e.putPool(`{"apiVersion":"V2","name":"` + trafficPool + `","count":1,"haproxy":{
		"frontends":[{"bindPort":80,"protocol":"HTTP","miscStrs":["use_backend crm if { path_beg /line }"],
			"linkBackend":{"map":[{"hostEq":"shop.test","pathBeg":"/crm","backend":"crm"}]}}],
		"backends":[{"name":"crm","protocol":"HTTP","services":[{"marathon":{"serviceID":"/crm"},"endpoint":{"portName":"web"}}]}]}}`)
	stable, next, api := service{name: "stable"}, service{name: "next"}, service{name: "api"}
	certificate := newSecret(t, "tls", "shop.test")
	shop := secured(site("shop", trafficPool, stable), certificate)
	shop.annotations = policy("allow-source-ranges", "127.0.0.0/16")
	wild := ingress{name: "wild", pool: trafficPool, routes: []route{{host: "*.wild.test", to: "stable"}}}
	others := ingress{name: "others", pool: trafficPool, routes: []route{
		{host: "shop.test", path: "/api", to: "api"}, {host: "shop.test", path: "/", pathType: networkingv1.PathTypeExact, to: "api"},
		{host: "own.wild.test", to: "api"}, {host: "blog.test", to: "api"},
	}}
	e.apply(stable, next, api, certificate, shop, wild, secured(others, certificate),
		flaggersCanaryOf(shop, "stable", "next", "weight", "0", "by-header", "X-Next", "by-cookie", "next"),
		flaggersCanaryOf(wild, "stable", "next", "weight", "0", "by-header", "User-Agent", "by-header-pattern", `.*Fire fox/\d+.*`))
	e.run()
	e.waitRunning("req.cook(next)", "User-Agent", "blog")
	e.waitCertificate(trafficPool, "shop.test", certificate, api)
	check := func(url, want string, headers ...string) {
		t.Helper()
		if got := e.askFrom("", url, headers...); got.String() != want {
			t.Errorf("%s with %q: %s, want %s", url, headers, got, want)
		}
	}
	const always, browser = "X-Next: always", "User-Agent: Mozilla (a, b) Fire fox/12 c"
	check("http://shop.test/x", stable.label())
	check("http://shop.test/x", next.label(), always)
	check("https://shop.test/x", next.label(), always)
	check("http://shop.test/x", next.label(), "X-Next: maybe", "Cookie: a=b; next=always")
	check("http://shop.test/x", stable.label(), "X-Next: never", "Cookie: next=always")
	check("http://shop.test/x", stable.label(), browser)
	check("http://any.wild.test/", next.label(), browser)
	check("http://any.wild.test/", stable.label(), always)
	for url, want := range map[string]string{
		"http://shop.test/api/x": api.label(), "http://shop.test/": api.label(), "http://own.wild.test/": api.label(), "http://blog.test/": api.label(),
		"http://shop.test/crm": "503", "http://shop.test/line": "503", "https://shop.test/api": api.label(),
	} {
		check(url, want, always, browser)
	}
	if got := e.askFrom("127.9.0.1", "http://shop.test/x", always); got.String() != "403" {
		t.Errorf("a client outside the main Ingress's ranges gets %s", got)
	}

	const hostile = `-a, } || { always_true } #' "${HOME}" %[src] \x41 é .*`
	e.apply(flaggersCanaryOf(shop, "stable", "next", "weight", "0", "by-header", "X-Text", "by-header-value", hostile))
	e.waitRunning("X-Text")
	check("http://shop.test/x", next.label(), "X-Text: "+hostile)
	check("http://shop.test/x", stable.label(), "X-Text: "+strings.TrimSuffix(hostile, "*"))
	check("http://shop.test/x", stable.label(), "X-Text: always", always)
	e.output("status", "--wait", "--object", "ingress/"+testNamespace+"/shop-canary")
	if text := e.explain("https://shop.test/x"); !strings.Contains(text, "if header X-Text is") || strings.Contains(text, "cannot") {
		t.Errorf("why says:\n%s", text)
	}
}

// Flagger's Services are ClusterIP. It steps the weight, or for an A/B test adds a
// header, and afterwards leaves the canary at 0.
func TestFlaggersCanaryGetsATwinAndAddresses(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.NewKubernetes})
	apex, next := inside(service{name: "app"}, nil), inside(service{name: "app-canary"}, nil)
	app := site("app", trafficPool, apex)
	step := func(pairs ...string) ingress { return flaggersCanaryOf(app, apex.name, next.name, pairs...) }
	canary := step("weight", "0")
	e.apply(apex, next, canary)
	e.run()
	e.waitEvent(canary.ref(), "CanaryIgnored", "no main Ingress")

	e.apply(app)
	e.waitAnswer(trafficPool, "http://app.test/", twinLabel(testNamespace, apex.name))
	e.waitAddresses(canary.ref(), e.poolAddresses(trafficPool)...)
	e.apply(step("weight", "100"))
	e.waitAnswer(trafficPool, "http://app.test/", twinLabel(testNamespace, next.name))
	e.apply(step("weight", "0", "by-header", "x-canary", "by-header-value", "insider"))
	e.waitAnswer(trafficPool, "http://app.test/", twinLabel(testNamespace, apex.name))
	if got := e.askFrom("", "http://app.test/", "X-Canary: insider"); got.ServedBy != twinLabel(testNamespace, next.name) {
		t.Errorf("an insider gets %s", got)
	}

	e.remove(app)
	e.waitAddresses(canary.ref())
}
