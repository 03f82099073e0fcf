package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/feature"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

// drawTraffic gives an owner some traffic policy, valid or not.
func drawTraffic(t *rapid.T, o scene.Object) scene.Object {
	ranges, main := pick(t, nil, []string{"10.0.0.0/8"}, manyRanges(70), manyRanges(130), []string{"10.0.0/8"}), pick(t, "a", "missing")
	if o.Service != nil {
		main = o.Name
		o = spec(o, func(s *events.Service) {
			s.SourceRanges, s.ClientIPAffinity = ranges, pick(t, false, true)
			s.Local = pick(t, false, true)
			if s.Local {
				s.HealthCheckNodePort = 32000
			}
		})
	} else if ranges != nil {
		o = o.Annotate(annotation.SourceRangesKey, strings.Join(ranges, ",")).Annotate(feature.StickyCookieKey, "v")
	}
	split := fmt.Sprintf("%s: {%[1]s: %d, b: %d, %s: 7}", main, pick(t, 0, 80), pick(t, 0, 999), pick(t, "c", "absent"))
	return o.Annotate(annotation.SplitKey, pick(t, "", split, split)).
		Annotate(feature.ProxyProtocolKey, pick(t, "", "v2")).
		Annotate(feature.HealthPathKey, pick(t, "", "/up")).
		Annotate(feature.TimeoutsKey, pick(t, "", "tunnel: 2h"))
}

// spec returns a Service with its spec edited.
func spec(o scene.Object, edit func(*events.Service)) scene.Object {
	o.Service = new(*o.Service)
	o.Service.Ports = slices.Clone(o.Service.Ports)
	edit(o.Service)
	return o
}

func local(o scene.Object, healthPort int) scene.Object {
	return spec(o, func(s *events.Service) { s.Local, s.HealthCheckNodePort = true, healthPort })
}

func splitShop(split string) scene.Object {
	return scene.Ingress("shop", "h.test / a").Annotate(annotation.SplitKey, split)
}

const shopBackend = "c:ns:shop:a:80"

// wantServers takes each server's port, check and options, without comments.
func (s stage) wantServers(backend string, want ...string) {
	s.t.Helper()
	var got []string
	for _, service := range s.Backend(backend).Services {
		end := service.Endpoint
		options, _, _ := strings.Cut(end.MiscStr, "#")
		got = append(got, strings.Join(strings.Fields(fmt.Sprintln(end.Port, end.Check.CustomStr, options)), " "))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		s.t.Errorf("servers of %s (-want +got):\n%s", backend, diff)
	}
}

func TestSplitsOfServicesThatAreMissing(t *testing.T) {
	for _, c := range []struct {
		name, split string
		missing     []scene.Object
		servers     []string
		told        string
	}{
		{"a canary's share goes to the rest", "a: {a: 50, b: 30, c: 20}", services[1:2], []string{"30001 weight 5", "30003 weight 2"}, "goes to the rest"},
		{"or to the main Service", "a: {a: 0, b: 100, c: 0}", services[1:2], []string{"30001 weight 1", "30003 weight 0"}, "goes to the main Service"},
		{"but all 0 stays all 0", "a: {a: 0, b: 0}", services[1:2], []string{"30001 weight 0"}, `"b"`},
		{"the main Service's goes to the rest", "a: {a: 80, b: 20}", services[:1], []string{"30002 weight 1"}, "goes to the rest"},
		{"but not to a canary at 0", "a: {a: 100, b: 0}", services[:1], []string{"1 disabled"}, "get 503"},
		{"a drained main Service may go", "a: {b: 1}", services[:1], []string{"30002 weight 1"}, ""},
		{"both", "a: {b: 1}", services[:2], []string{"1 disabled"}, "not in effect"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, shop := newStage(t), splitShop(c.split)
			s.sync(shop)
			whole := s.Text("web")
			s.remove(c.missing...)
			s.wantServers(shopBackend, c.servers...)
			if _, text := s.Problems(shop); (text == "") != (c.told == "") || !strings.Contains(text, c.told) {
				t.Errorf("it is told %q, want %q", text, c.told)
			}
			s.sync(services...)
			if s.Text("web") != whole {
				t.Errorf("with the Services back the pool is\n%s\nwant\n%s", s.Text("web"), whole)
			}
		})
	}
}

func TestNoNodePortIsInABackendTwice(t *testing.T) {
	s := newStage(t)
	s.sync(scene.NodePort("twin", 30001), splitShop("a: {a: 1, twin: 1}"))
	s.wantServers(shopBackend, "30001 weight 1")
}

