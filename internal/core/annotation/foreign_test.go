package annotation

import (
	"fmt"
	"maps"
	"net/netip"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/feature"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

const (
	nginx   = "nginx.ingress.kubernetes.io/"
	traefik = "traefik.ingress.kubernetes.io/"
	alb     = "alb.ingress.kubernetes.io/"
	cloudLB = "service.beta.kubernetes.io/"
)

// annotated adds annotations, each written as "KEY=VALUE".
func annotated(obj *events.Object, pairs ...string) *events.Object {
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		obj.Annotations[key] = value
	}
	return obj
}

func secureSite(pairs ...string) *events.Object { return annotated(tlsIngress(""), pairs...) }
func plainSite(pairs ...string) *events.Object  { return annotated(ingress(""), pairs...) }
func balancer(pairs ...string) *events.Object   { return annotated(service(""), pairs...) }

func keyOf(pair string) string {
	key, _, _ := strings.Cut(pair, "=")
	return key
}

// parseLogged parses what the log keeps of an object, and requires that to give
// the same answer as the object itself.
func parseLogged(t *testing.T, obj *events.Object) (Config, error) {
	t.Helper()
	use := AsIngress
	if obj.Service != nil {
		use = AsBalancer
	}
	logged := *obj
	logged.Annotations = map[string]string{}
	for key, value := range obj.Annotations {
		if kept, keep := Logged(key, value, use); keep {
			logged.Annotations[key] = kept
		}
	}
	want, wantErr := Parse(obj)
	got, err := Parse(&logged)
	if diff := diffConfigs(want, got); diff != "" || fmt.Sprint(err) != fmt.Sprint(wantErr) {
		t.Errorf("%v gives error %v, and from the log %v (-object +log):\n%s", obj.Annotations, wantErr, err, diff)
	}
	return got, err
}

func diffConfigs(want, got Config) string {
	return cmp.Diff(want, got, cmpopts.EquateComparable(netip.Prefix{}))
}

// wantConfig requires a valid object with this Config, less its default ports.
func wantConfig(t *testing.T, obj *events.Object, want Config) {
	t.Helper()
	want.HTTPPort, want.HTTPSPort = DefaultHTTPPort, DefaultHTTPSPort
	got, err := parseLogged(t, obj)
	if diff := diffConfigs(want, got); diff != "" || err != nil {
		t.Errorf("%v gives error %v (-want +got):\n%s", obj.Annotations, err, diff)
	}
}

// wantError requires an error with all these parts.
func wantError(t *testing.T, obj *events.Object, parts ...string) Config {
	t.Helper()
	cfg, err := parseLogged(t, obj)
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("%v gives error %v, want one with %q", obj.Annotations, err, part)
		}
	}
	return cfg
}

var office = model.Sources{netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("192.0.2.7/32")}

func TestAllowListsAreHonouredUnderEveryPrefix(t *testing.T) {
	for _, key := range []string{
		nginx + "whitelist-source-range", nginx + "allowlist-source-range", "ingress.kubernetes.io/whitelist-source-range",
		traefik + "whitelist-source-range", "traefik.frontend.whiteList.sourceRange", "haproxy.org/allow-list", "haproxy.org/whitelist",
		"haproxy.com/allow-list", "haproxy-ingress.github.io/allowlist-source-range", "ingress.appscode.com/whitelist-source-range",
		"k8s.apisix.apache.org/allowlist-source-range", "haproxy.router.openshift.io/ip_whitelist", alb + "inbound-cidrs",
		"NGINX.ingress.kubernetes.io/Whitelist-Source-Range", OldSourceRangesKey,
	} {
		for _, list := range []string{"192.0.2.7, 10.0.0.0/8", "10.0.0.0/8 192.0.2.7/32\n"} {
			wantConfig(t, plainSite(key+"="+list), Config{Restricted: true, Sources: office, SourcesKey: key})
		}
	}
	for _, key := range []string{cloudLB + "azure-allowed-ip-ranges", nginx + "whitelist-source-range"} {
		wantConfig(t, balancer(key+"=10.0.0.0/8,192.0.2.7"), Config{Restricted: true, Sources: office, SourcesKey: key})
	}
}

