package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/edgesync/edgesync/internal/sandbox/nodes"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
	"github.com/edgesync/edgesync/internal/sandbox/world"
)

func TestSourceRangesAdmitOnlyTheirClients(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	web, db := service{name: "web"}, service{name: "db", pool: trafficPool, port: 5432}
	admin := site("admin", trafficPool, web)
	admin.defaultBackend, admin.routes[0].path = "web", "/only"
	e.apply(web, db, admin, site("blog", trafficPool, web))
	e.run()
	e.waitAnswer(trafficPool, "tcp://:5432", db.label())
	e.waitAnswer(trafficPool, "http://blog.test/", web.label())
	e.waitIdle()
	relaunches := e.EdgeLB.Relaunches(trafficPool)

	limit := func(ranges ...string) []object {
		admin.annotations = policy("allow-source-ranges", strings.Join(ranges, "\n"))
		db.edit = func(obj *corev1.Service) { obj.Spec.LoadBalancerSourceRanges = ranges }
		return []object{admin, db}
	}
	apply := func(ranges ...string) {
		e.apply(limit(ranges...)...)
		e.eventually("the ranges to be written thrice", func(ctx context.Context) error {
			if n := strings.Count(e.pool(trafficPool), " "+ranges[0]+" "); n != 3 {
				return fmt.Errorf("%s is there %d times", ranges[0], n)
			}
			return e.EdgeLB.Settle(ctx)
		})
	}
	check := func(client string, admitted bool) {
		t.Helper()
		overHTTP, overTCP := "403", turnedAway
		if admitted {
			overHTTP, overTCP = web.label(), db.label()
		}
		e.checkFrom(client, "http://admin.test/only", overHTTP)
		e.checkFrom(client, "http://admin.test/default", overHTTP)
		e.checkFrom(client, "tcp://:5432", overTCP)
		e.checkFrom(client, "http://blog.test/", web.label())
	}

	var hundred []string
	for i := range 100 {
		hundred = append(hundred, fmt.Sprintf("127.8.%d.0/25", i))
	}
	plan := e.previewed(2, "-f", e.proposal(limit(hundred...)...)).Stdout
	if !containsAll(plan, "Ingress/shop/admin is open to all now", "Service/shop/db is open to all now") || strings.Contains(plan, "blog is open") {
		t.Errorf("plan says:\n%s", plan)
	}
	apply(hundred...)
	for _, i := range []int{0, 59, 60, 99} {
		check(fmt.Sprintf("127.8.%d.1", i), true)
		check(fmt.Sprintf("127.8.%d.129", i), false)
	}
	if text := e.explain("tcp://:5432"); !containsAll(text, "127.8.0.0/25", "and 96 more; others are disconnected") || strings.Contains(text, "cannot tell") {
		t.Errorf("why says:\n%s", text)
	}

	e.apply(limit("127.8.0.0/25", "127.7.0/24")...)
	e.waitTold(admin.ref(), "SourceRangesNotApplied", "still admit only 127.8.0.0/25")
	check("127.8.99.1", true)
	check("127.7.0.1", false)

	apply("127.7.0.1/32", "::ffff:127.7.0.2", "::/0")
	check("127.7.0.1", true)
	check("127.7.0.2", true)
	check("127.8.0.1", false)
	apply("0.0.0.0/0")
	check("127.8.0.1", true)
	e.checkRelaunches(trafficPool, relaunches)
}

func TestAnOperatorsFrontendToARestrictedServiceIsRestrictedToo(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	db := service{name: "db", pool: trafficPool, port: 5432, annotations: map[string]string{corev1.AnnotationLoadBalancerSourceRangesKey: "127.8.0.0/16"}}
	e.apply(db)
	e.run()
	e.waitRunning("127.8.0.0/16")
	e.waitIdle()
	e.putPool(strings.Replace(e.pool(trafficPool), `"frontends":[`,
		`"frontends":[{"bindPort":7000,"protocol":"TCP","linkBackend":{"defaultBackend":"dev.kubernetes01:shop:db:5432"}},`, 1))
	e.waitRunning(`"bindPort":7000`)
	e.checkFrom("127.8.0.1", "tcp://:7000", db.label())
	e.checkFrom("127.7.0.1", "tcp://:7000", turnedAway)
}

// waitOnlyOn waits until 20 requests in a row reach one node, and then requires
// that 100 more do.
func (e *env) waitOnlyOn(node *nodes.Node, url string) {
	e.t.Helper()
	e.eventually(url+" to reach only "+node.IP(), func(context.Context) error {
		if counts := e.tally(20, url, byNode); counts[node.IP()] != 20 {
			return fmt.Errorf("the nodes get %v", counts)
		}
		return nil
	})
	e.checkShares(url, e.tally(100, url, byNode), 0, map[string]int{node.IP(): 100})
}