func TestAServiceFindsItsCanaryByPortNumberOrName(t *testing.T) {
	s := newStage(t)
	db := spec(scene.Balancer("db", 5432, 31001), func(s *events.Service) { s.Ports[0].Name = "web" }).
		Annotate(annotation.SplitKey, "db: {db: 2, a: 1, next: 1}")
	s.sync(db)
	s.sync(spec(scene.NodePort("next", 30009), func(s *events.Service) { s.Ports[0].Name, s.Ports[0].Port = "", 5432 }))
	s.wantServers("c:ns:db:5432", "31001 weight 2", "30001 weight 1", "30009 weight 1")
	s.wantProblems(db)
}

func TestAKeptCanaryIsDisabledOnlyWhileAnotherServiceHasItsNodePort(t *testing.T) {
	s := newStage(t)
	shop := splitShop("a: {a: 80, b: 20}")
	s.sync(shop)
	whole := s.Text("web")
	s.wantNoWrite(s.sync(shop.Paused()))
	s.wantNoWrite(s.restartEmpty()) // an orphan

	thief := scene.NodePort("other/b", 30002)
	s.Delete(services[1])
	s.sync(thief)
	s.wantServers(shopBackend, "30001 weight 4", "30002 weight 1 disabled")
	s.wantProblems(shop, "NodePortReused", "Orphan")

	s.Delete(thief)
	s.sync(services[1])
	if s.Text("web") != whole {
		t.Errorf("with the canary back the pool is\n%s\nwant\n%s", s.Text("web"), whole)
	}
}

func TestTLSIsSettledForEachServer(t *testing.T) {
	const tls = "check-ssl ssl verify none"
	s := newStage(t)
	speaking := func(o scene.Object, protocol string) scene.Object {
		return spec(o, func(s *events.Service) { s.Ports[0].AppProtocol = protocol })
	}
	shop := splitShop("a: {a: 1, b: 1}")
	s.sync(speaking(services[0], "https"), shop)
	s.wantServers(shopBackend, "30001 "+tls+" weight 1", "30002 weight 1")

	// Now only the pool knows of the TLS, as after dklb.
	s.sync(services[0], splitShop(""))
	s.foundTLS()
	s.sync(speaking(services[2], "http"), splitShop("a: {b: 1, c: 1}"))
	s.wantServers(shopBackend, "30001 "+tls+" weight 0", "30002 "+tls+" weight 1", "30003 weight 1")
	s.sync(local(services[0], 32001), splitShop(""))
	s.wantServers(shopBackend, "30001 port 32001 inter 1s fall 2 ssl verify none")
	s.sync(services[0])
	s.wantServers(shopBackend, "30001 "+tls)
}

func TestHealthPortsAreCheckedOnlyWhereEveryServerHasOne(t *testing.T) {
	s := newStage(t)
	shop := splitShop("a: {a: 1, b: 1}").Annotate(feature.HealthPathKey, "/up").Annotate(feature.ProxyProtocolKey, "v1")
	wantCheck := func(want string) {
		t.Helper()
		if got := s.Backend(shopBackend).CustomCheck.HTTPChkMiscStr; got != want {
			t.Errorf("the check is %q, want %q", got, want)
		}
	}
	s.sync(local(services[0], 32001), local(services[1], 0), shop)
	s.wantServers(shopBackend, "30001 send-proxy check-send-proxy weight 1", "30002 send-proxy check-send-proxy weight 1")
	wantCheck("GET /up")

	s.sync(local(services[1], 32002))
	s.wantServers(shopBackend, "30001 port 32001 inter 1s fall 2 send-proxy weight 1", "30002 port 32002 inter 1s fall 2 send-proxy weight 1")
	wantCheck("GET /healthz")
	s.wantProblems(shop, "AnnotationWarning")
}

func TestTheDefaultBackendIsSparedAnOwnersPolicy(t *testing.T) {
	s := newStage(t)
	s.sync(scene.NodePort("kube-system/dklb", 30080), scene.Ingress("shop", "h.test / missing").
		Annotate(feature.ProxyProtocolKey, "v2").Annotate(feature.HealthPathKey, "/up").Annotate(feature.StickyCookieKey, "v"))
	for _, b := range s.Pool("web").HAProxy.Backends {
		s.wantServers(b.Name, "30080")
		if b.CustomCheck != nil || b.RewriteHTTP.Sticky != nil || strings.Contains(strings.Join(b.MiscStrs, ""), "cookie") {
			t.Errorf("backend %s has a check or a cookie", b.Name)
		}
	}
}

func TestBalancingKeepsSplitsAndAffinityWhateverIsAsked(t *testing.T) {
	s := newStage(t)
	shop := splitShop("a: {a: 80, b: 20}").Annotate(feature.BalanceKey, "leastconn")
	for want, a := range map[string]scene.Object{
		"roundrobin": services[0],
		"source":     spec(services[0], func(s *events.Service) { s.ClientIPAffinity = true }),
	} {
		s.sync(a, shop)
		if s.Backend(shopBackend).Balance != want {
			t.Errorf("the method is %q, want %q", s.Backend(shopBackend).Balance, want)
		}
		s.wantProblems(shop, "AnnotationWarning")
	}
}
