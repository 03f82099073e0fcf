package annotation

import (
	"slices"

	"github.com/edgesync/edgesync/internal/core/feature"
)

// place is where a controller looks for its annotations.
type place int

const (
	onIngress place = 1 << iota
	// onBackend is a Service that an Ingress sends to.
	onBackend
	// onBalancer is a Service that edgesync publishes.
	onBalancer
)

// controller is the keys that another program reads. A * in keys stands for any
// text.
type controller struct {
	keys   []string
	places place
}

// controllers is searched in order.
var controllers = []controller{
	{words(`nginx.ingress.kubernetes.io/* appgw.ingress.kubernetes.io/* nginx.org/* nginx.com/* appprotect*.f5.com/*
		virtual-server.f5.com/* k8s.apisix.apache.org/* zalando.org/skipper-* zalando.org/aws-* zalando.org/backend-weights
		ingress.cilium.io/* io.cilium.ingress/* ingress.pomerium.io/* *router.openshift.io/* route.openshift.io/*
		kubernetes.io/ingress.* ingress.gcp.kubernetes.io/* ingress.bluemix.net/* ingress.citrix.com/* higress.io/*`), onIngress},
	{words(`ingress.kubernetes.io/* *.ingress.kubernetes.io/* haproxy.org/* haproxy.com/* haproxy-ingress.github.io/*
		ingress.appscode.com/* traefik.frontend.* traefik.backend.* projectcontour.io/* contour.heptio.com/* *konghq.com/* *.konghq.com
		*cloud.google.com/backend-config cloud.google.com/app-protocols oci-native-ingress.oraclecloud.com/*`), onIngress | onBackend},
	{words(`networking.gke.io/*`), onIngress | onBalancer},
	{words(`service.beta.kubernetes.io/* service.kubernetes.io/* cloud.google.com/* loadbalancer.openstack.org/* oci*.oraclecloud.com/*
		load-balancer.hetzner.cloud/* metallb.universe.tf/* metallb.io/* kube-vip.io/* service.cilium.io/* lbipam.cilium.io/*
		io.cilium/lb-ipam-*`), onBalancer},
}

// treatment is what edgesync does about a key.
type treatment int

const (
	silent treatment = iota
	// warned serves the object without the key.
	warned
	honoured
	// refused makes the object invalid.
	refused
	// guard does too, and warns an object that is already served that it is
	// unprotected.
	guard
)

// row says how a set of keys is treated. To honour a key that shapes a backend,
// add it to the Aliases of a feature in package feature.
type row struct {
	// names are in lower case, with - for _, and a * stands for any text. One with
	// a / is compared with the whole key, and any other with what follows the /.
	names     []string
	treatment treatment
	read      func(*parser, entry)
	// restricts marks an honoured key that turns clients away. Like a guard, it
	// counts on an object where its own controller would not look.
	restricts bool
	// idle are the values that ask for what edgesync does anyway, besides an empty
	// one. If it is nil, they are switchedOff.
	idle []string
	// ours is the annotation of ours that does the same, and wins.
	ours string
	// merges says that ours wins only in what it states, so the key is still read.
	merges bool
	// advice says what to do, where ours does not.
	advice string
	// serviceAdvice is for a published Service, if ours is only for Ingresses.
	serviceAdvice string
}

var (
	switchedOff = words("false off no none disabled")
	switchedOn  = feature.SwitchedOn
	offOrZero   = append(words("0"), switchedOff...)
	noValue     = []string{}
)

const privatePool = `for a private pool, state role "*" in ` + ConfigKey

// rows is searched in order, so an exception comes before the
// pattern that would match it.
var rows = slices.Concat(honouredRows, canaryRows, aliasRows(), unsupportedRows, similarRows(), lastRows)

// honouredRows are the keys that are honoured and belong to no feature.
var honouredRows = []row{
	// Allow-lists and HTTPS.
	{treatment: honoured, read: (*parser).allowList, restricts: true, idle: noValue, names: words(`whitelist-source-range
		allowlist-source-range whitelist allow-list ip-whitelist ip-allowlist inbound-cidrs azure-allowed-ip-ranges
		traefik.frontend.whitelist.sourcerange`)},
	{treatment: honoured, read: (*parser).denyList, restricts: true, names: words("denylist-source-range")},
	{treatment: honoured, read: (*parser).redirectWithTLS, names: words("ssl-redirect ssl-temporary-redirect")},
	{treatment: honoured, read: (*parser).redirectAlways, names: words("force-ssl-redirect redirect-to-https http-to-https force-https redirect-entry-point")},
	{treatment: honoured, read: (*parser).httpsOnly, idle: switchedOn, names: words("ingress.allow-http")},
	{treatment: honoured, read: (*parser).httpsOnly, names: words("router.tls")},
	{treatment: honoured, read: (*parser).entryPoints, names: words("router.entrypoints frontend-entry-points traefik.frontend.entrypoints konghq.com/protocols")},
	{treatment: honoured, read: (*parser).listenPorts, names: words("alb.ingress.kubernetes.io/listen-ports")},

	// How Services are spoken to.
	{treatment: warned, idle: words("tcp"), advice: "a Service's bytes are passed on as they are", names: words("service.*/*-backend-protocol do-loadbalancer-protocol")},
	{treatment: honoured, read: (*parser).protocol, ours: BackendProtocolKey, names: words(`backend-protocol upstream-scheme service.serversscheme
		konghq.com/protocol *ingress.kubernetes.io/protocol`)},
	{treatment: honoured, read: (*parser).secureBackend, ours: BackendProtocolKey, names: words("secure-backends server-ssl secure-upstream")},
}

