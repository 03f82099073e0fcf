package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

func TestCertificateIsServedSharedRenewedAndRemoved(t *testing.T) {
	t.Parallel()
	for name, s := range map[string]setup{
		"directly":             {dcos: true},
		"through Admin Router": {adminRouter: true, kubernetes: tools.NewKubernetes},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newEnv(t, s)
			web := service{name: "web"}
			hosts := []string{"first.test", "second.test", "far.test"}
			shared, own := newSecret(t, "star.example.com-tls", hosts...), newSecret(t, "own", "own.test")
			first, second := secured(site("first", "edge", web), shared), secured(site("second", "edge", web), shared)
			far, other := secured(site("far", "far", web), shared), secured(site("own", "edge", web), own)
			e.apply(web, shared, own, first, other, far)
			// With no resync, only the Secret's own event can bring a renewal.
			e.run("--resync-period=1h", "--secret-grace=1ms")
			e.waitCertificate("edge", "first.test", shared, web)
			e.waitCertificate("edge", "own.test", own, web)
			e.waitCertificate("far", "far.test", shared, web)
			e.checkAnswer("edge", "http://first.test/", web.label())

			e.apply(second)
			e.waitCertificate("edge", "second.test", shared, web)
			e.checkRelaunches("edge", 0)
			e.waitCopies(shared, 2)

			renewed := newSecret(t, shared.name, hosts...)
			e.apply(renewed)
			e.waitCertificate("edge", "first.test", renewed, web)
			e.waitCertificate("far", "far.test", renewed, web)
			e.checkCertificate("edge", "second.test", renewed, web)
			e.checkCertificate("edge", "own.test", own, web)
			e.waitCopies(shared, 0)
			e.checkRelaunches("edge", 1)

			e.remove(first)
			e.waitAnswer("edge", "https://first.test/", "503")
			e.checkCertificate("edge", "second.test", renewed, web)
			e.checkRelaunches("edge", 1)

			e.remove(second)
			e.waitCopies(renewed, 1)
			e.checkCertificate("edge", "own.test", own, web)
			if got := e.waitAnswer("edge", "https://second.test/", "503"); !got.Certificate.Equal(own.leaf) {
				t.Errorf("a removed certificate, for %q, is still presented", got.Certificate.DNSNames)
			}

			e.apply(secured(other))
			e.waitCopies(own, 0)
			e.checkAnswer("edge", "http://own.test/", web.label())
			if _, open := e.EdgeLB.Addr("edge", 443); open {
				t.Error("port 443 is open with no spec.tls left")
			}
			e.checkCertificate("far", "far.test", renewed, web)
		})
	}
}

func TestBadOrLatePairHarmsOnlyItsOwnHosts(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{dcos: true})
	web, next := service{name: "web"}, service{name: "next"}
	good, served, late := newSecret(t, "good", "good.test"), newSecret(t, "served", "served.test"), newSecret(t, "late", "late.test")
	mismatched := newSecret(t, "mismatched", "mismatched.test")
	mismatched.key = good.key
	// Joined as they are, these two would make a file that HAProxy refuses.
	good.crt = strings.TrimSpace(good.crt)
	sites := map[string]ingress{}
	for _, s := range []tlsSecret{good, served, late, mismatched} {
		sites[s.name] = secured(site(s.name, "edge", web), s)
		e.apply(sites[s.name])
	}
	e.apply(web, next, good, served, mismatched)
	e.run("--resync-period=1h", "--secret-grace=1ms")
	e.waitCertificate("edge", "good.test", good, web)
	e.checkCertificate("edge", "served.test", served, web)
	e.waitTold(sites["mismatched"].ref(), "SecretReflectionError", "does not fit")
	e.waitTold(sites["late"].ref(), "SecretReflectionError", "does not exist")
	e.checkAnswer("edge", "http://mismatched.test/", web.label())
	e.checkAnswer("edge", "http://late.test/", web.label())

	spoilt := newSecret(t, served.name, "served.test")
	spoilt.key = served.key
	e.apply(spoilt)
	e.waitTold(sites["served"].ref(), "SecretReflectionError", "does not fit")
	e.apply(secured(site("served", "edge", next), served))
	e.waitCertificate("edge", "served.test", served, next)
	e.checkRelaunches("edge", 0)

	// The relaunch for the late one has to find the served one in the store.
	e.remove(served)
	e.waitTold(sites["served"].ref(), "SecretReflectionError", "does not exist")
	e.apply(late)
	e.waitCertificate("edge", "late.test", late, web)
	e.checkCertificate("edge", "served.test", served, next)
	e.checkCertificate("edge", "good.test", good, web)

	// An Ingress can go after its Secret.
	e.remove(sites["served"])
	e.waitAnswer("edge", "http://served.test/", "503")
	e.waitCopies(served, 0)
}