func TestAllowListsMustBeValidAndAgree(t *testing.T) {
	const key = nginx + "whitelist-source-range"
	wantConfig(t, plainSite(key+"=10.0.0.0/8,192.0.2.7", SourceRangesKey+"=192.0.2.7,10.0.0.0/8"), Config{Restricted: true, Sources: office})
	wantConfig(t, plainSite(key+"=0.0.0.0/0", SourceRangesKey+"=192.0.2.7,10.0.0.0/8"), Config{Restricted: true, Sources: office})

	for want, obj := range map[string]*events.Object{
		`"office" is not an address range`:         plainSite(key + "=10.0.0.0/8,office"),
		`"false" is not an address range`:          plainSite(key + "=false"),
		"is empty":                                 plainSite(key + "=,"),
		SourceRangesKey + " and " + key + " admit": plainSite(key+"=10.0.0.0/8", SourceRangesKey+"=10.1.0.0/16"),
		"haproxy.org/allow-list and " + key:        plainSite(key+"=10.0.0.0/8", "haproxy.org/allow-list=10.1.0.0/16"),
		`"nonsense" is not an address range`:       plainSite(key+"=10.0.0.0/8", "haproxy.org/allow-list=nonsense"),
	} {
		if cfg := wantError(t, obj, want); !cfg.Restricted || cfg.Sources != nil {
			t.Errorf("%v: restricted is %t, with the ranges %v", obj.Annotations, cfg.Restricted, cfg.Sources)
		}
	}
}

func TestKeysAreHonouredUnderEveryPrefix(t *testing.T) {
	cookie := func(name string) Config { return Config{Traffic: feature.Settings{Cookie: name}} }
	timeouts := func(t feature.Timeouts) Config { return Config{Traffic: feature.Settings{Timeouts: t}} }
	for _, tt := range []struct {
		want Config
		// Each is one Ingress's annotations, with ; between them.
		ingresses []string
	}{
		{Config{HTTPMode: HTTPRedirect}, []string{
			nginx + "ssl-redirect=true", nginx + "force-ssl-redirect=True", "ingress.kubernetes.io/ssl-redirect=true", "haproxy.org/ssl-redirect=true",
			"haproxy-ingress.github.io/ssl-redirect=true", "appgw.ingress.kubernetes.io/ssl-redirect=true", "nginx.org/redirect-to-https=true",
			"k8s.apisix.apache.org/http-to-https=true", "ingress.cilium.io/force-https=enabled", alb + "ssl-redirect=443",
			alb + `listen-ports=[{"HTTPS": 443}]`, traefik + "redirect-entry-point=https", traefik + "router.entrypoints=websecure",
			traefik + "router.tls=true", "konghq.com/protocols=https", "kubernetes.io/ingress.allow-http=false",
		}},
		{Config{BackendTLS: model.TLSOn}, []string{
			nginx + "backend-protocol=HTTPS", nginx + "secure-backends=true", alb + "backend-protocol=HTTPS", "haproxy.org/server-ssl=true",
			"haproxy-ingress.github.io/backend-protocol=h1-ssl", "ingress.kubernetes.io/protocol=https", "k8s.apisix.apache.org/upstream-scheme=https",
		}},
		{Config{BackendTLS: model.TLSOff}, []string{nginx + "backend-protocol=HTTP", nginx + "backend-protocol=HTTPS;" + BackendProtocolKey + "=http"}},
		{cookie("INGRESSCOOKIE"), []string{
			nginx + "affinity=cookie", "ingress.kubernetes.io/affinity=cookie", "appgw.ingress.kubernetes.io/cookie-based-affinity=true",
		}},
		{cookie("route"), []string{
			nginx + "affinity=cookie;" + nginx + "session-cookie-name=route", "haproxy.org/cookie-persistence=route",
			traefik + "service.sticky.cookie=true;" + traefik + "service.sticky.cookie.name=route", nginx + "affinity=cookie;" + feature.StickyCookieKey + "=route",
		}},
		{Config{Traffic: feature.Settings{Balance: feature.RoundRobin}}, []string{nginx + "load-balance=round_robin", "haproxy.org/load-balance=roundrobin"}},
		{Config{Traffic: feature.Settings{Balance: feature.BySource}}, []string{"nginx.org/lb-method=ip_hash", nginx + "load-balance=round_robin;" + nginx + "upstream-hash-by=$remote_addr"}},
		{timeouts(feature.Timeouts{Connect: 5 * time.Second}), []string{
			nginx + "proxy-connect-timeout=5", "nginx.org/proxy-connect-timeout=5s", "haproxy.org/timeout-connect=5000",
		}},
		{timeouts(feature.Timeouts{Server: 10 * time.Minute}), []string{
			nginx + "proxy-read-timeout=600", nginx + "proxy-read-timeout=60;" + nginx + "proxy-send-timeout=600", "haproxy.org/timeout-server=10m",
			"projectcontour.io/response-timeout=10m", "appgw.ingress.kubernetes.io/request-timeout=600", "haproxy.router.openshift.io/timeout=600s",
			nginx + "proxy-read-timeout=5;" + feature.TimeoutsKey + "={server: 10m}",
		}},
		{timeouts(feature.Timeouts{Server: 24 * time.Hour, Tunnel: 24 * time.Hour}), []string{nginx + "proxy-read-timeout=86400", "nginx.org/proxy-read-timeout=1d"}},
		{timeouts(feature.Timeouts{Server: feature.MaxTimeout}), []string{"projectcontour.io/response-timeout=infinity", "haproxy.org/timeout-server=99999999999999999999999"}},
	} {
		for _, pairs := range tt.ingresses {
			wantConfig(t, secureSite(strings.Split(pairs, ";")...), tt.want)
		}
	}
	wantConfig(t, balancer(cloudLB+"aws-load-balancer-connection-idle-timeout=120"), timeouts(feature.Timeouts{Tunnel: 2 * time.Minute}))
	wantConfig(t, balancer(cloudLB+"azure-load-balancer-tcp-idle-timeout=2"), timeouts(feature.Timeouts{Tunnel: 2 * time.Minute}))
}