// The node without a pod answers on the node port all the same, so only the
// health check keeps traffic from it.
func TestLocalSendsNothingToANodeWithoutAPod(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{nodes: 2, kubernetes: tools.OldKubernetes})
	const nodePort, healthPort = 30700, 30701
	web := service{name: "web", pool: trafficPool, port: 7000, nodePort: nodePort, annotations: policy("proxy-protocol", "v1", "balance", "roundrobin")}
	web.edit = func(obj *corev1.Service) {
		obj.Spec.ExternalTrafficPolicy, obj.Spec.HealthCheckNodePort = corev1.ServiceExternalTrafficPolicyLocal, healthPort
	}
	shop := site("shop", trafficPool, web)
	shop.annotations = policy("proxy-protocol", "v2", "backend-protocol", "https")
	podOn := func(i int) {
		e.Nodes[i].SetMode(healthPort, nodes.PlainOnly)
		e.Nodes[1-i].SetMode(healthPort, nodes.NoPods)
	}
	for _, node := range e.Nodes {
		node.SetMode(nodePort, nodes.Proxied)
	}
	podOn(0)
	e.apply(web, shop)
	e.run()
	e.waitRunning("send-proxy-v2", `send-proxy"`)
	for i, node := range e.Nodes {
		podOn(i)
		e.waitOnlyOn(node, "http://shop.test/")
		e.waitOnlyOn(node, "http://web.test:7000/")
	}
	if got := e.askFrom("127.8.0.1", "http://shop.test/").Header; got.Get("X-Served-For") != "v2 127.8.0.1" || got.Get("X-Served-TLS") == "" {
		t.Errorf("the Ingress's request arrives with %v", got)
	}
	if got := e.askFrom("127.8.0.1", "http://web.test:7000/").Header; got.Get("X-Served-For") != "v1 127.8.0.1" {
		t.Errorf("the Service's connection arrives with %v", got)
	}
}

func TestAnHTTPHealthCheckSpeaksAsTheTrafficDoes(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{nodes: 2})
	plain, wrapped := service{name: "plain", nodePort: 30700}, service{name: "wrapped", nodePort: 30701}
	first, second := site("plain", trafficPool, plain), site("wrapped", trafficPool, wrapped)
	first.annotations = policy("health-check-path", "/a%20b?c=d&e=(f);g")
	second.annotations = policy("health-check-path", "/up", "proxy-protocol", "v2", "backend-protocol", "https")
	e.Nodes[0].SetMode(plain.nodePort, nodes.NoPods)
	e.Nodes[0].SetMode(wrapped.nodePort, nodes.Proxied)
	e.apply(plain, wrapped, first, second)
	e.run()
	e.waitRunning("/a%20b", "/up")
	e.waitOnlyOn(e.Nodes[1], "http://plain.test/")
	e.waitOnlyOn(e.Nodes[0], "http://wrapped.test/")
}

func TestAServerTimeoutEndsARequestThatIsNeverAnswered(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	web := service{name: "web", nodePort: 30700}
	shop := site("shop", trafficPool, web)
	shop.annotations = policy("timeouts", "{connect: 5s, queue: 1m, server: 200ms, tunnel: 576h}")
	e.apply(web, shop)
	e.run()
	e.waitAnswer(trafficPool, "http://shop.test/", web.label())
	// Edge-LB's own 30 seconds would outlast the client.
	e.Node.SetMode(web.nodePort, nodes.Silent)
	e.checkAnswer(trafficPool, "http://shop.test/", "504")
}

func TestTrafficExamplesWorkAndShowOnThePage(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	files := orFatal(filepath.Glob("../examples/traffic/*.yaml"))(t)
	for _, file := range append(files, "../examples/class.yaml") {
		e.apply(rawManifest(orFatal(os.ReadFile(file))(t)))
	}
	e.run()
	e.waitRunning("service=catalog-next", "default:admin:", "default:ledger:", "default:chat:")
	e.checkShares("canary.yaml", e.tally(50, "http://catalog.example.com/", world.Answer.String), 0,
		map[string]int{"default/catalog:80": 80, "default/catalog-next:80": 20})
	e.checkFrom("127.8.0.1", "http://admin.example.com/", "403")
	e.checkFrom("127.0.0.1", "http://chat.example.com/", "default/chat:80")

	var page string
	e.must(func(ctx context.Context) (err error) {
		_, page, err = e.daemon.Get(ctx, "/pool?pool="+trafficPool)
		return err
	})
	page = strings.ReplaceAll(page, "<wbr>", "")
	for _, want := range []string{
		"default/catalog-next 20%", "only from 10.0.0.0/8", "only nodes with a ready pod", "each client address stays",
		"PROXY protocol v2", "sticky by cookie", "health check GET /healthz", "timeout tunnel",
	} {
		if !strings.Contains(page, want) {
			t.Errorf("the pool's page lacks %q", want)
		}
	}
}