func TestNewSecretIsServedBesideOneThatIsMissing(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{dcos: true})
	web := service{name: "web"}
	old, next, missing := newSecret(t, "tls-1", "store.test"), newSecret(t, "tls-2", "store.test"), tlsSecret{name: "missing"}
	store := site("store", "edge", web)
	e.apply(web, old, next, secured(store, old, missing))
	e.run()
	e.waitCertificate("edge", "store.test", old, web)
	e.apply(secured(store, next, missing))
	e.waitCertificate("edge", "store.test", next, web)
}

func TestCertificateExpiryIsAMetricAndAnEvent(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{dcos: true, kubernetes: tools.OldKubernetes})
	web := service{name: "web"}
	soon := newSecretUntil(t, time.Now().AddDate(0, 0, 3), "soon", "soon.test")
	past := newSecretUntil(t, time.Now().AddDate(0, 0, -3), "past", "past.test")
	store := secured(ingress{name: "store", pool: "edge", defaultBackend: "web"}, soon, past)
	waitMetric := func(s tlsSecret) {
		t.Helper()
		line := fmt.Sprintf("edgesync_certificate_expiry_timestamp_seconds{namespace=%q,secret=%q} %s\n",
			testNamespace, s.name, strconv.FormatFloat(float64(s.leaf.NotAfter.Unix()), 'g', -1, 64))
		e.eventually(line, func(ctx context.Context) error {
			_, body, err := e.daemon.Get(ctx, "/metrics")
			if err == nil && !strings.Contains(body, line) {
				return fmt.Errorf("the metrics are:\n%s", body)
			}
			return err
		})
	}
	e.apply(web, soon, past, store)
	e.run()
	e.waitCertificate("edge", "past.test", past, web)
	e.waitEvent(store.ref(), "CertificateExpiring", `"soon" expires at `+soon.leaf.NotAfter.Format(time.RFC3339))
	e.waitEvent(store.ref(), "CertificateExpiring", `"past" expired at `+past.leaf.NotAfter.Format(time.RFC3339))
	waitMetric(soon)
	waitMetric(past)

	renewed := newSecret(t, "soon", "soon.test")
	e.apply(renewed)
	waitMetric(renewed)
	if status := e.output("status"); strings.Contains(status, `"soon" expires`) || !strings.Contains(status, `"past" expired`) {
		t.Errorf("after one of the two was renewed, the status is:\n%s", status)
	}
}