func TestWithoutTLSOnlyAForcedRedirectCounts(t *testing.T) {
	wantConfig(t, plainSite(nginx+"ssl-redirect=true"), Config{})
	wantConfig(t, plainSite(nginx+"force-ssl-redirect=true"), Config{HTTPMode: HTTPRedirect, OffloadedTLS: true})
}

func TestGuardsMakeAnObjectInvalid(t *testing.T) {
	check := func(obj *events.Object, pair string) {
		t.Helper()
		key := keyOf(pair)
		if cfg := wantError(t, annotated(obj, pair), key, IgnoreKey); !slices.Equal(cfg.Guards, []string{key}) {
			t.Errorf("%s gives the guards %q", pair, cfg.Guards)
		}
		wantConfig(t, annotated(obj, IgnoreKey+"=example.com/other,\n"+key), Config{})
	}
	for _, pair := range []string{
		nginx + "auth-type=basic", nginx + "auth-secret=users", nginx + "auth-url=https://sso.test", nginx + "auth-tls-secret=ns/ca",
		"haproxy.org/deny-list=10.0.0.0/8", nginx + "configuration-snippet=deny all;", nginx + "server-snippet=deny all;",
		nginx + "enable-modsecurity=true", nginx + "whitelist-source-ranges=10.0.0.0/8", "ingress.kubernetes.io/auth-type=basic",
		"nginx.org/basic-auth-secret=users", "nginx.org/location-snippets=deny all;", "nginx.com/jwt-key=key", "haproxy.org/deny-list=10.0.0.0/8",
		"haproxy.org/auth-type=basic-auth", "haproxy.org/client-ca=ns/ca", "haproxy-ingress.github.io/config-backend=http-request deny",
		"haproxy-ingress.github.io/oauth=oauth2_proxy", traefik + "router.middlewares=ns-login@kubernetescrd", traefik + "router.tls.options=mtls@file",
		traefik + "router.entrypoints=intranet", traefik + "router.entrypoints=websecure", "traefik.frontend.auth.basic=a:b", "konghq.com/plugins=key-auth",
		"plugins.konghq.com=key-auth", alb + "scheme=internal", alb + "auth-type=oidc", alb + "security-groups=sg-1", alb + "wafv2-acl-arn=arn",
		alb + "mutual-authentication=[]", "appgw.ingress.kubernetes.io/use-private-ip=true", "appgw.ingress.kubernetes.io/appgw-ssl-profile=mtls",
		"k8s.apisix.apache.org/blocklist-source-range=10.0.0.0/8", "zalando.org/skipper-filter=basicAuth()", "ingress.pomerium.io/policy=[]",
		"ingress.pomerium.io/allow_public_unauthenticated_access=false", "kubernetes.io/ingress.allow-http=false",
	} {
		check(ingress(""), pair)
	}
	for _, pair := range []string{
		cloudLB + "aws-load-balancer-internal=true", cloudLB + "aws-load-balancer-internal=0.0.0.0/0", cloudLB + "aws-load-balancer-scheme=internal",
		cloudLB + "azure-load-balancer-internal=true", cloudLB + "azure-allowed-service-tags=AzureCloud", cloudLB + "openstack-internal-load-balancer=true",
		cloudLB + "oci-load-balancer-internal=true", cloudLB + "alibaba-cloud-loadbalancer-address-type=intranet", cloudLB + "do-loadbalancer-deny-rules=ip:192.0.2.7",
		"cloud.google.com/load-balancer-type=Internal", "networking.gke.io/load-balancer-type=Internal", "load-balancer.hetzner.cloud/disable-public-network=true",
		"service.kubernetes.io/ibm-load-balancer-cloud-provider-ip-type=private", nginx + "auth-type=basic",
	} {
		check(service(""), pair)
	}
}