// unsupportedRows are the keys that are not honoured.
var unsupportedRows = []row{
	// Keys that only qualify another, tune the other program, or are its notes.
	{treatment: silent, names: words(`ingress.class auth-realm auth-secret-type auth-signin* auth-cache-* auth-keepalive* auth-method auth-headers*
		auth-response-headers auth-request-redirect auth-proxy-set-headers auth-always-set-cookie auth-tls-verify-depth auth-tls-error-page
		auth-tls-pass-certificate-to-upstream auth-tls-cert-header auth-header-field auth-remove-header auth-trust-headers auth-scope auth-session-*
		auth-on-unauthenticated-request basic-auth-realm jwt-realm jwt-token jwt-login-url oauth-headers oauth-uri-prefix satisfy waf-mode
		modsecurity-transaction-id *waf-fail-open *security-log* *-internal-subnet *allow-global-access *manage-backend-security-group-rules
		canary-* affinity-mode affinity-canary-behavior session-cookie-hash
		*buffer* proxy-max-temp-file-size proxy-http-version service-upstream service.nativelb *websocket* allow-spdy
		*access-log* enable-rewrite-log *opentracing* *opentelemetry* *influxdb* router.observability.* request-capture*
		tags *-resource-tags *-pip-tags group.name load-balancer-name target-type *-nlb-target-type aws-load-balancer-type *cross-zone* *connection-draining*
		topology-* neg neg-status l4-rbs backends *forwarding-rule* *target-proxy url-map ingress.kubernetes.io/ssl-cert *load-balancer-id ip-allocated-from-pool
		load-balancer.hetzner.cloud/use-private-ip disable-private-ingress`)},

	// Keys that sound like guards and are none.
	{treatment: warned, advice: "for CORS headers, use ingress-nginx's enable-cors and cors-* on an Ingress", names: words("*cors*")},
	{treatment: warned, idle: offOrZero, advice: "edgesync sets no limits but ingress-nginx's limit-rps, limit-rpm and limit-connections",
		names: words("limit-* *rate-limit* *ratelimit* *body-size *maxconn* max-conn*")},
	{treatment: warned, ours: PoolKey, names: words(`*allow-shared-ip *address-pool *loadbalancerips lb-ipam-ips lbipam.cilium.io/* *static-ip*
		*eip-allocations *load-balancer-ipv4 *pip-name`)},

	// Guards.
	{treatment: refused, advice: "as an ordinary Ingress, a canary could take all traffic; use " + CanaryKey, names: words("canary")},
	{treatment: guard, advice: privatePool, idle: words("internet-facing internet external public"), names: words(`scheme *-load-balancer-scheme
		*gke.io/load-balancer-type cloud.google.com/load-balancer-type *loadbalancer-address-type alb.ingress.kubernetes.io/address-type do-loadbalancer-network
		*-ip-type`)},
	{treatment: guard, advice: privatePool, names: words("*internal* *private* *intranet* disable-public-network")},
	{treatment: guard, idle: switchedOn, names: words("allow-public-unauthenticated-access")},
	{treatment: guard, idle: noValue, names: words("*allow* *anonymous* *unauth* *disable*auth*")},
	{treatment: guard, names: words(`*auth* *jwt* *oidc* *saml* *login* *api-key* *apikey* *csrf* *client-ca* *client-crt* *client-cert* *verify-client* *mtls* *ssl-profile
		*deny* *whitelist* *white-list* *blacklist* *black-list* *block* *acl acl-* *-acl-* *source-range* *cidr* *firewall* *security-group* *network-security* *access-control*
		*waf* *modsecurity* *owasp* *app-protect* *snippet* config-* cr-* *middleware* *plugin* configuration.konghq.com
		konghq.com/override konghq.com/methods konghq.com/headers.* *policies ingress.pomerium.io/policy router.tls.options conditions.*
		skipper-filter skipper-predicate skipper-routes backend-config`)},

	// Whatever else would change traffic.
	{treatment: warned, idle: switchedOn, advice: "edgesync always does that", names: words("preserve-host* pass-host-header *passhostheader forwarded-for check")},
	{treatment: warned, advice: "the Service gets the path as it came; use ingress-nginx's rewrite-target or app-root", names: words("*rewrite* *strip-path app-root backend-path-prefix *rule-type *rule.type request-modifier")},
	{treatment: warned, ours: PathsKey, names: words("use-regex path-regex path-type")},
	{treatment: warned, ours: SplitKey, names: words("blue-green-* *-weights")},
	{treatment: warned, ours: BackendProtocolKey, names: words("ssl-services upstream-protocol.tls app-protocols")},
}

// lastRows are for the keys that no other row has taken.
var lastRows = []row{
	{treatment: warned, advice: "to pass TLS or HTTP/2 through, use a LoadBalancer Service", names: words("*passthrough* grpc-* upstream-protocol.h2* server-proto")},
	{treatment: warned, advice: "certificates come from an Ingress's spec.tls", names: words("*certificate* *ssl-cert* pre-shared-cert *tls-secret")},
	{treatment: warned, names: words("*")},
}