func TestTLSToBackendsIsStatedOrKeptFromThePool(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	const protocol = "edgesync.dcos.io/backend-protocol"
	speaking := func(s service, appProtocol string) service {
		s.edit = func(s *corev1.Service) { s.Spec.Ports[0].AppProtocol = &appProtocol }
		return s
	}
	stating := func(i ingress, value string) ingress {
		i.annotations = map[string]string{protocol: value}
		return i
	}
	fallback := service{namespace: "kube-system", name: "dklb"}
	plain, secure, probed := service{name: "plain"}, speaking(service{name: "secure"}, "HTTPS"), service{name: "probed", nodePort: 30443}
	inherited := site("inherited", "edge", probed)
	e.putPool(dklbPool("edge", nil,
		[]string{dklbFrontend("shop:inherited:http", 80, "", "", dklbRule("inherited.test", ".*", "shop:inherited:probed:80"))},
		strings.Replace(dklbBackend("shop:inherited:probed:80", probed.nodePort), `"type"`, `"miscStr":"check-ssl ssl verify none","type"`, 1)))
	e.apply(fallback, plain, secure, probed, inherited, site("plain", "edge", plain), site("by-port", "edge", secure),
		stating(site("by-annotation", "edge", plain), "https"), stating(site("overruled", "edge", secure), "http"))
	e.run()
	e.waitBackendTLS("edge", "http://plain.test/", plain, false)
	e.waitBackendTLS("edge", "http://by-port.test/", secure, true)
	e.waitBackendTLS("edge", "http://by-annotation.test/", plain, true)
	e.waitBackendTLS("edge", "http://overruled.test/", secure, false)
	e.waitBackendTLS("edge", "http://inherited.test/", probed, true)

	// The pool is the only record, so it has to outlast the Service and the store.
	e.remove(probed)
	e.waitBackendTLS("edge", "http://inherited.test/", fallback, false)
	e.kill()
	probed.nodePort = 30444
	e.apply(probed)
	e.run("--data-dir", e.Path("second"))
	e.waitBackendTLS("edge", "http://inherited.test/", probed, true)

	inherited.routes = []route{{host: "by-name.test", to: "probed:main"}}
	e.apply(inherited)
	e.waitBackendTLS("edge", "http://by-name.test/", probed, true)
	e.apply(speaking(probed, "http"))
	e.waitBackendTLS("edge", "http://by-name.test/", probed, false)
}

func TestRedirectActsOnlyOnItsOwnIngress(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{dcos: true})
	web, open := service{name: "web"}, service{name: "open"}
	secret := newSecret(t, "tls", "bank.test", "mixed.test", "*.wild.test")
	bank := secured(ingress{name: "bank", pool: "edge", config: "frontends: {http: {mode: redirect}}", routes: []route{
		{host: "bank.test", path: "/app", to: "web"}, {host: "mixed.test", to: "web"}, {host: "*.wild.test", to: "web"},
	}}, secret)
	neighbour := ingress{name: "neighbour", pool: "edge", routes: []route{
		{host: "open.test", to: "open"},
		{host: "mixed.test", path: "/.well-known/token", pathType: networkingv1.PathTypeExact, to: "open"},
		{host: "www.wild.test", to: "open"},
	}}
	checkNeighbour := func() {
		t.Helper()
		for _, url := range []string{"open.test/", "mixed.test/.well-known/token", "www.wild.test/"} {
			e.checkAnswer("edge", "http://"+url, open.label())
		}
		e.checkAnswer("edge", "http://unknown.test/", "503")
	}
	e.apply(web, open, secret, bank, neighbour)
	e.run()
	for _, url := range []string{"bank.test/app?a=1", "bank.test/unrouted", "mixed.test/", "eu.wild.test/x"} {
		got := e.waitAnswer("edge", "http://"+url, strconv.Itoa(http.StatusTemporaryRedirect))
		if location := got.Header.Get("Location"); location != "https://"+url {
			t.Errorf("%s is redirected to %q", url, location)
		}
	}
	e.checkAnswer("edge", "https://bank.test/app", web.label())
	e.checkAnswer("edge", "https://eu.wild.test/", web.label())
	checkNeighbour()

	// A typing error must not put the site in the clear.
	head := e.head()
	bank.config = "frontends: {http: {mode: redirct}}"
	neighbour.routes = append(neighbour.routes, route{host: "more.test", to: "open"})
	e.apply(bank)
	e.waitLogged(head, events.ObjectChanged, bank.ref())
	e.apply(neighbour)
	e.waitAnswer("edge", "http://more.test/", open.label())
	e.checkAnswer("edge", "http://bank.test/app", "307")
	e.checkAnswer("edge", "http://mixed.test/", "307")

	bank.config = "frontends: {http: {mode: enabled}}"
	e.apply(bank)
	e.waitAnswer("edge", "http://bank.test/app", web.label())
	e.checkAnswer("edge", "http://mixed.test/", web.label())
	checkNeighbour()
	e.checkRelaunches("edge", 0)
}