func TestAllGuardsAreNamedInOneError(t *testing.T) {
	wantError(t, plainSite(nginx+"auth-type=basic", nginx+"auth-secret=users", nginx+"auth-realm=Staff"),
		`cannot apply "`+nginx+`auth-secret", "`+nginx+`auth-type", which`)
	wantError(t, plainSite(nginx+"auth-type=basic", nginx+"auth-secret=users", IgnoreKey+"="+nginx+"auth-type"),
		`cannot apply "`+nginx+`auth-secret", which`)
	wantError(t, balancer(cloudLB+"aws-load-balancer-internal=true"), `role "*"`)
}

func TestAnotherControllersCanaryIsRefused(t *testing.T) {
	wantError(t, plainSite("higress.io/canary=true"), CanaryKey)
}

func TestIgnoreKeyPassesOverOnlyOthersKeys(t *testing.T) {
	for _, pair := range []string{nginx + "whitelist-source-range=10.0.0.0/8", nginx + "ssl-redirect=true", nginx + "enable-cors=true"} {
		wantConfig(t, secureSite(pair, IgnoreKey+"="+keyOf(pair)), Config{})
	}
	run(t, []parseCase{
		{name: "ours still counts", obj: plainSite(PoolKey+"=shop", IgnoreKey+"="+PoolKey), want: Config{Pool: "shop"}, warning: "still counts"},
		{name: "a slip is still refused", obj: plainSite(Prefix+"auth=basic", IgnoreKey+"="+Prefix+"auth"), err: "unknown annotation", warning: "still counts"},
		{
			name: "there are no wildcards", obj: plainSite(nginx+"auth-type=basic", IgnoreKey+"="+nginx+"*"),
			want: Config{Guards: []string{nginx + "auth-type"}}, err: "cannot apply", warning: "name each key in full",
		},
	})
}

func TestHarmlessKeysChangeNothing(t *testing.T) {
	everywhere := []string{"meta.helm.sh/release-name=shop", "argocd.argoproj.io/sync-wave=1", "external-dns.alpha.kubernetes.io/hostname=a.test",
		"kubectl.kubernetes.io/last-applied-configuration={}", "prometheus.io/scrape=true", "example.com/auth-type=basic", "tailscale.com/expose=true"}
	for _, pair := range append(slices.Clone(everywhere),
		// cert-manager's, on a site and on its solver.
		"cert-manager.io/cluster-issuer=acme", "kubernetes.io/tls-acme=true", "acme.cert-manager.io/http01-edit-in-place=true",
		nginx+"whitelist-source-range=0.0.0.0/0,::/0",
		// What edgesync does anyway.
		nginx+"ssl-redirect=false", nginx+"proxy-body-size=0", nginx+"enable-global-auth=false", nginx+"auth-url=", nginx+"canary=false",
		nginx+"rewrite-target=/", nginx+"proxy-buffer-size=16k", nginx+"proxy-send-timeout=5", alb+"scheme=internet-facing", alb+"target-type=ip",
		alb+"tags=team=shop", alb+`listen-ports=[{"HTTP": 80}, {"HTTPS": 443}]`, traefik+"router.entrypoints=web,websecure", "kubernetes.io/ingress.allow-http=true",
	) {
		wantConfig(t, secureSite(pair), Config{})
	}
	for _, pair := range append(slices.Clone(everywhere),
		"auth.istio.io/8089=NONE", "service.alpha.kubernetes.io/tolerate-unready-endpoints=true", "service.kubernetes.io/topology-mode=Auto",
		cloudLB+"aws-load-balancer-type=nlb", cloudLB+"aws-load-balancer-internal=false", cloudLB+"aws-load-balancer-backend-protocol=tcp",
		cloudLB+"aws-load-balancer-additional-resource-tags=a=b", `cloud.google.com/neg={"ingress":true}`,
		"load-balancer.hetzner.cloud/use-private-ip=true", nginx+"enable-cors=true",
	) {
		wantConfig(t, balancer(pair), Config{})
	}
}

