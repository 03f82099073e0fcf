package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/edgesync/edgesync/internal/sandbox/pebble"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
	"github.com/edgesync/edgesync/internal/sandbox/tools/toolstest"
)

const (
	acmeNamedPool = "web"
	// solverPort is that of cert-manager's solver.
	solverPort = 8089
)

// acmeSite redirects to HTTPS, and gets its certificate as from cert-manager.
type acmeSite struct {
	// stock is a site with no dklb-config and a ClusterIP Service.
	stock bool
	// inPlace has the challenge added to the site's own Ingress.
	inPlace bool
	// pathType is that of the challenge, which differs by cert-manager's release.
	pathType networkingv1.PathType

	pool string
	// These belong to the latest order.
	order  *pebble.Order
	solver service
}

// acmeSites returns a site of every kind that the API server can express.
func acmeSites(version string) (sites []*acmeSite) {
	pathTypes := []networkingv1.PathType{networkingv1.PathTypeImplementationSpecific}
	if version != tools.OldKubernetes {
		pathTypes = append(pathTypes, networkingv1.PathTypeExact)
	}
	for _, stock := range []bool{false, true} {
		for _, inPlace := range []bool{false, true} {
			for _, pathType := range pathTypes {
				sites = append(sites, &acmeSite{stock: stock, inPlace: inPlace, pathType: pathType})
			}
		}
	}
	return sites
}

func (s *acmeSite) name() string {
	kind, mode := "named", "separate"
	if s.stock {
		kind = "stock"
	}
	if s.inPlace {
		mode = "in-place"
	}
	return kind + "-" + mode + "-" + strings.ToLower(string(s.pathType))
}

func (s *acmeSite) host() string { return s.name() + ".test" }

func (s *acmeSite) service() service {
	if s.stock {
		return inside(service{name: s.name()}, nil)
	}
	return service{name: s.name()}
}

// label is what answers the site's own requests.
func (s *acmeSite) label() string {
	if s.stock {
		return twinLabel(testNamespace, s.name())
	}
	return s.service().label()
}

func (s *acmeSite) ingress() ingress {
	i := ingress{
		name:        s.name(),
		className:   "edgelb",
		annotations: map[string]string{"cert-manager.io/cluster-issuer": "pebble"},
		routes:      []route{{host: s.host(), path: "/", pathType: networkingv1.PathTypeImplementationSpecific, to: s.name()}},
		tls:         []networkingv1.IngressTLS{{Hosts: []string{s.host()}, SecretName: s.name()}},
	}
	if s.stock {
		i.annotations["nginx.ingress.kubernetes.io/ssl-redirect"] = "true"
	} else {
		i.pool, i.config = acmeNamedPool, "frontends: {http: {mode: redirect}}"
	}
	if s.inPlace {
		i.annotations["acme.cert-manager.io/http01-edit-in-place"] = "true"
	}
	return i
}

// challengeIngress returns the Ingress that routes the order's challenge.
func (s *acmeSite) challengeIngress() ingress {
	backend := fmt.Sprintf("%s:%d", s.solver.name, solverPort)
	if s.inPlace {
		path := networkingv1.HTTPIngressPath{Path: s.order.Path, PathType: &s.pathType, Backend: ingressBackend(backend)}
		edited := s.ingress()
		edited.edit = func(obj *networkingv1.Ingress) {
			rule := obj.Spec.Rules[0].HTTP
			rule.Paths = slices.Insert(rule.Paths, 0, path)
		}
		return edited
	}
	return ingress{
		name:        s.solver.name,
		className:   "edgelb",
		annotations: map[string]string{"nginx.ingress.kubernetes.io/whitelist-source-range": "0.0.0.0/0,::/0"},
		routes:      []route{{host: s.host(), path: s.order.Path, pathType: s.pathType, to: backend}},
	}
}

// startPebble returns a Pebble that finds every host at a pool's port 80.
func (e *env) startPebble(pool string) (server *pebble.Server) {
	e.t.Helper()
	program := toolstest.Require(e.t, tools.Pebble)
	var address string
	e.eventually("port 80 of pool "+pool, func(context.Context) error {
		var open bool
		address, open = e.EdgeLB.Addr(pool, 80)
		if !open {
			return fmt.Errorf("the pools are %q", e.EdgeLB.PoolNames())
		}
		return nil
	})
	e.must(func(ctx context.Context) (err error) {
		server, err = pebble.Start(ctx, program, e.t.TempDir(), netip.MustParseAddrPort(address))
		return err
	})
	e.t.Cleanup(server.Close)
	return server
}