func TestWhatElseChangesTrafficIsSkippedWithAdvice(t *testing.T) {
	check := func(obj *events.Object, key, advice string) {
		t.Helper()
		cfg, err := parseLogged(t, obj)
		warning := SkippedWarning(cfg.Skipped)
		if err != nil || len(cfg.Skipped) != 1 || !strings.Contains(warning, key) || !strings.Contains(warning, advice) {
			t.Errorf("%s gives error %v and the warning %q, want one with %q", key, err, warning, advice)
		}
		wantConfig(t, annotated(obj, IgnoreKey+"="+key), Config{})
	}
	for pair, advice := range map[string]string{
		"haproxy.org/path-rewrite=/":            "the path as it came",
		"nginx.org/path-regex=exact":            PathsKey,
		"haproxy.org/cors-allow-origin=*":       "CORS headers",
		"haproxy.org/rate-limit-requests=5":     "no limits",
		nginx + "proxy-body-size=8m":            "no limits",
		nginx + "backend-protocol=GRPC":         "LoadBalancer Service",
		nginx + "ssl-passthrough=true":          "LoadBalancer Service",
		nginx + "ssl-redirect=always":           "not understood",
		nginx + "proxy-read-timeout=soon":       feature.TimeoutsKey,
		nginx + "load-balance=ewma":             feature.BalanceKey,
		nginx + "session-cookie-name=a b":       feature.StickyCookieKey,
		nginx + "a-key-of-tomorrow=1":           "no equivalent",
		alb + "healthcheck-path=/up":            feature.HealthPathKey,
		alb + "certificate-arn=arn":             "spec.tls",
		alb + `listen-ports=[{"HTTP": 8080}]`:   ConfigKey,
		"haproxy.org/send-proxy-protocol=proxy": feature.ProxyProtocolKey,
	} {
		check(secureSite(pair), keyOf(pair), advice)
	}
	for pair, advice := range map[string]string{
		cloudLB + "aws-load-balancer-proxy-protocol=*":           feature.ProxyProtocolKey,
		cloudLB + "aws-load-balancer-ssl-cert=arn":               "spec.tls",
		cloudLB + "do-loadbalancer-sticky-sessions-type=cookies": "sessionAffinity",
		"metallb.universe.tf/address-pool=edge":                  PoolKey,
	} {
		check(balancer(pair), keyOf(pair), advice)
	}

	withSpec := func(spec events.Service) *events.Object {
		obj := balancer()
		obj.Service = &spec
		return obj
	}
	check(withSpec(events.Service{LoadBalancerIP: "192.0.2.7"}), "spec.loadBalancerIP", PoolKey)
	check(withSpec(events.Service{NeedsIPv6: true}), "spec.ipFamilies", "only IPv4")
	check(withSpec(events.Service{AffinitySeconds: 60}), "spec.sessionAffinityConfig", "no time limit")
}

func TestARewriteToTheRootCountsOnceThereIsAnotherPath(t *testing.T) {
	obj := plainSite(nginx + "rewrite-target=/")
	obj.Ingress.Rules = []events.Rule{{Paths: []events.Path{{Path: "/"}, {Path: "/api"}}}}
	wantConfig(t, obj, Config{Paths: pattern.Nginx, Traffic: feature.Settings{Rewrite: feature.Rewrite{Target: "/", Regexps: true}}})
}

func TestOurEquivalentEndsTheWarning(t *testing.T) {
	wantConfig(t, plainSite(alb+"healthcheck-path=/up", feature.HealthPathKey+"=/up"), Config{Traffic: feature.Settings{HealthPath: "/up"}})
}

func TestTheWarningGroupsKeysAndIsBounded(t *testing.T) {
	got := SkippedWarning([]Skipped{{Key: "a/x", Advice: "use y"}, {Key: "a/z"}, {Key: "b/x", Service: "web", Advice: "use y"}})
	want := `it is served without "a/x", "b/x" on Service "web" (use y), "a/z" (edgesync has no equivalent); remove each, or list it in ` + IgnoreKey
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	got = SkippedWarning(slices.Repeat([]Skipped{{Key: "a/x"}}, maxListed+5))
	if strings.Count(got, "a/x") != maxListed || !strings.Contains(got, "and 5 more") {
		t.Errorf("got %s", got)
	}
}

// path.Match takes a malformed pattern for one that matches nothing, and keys are
// put in lower case, with - for _, before they are compared.
func TestEveryPatternOfTheTableCanMatch(t *testing.T) {
	patterns := map[string]bool{}
	for _, c := range controllers {
		for _, pattern := range c.keys {
			patterns[pattern] = true
		}
	}
	for _, r := range rows {
		for _, pattern := range r.names {
			patterns[pattern] = true
		}
	}
	for pattern := range maps.Keys(patterns) {
		_, err := path.Match(pattern, "")
		if err != nil || pattern != strings.ToLower(pattern) || strings.Contains(pattern, "_") {
			t.Errorf("%q matches no key (%v)", pattern, err)
		}
	}
}