// presentChallenge orders a certificate, and sets up a solver for it.
func (e *env) presentChallenge(s *acmeSite, issuer *pebble.Server) {
	e.t.Helper()
	e.must(func(ctx context.Context) (err error) {
		s.order, err = issuer.Order(ctx, s.host())
		return err
	})
	s.solver = service{
		name:        "cm-acme-http-solver-" + rand.String(5),
		port:        solverPort,
		annotations: map[string]string{"auth.istio.io/8089": "NONE"},
		edit: func(obj *corev1.Service) {
			obj.Spec.Selector = map[string]string{"acme.cert-manager.io/http01-solver": "true"}
			metav1.SetMetaDataLabel(&obj.ObjectMeta, "acme.cert-manager.io/http01-solver", "true")
		},
	}
	e.apply(s.solver)
	nodePort := e.liveService(s.solver.name).Spec.Ports[0].NodePort
	e.Node.SetPage(int(nodePort), s.order.Path, s.order.Proof)
	e.apply(s.challengeIngress())
}

// passChallenges has Pebble validate each site's order. Like cert-manager, it
// first waits until it gets the proofs itself, but it follows no redirect.
func (e *env) passChallenges(sites []*acmeSite, issuers map[string]*pebble.Server) {
	e.t.Helper()
	for _, s := range sites {
		e.presentChallenge(s, issuers[s.pool])
	}
	for _, s := range sites {
		got := e.waitAnswer(s.pool, "http://"+s.host()+s.order.Path, s.solver.label())
		if got.Status != http.StatusOK || got.Body != s.order.Proof {
			e.t.Fatalf("the solver of %s answers %d %q", s.host(), got.Status, got.Body)
		}
	}
	for _, s := range sites {
		e.must(s.order.Validate)
	}
}

// issueCertificate returns the Secret for a site's validated order.
func (e *env) issueCertificate(s *acmeSite) (secret tlsSecret) {
	e.t.Helper()
	e.must(func(ctx context.Context) error {
		issued, err := s.order.Issue(ctx)
		secret = tlsSecret{name: s.name(), crt: issued.Chain, key: issued.Key, leaf: issued.Leaf}
		return err
	})
	return secret
}

func (e *env) removeSolver(s *acmeSite) {
	e.t.Helper()
	if s.inPlace {
		e.apply(s.ingress())
	} else {
		e.remove(s.challengeIngress())
	}
	e.remove(s.solver)
}

// waitSecured waits until a site serves HTTPS with a certificate, and redirects HTTP.
func (e *env) waitSecured(s *acmeSite, secret tlsSecret) {
	e.t.Helper()
	const link = "/cart/7?step=2"
	e.eventually("the certificate of "+s.host(), func(ctx context.Context) error {
		got, err := e.Request(ctx, s.pool, "https://"+s.host()+link)
		if err != nil {
			return err
		}
		if !got.Certificate.Equal(secret.leaf) || got.String() != s.label() {
			return fmt.Errorf("%s answers, with a certificate for %q", got, got.Certificate.DNSNames)
		}
		return nil
	})
	e.waitRedirect(s.pool, "http://"+s.host()+link, "https://"+s.host()+link)
}

func TestACMEOrdersPassThroughThePoolsOfSitesThatRedirect(t *testing.T) {
	t.Parallel()
	for _, version := range tools.KubernetesVersions() {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			e := newEnv(t, setup{kubernetes: version, dcos: true})
			sites := acmeSites(version)
			for _, s := range sites {
				e.apply(s.service(), s.ingress())
			}
			e.runWithDefaults()
			defaultPool := e.waitUnnamedPool(acmeNamedPool)
			issuers := map[string]*pebble.Server{acmeNamedPool: e.startPebble(acmeNamedPool), defaultPool: e.startPebble(defaultPool)}
			for _, s := range sites {
				s.pool = acmeNamedPool
				if s.stock {
					s.pool = defaultPool
				}
			}

			// No pool has any certificate yet.
			e.passChallenges(sites, issuers)
			secrets := map[*acmeSite]tlsSecret{}
			for _, s := range sites {
				secrets[s] = e.issueCertificate(s)
			}
			for _, s := range sites {
				e.apply(secrets[s])
				e.removeSolver(s)
			}
			for _, s := range sites {
				e.waitSecured(s, secrets[s])
			}
			e.output("status", "--wait")
			for _, s := range sites {
				e.waitNoWarnings(s.ingress().ref())
			}

			// A renewal's challenge meets the redirect in force.
			e.passChallenges(sites, issuers)
			for _, s := range sites {
				e.waitSecured(s, secrets[s])
			}
			for _, write := range e.EdgeLB.Writes() {
				if issuers[write.Pool] == nil {
					t.Errorf("the daemon sent %s of pool %q, which no site is in", write.Method, write.Pool)
				}
			}
		})
	}
}
