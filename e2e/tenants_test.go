package e2e

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
	"github.com/edgesync/edgesync/internal/sandbox/world"
	"github.com/edgesync/edgesync/internal/source/kube"
)

const examplePolicy = "../examples/tenants/policy.yaml"

// tenant returns a namespace's Service, and an Ingress in pool web that sends a
// host to it.
func tenant(namespace, host string) (service, ingress) {
	return service{namespace: namespace, name: "app"}, ingress{namespace: namespace, name: "site", pool: "web", routes: []route{{host: host, to: "app"}}}
}

func TestTenantPolicy(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.KubernetesVersions()[0]})
	shopApp, shop := tenant("shop", "shop.example.com")
	blogApp, blog := tenant("blog", "legacy.example.com")
	e.apply(shopApp, shop, blogApp, blog)
	flags, ca := e.webhookFlags()
	flags = append(flags, "--finalizers", "--feature-gates=RegisterAdmissionWebhook=false")
	e.run(flags...)
	e.waitAnswer("web", "http://legacy.example.com/", blogApp.label())
	e.waitFinalizers(blog.ref(), kube.Finalizer)
	e.stop()

	// The policy does not grant the blog's live host, nor this.
	thief := ingress{namespace: "blog", name: "thief", pool: "web", routes: []route{{host: "shop.example.com", path: "/pay", to: "app"}}}
	e.apply(thief)
	policy := orFatal(filepath.Abs(examplePolicy))(t)
	if out := e.previewed(0, "--policy", policy); !containsAll(out.Stdout, "PolicyBreach", "Ingress/blog/site", "Ingress/blog/thief") {
		t.Errorf("plan says %+v", out)
	}
	unwritten := e.noWrites()
	e.run(append(flags, "--policy", policy)...)
	e.waitEvent(thief.ref(), "PolicyBreach", "rule 4", "shop.example.com")
	e.waitEvent(blog.ref(), "PolicyBreach", "legacy.example.com", "stay as they are")
	e.waitIdle()
	unwritten("under a tighter policy")
	e.checkAnswer("web", "http://legacy.example.com/", blogApp.label())
	e.checkAnswer("web", "http://shop.example.com/pay", shopApp.label())
	for want, args := range map[string][]string{
		"forbidden: rule 4":          {"why", "http://shop.example.com/pay"},
		"PolicyBreach":               {"status", "web"},
		"a tenant policy of 4 rules": {"log"},
	} {
		if out := e.command(args...); !strings.Contains(out.Stdout, want) {
			t.Errorf("%s lacks %q: %+v", args, want, out)
		}
	}

	url := "https://" + e.listenerAddress("admission") + "/admissionrequests"
	orFatal(e.registrations().Create(t.Context(), &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "dklb"},
		Webhooks: []registrationv1.MutatingWebhook{{
			Name: "dklb.kubernetes.dcos.io", ClientConfig: registrationv1.WebhookClientConfig{URL: &url, CABundle: ca},
			SideEffects: new(registrationv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"}, TimeoutSeconds: new(int32(30)),
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
				Rule:       registrationv1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{"ingresses", "services"}},
			}},
		}},
	}, metav1.CreateOptions{}))(t)
	for want, o := range map[string]object{
		`ports of pool "web": 5432`: service{name: "db", pool: "web", port: 5432},
		"change the size":           ingress{name: "big", pool: "web", config: "size: 9", routes: shop.routes},
	} {
		e.eventually("the webhook to refuse", func(ctx context.Context) error {
			if err := e.Apply(ctx, o.manifest()); err == nil || !strings.Contains(err.Error(), want) {
				return errors.Join(fmt.Errorf("want a refusal with %q", want), err, e.Delete(ctx, o.manifest()))
			}
			return nil
		})
	}

	// The daemon gives this one its pool, since its name is not known in time.
	created := orFatal(e.Cluster.Client().CoreV1().Services("shop").Create(t.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "db-"},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: 5432}}},
	}, metav1.CreateOptions{}))(t)
	e.waitFinalizers(events.Ref{Kind: events.KindService, Namespace: "shop", Name: created.Name}, kube.Finalizer)

	// An object in breach can be labelled, mended and deleted.
	blog.annotations, thief.routes = map[string]string{"team": "blog"}, []route{{host: "blog.example.com", to: "app"}}
	e.apply(blog, thief)
	e.waitAnswer("web", "http://blog.example.com/", blogApp.label())
	e.remove(blog)
	e.waitVanished(blog.ref())
	e.waitAnswer("web", "http://legacy.example.com/", "503")
}

func TestDaemonsShareAClusterAndAPool(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: slices.Max(tools.KubernetesVersions()), dcos: true})
	shopApp, shop := tenant("shop", "shop.test")
	blogApp, blog := tenant("blog", "blog.test")
	shopKey, blogKey := newSecret(t, "tls", "shop.test"), newSecret(t, "tls", "blog.test")
	blogKey.namespace = "blog"
	shop, blog = secured(shop, shopKey), secured(blog, blogKey)
	db := service{namespace: "blog", name: "db", pool: "web", port: 5432}
	inner := ingress{name: "inner", pool: "web", annotations: map[string]string{classAnnotation: "inner"}, routes: []route{{host: "inner.test", to: "app"}}}
	e.apply(shopApp, shopKey, shop, blogApp, blogKey, blog, db)
	flags := []string{quickResync, "--finalizers", "--hold-removals-count=1"}
	e.run(flags...)
	e.waitCertificate("web", "blog.test", blogKey, blogApp)
	e.waitFinalizers(blog.ref(), kube.Finalizer)
	e.waitFinalizers(db.ref(), kube.Finalizer)
	addresses := e.poolAddresses("web")
	e.waitAddresses(db.ref(), addresses...)
	e.waitIdle()
	e.stop()

	// Narrowing takes nothing away, and says so.
	unwritten := e.noWrites()
	e.run(append(flags, "--exclude-namespaces=bl*")...)
	first := e.daemon
	e.waitOutput(1, "leaves objects behind", `"objects":2`, `"blog"`)
	e.waitLogged(0, events.ObjectReleased, blog.ref())
	e.waitResyncs()
	if out := e.output("status"); strings.Contains(out, "Orphan") || strings.Contains(out, "Held") {
		t.Errorf("the status is:\n%s", out)
	}
	other := func(name string, flags ...string) {
		e.run(append(flags, quickResync, "--data-dir", e.Path(name), "--decisions-configmap", "kube-system/"+name)...)
	}
	other("blog", "--namespaces=blog", "--finalizers")
	second := e.daemon
	e.waitResyncs()
	unwritten("while a namespace changed hands")

	// Each changes its own, and they come to rest.
	other("inner", "--ingress-class=inner")
	third := e.daemon
	blog.routes, shop.routes = append(blog.routes, route{host: "new.blog.test", to: "app"}), append(shop.routes, route{host: "new.shop.test", to: "app"})
	e.apply(blog, shop, inner)
	for host, by := range map[string]service{"new.blog.test": blogApp, "new.shop.test": shopApp, "inner.test": shopApp} {
		e.waitAnswer("web", "http://"+host+"/", by.label())
	}
	e.waitAddresses(inner.ref(), addresses...)
	// On frontends that they now share with another class, each backend gets its own header line.
	e.eventually("the header lines to move to the backends", func(context.Context) error {
		for _, b := range e.livePool("web").HAProxy.Backends {
			if strings.HasSuffix(b.Name, ":app:80") && !strings.Contains(strings.Join(b.MiscStrs, "\n"), "X-Forwarded-Proto") {
				return fmt.Errorf("backend %s has none", b.Name)
			}
		}
		return nil
	})
	e.waitResyncs()
	unwritten = e.noWrites()
	e.waitRequests(9, "GET", "/v2/pools")
	unwritten("at rest")
	e.waitCertificate("web", "shop.test", shopKey, shopApp)
	e.waitCertificate("web", "blog.test", blogKey, blogApp)
	for _, ref := range []events.Ref{shop.ref(), blog.ref(), db.ref()} {
		e.waitAddresses(ref, addresses...)
		e.waitFinalizers(ref, kube.Finalizer)
	}

	// Widening takes the entries back as they are.
	for _, d := range []*world.Daemon{first, second, third} {
		e.must(d.Stop)
	}
	if out := e.runRefused("--ingress-class=inner"); !strings.Contains(out, "is for --ingress-class edgelb") {
		t.Errorf("a store of another class is met with: %s", out)
	}
	e.run(flags...)
	e.eventually("the blog to be in its pool again", func(context.Context) error {
		if out := e.command("status", "web"); !containsAll(out.Stdout, "Ingress/blog/site", "Service/blog/db") {
			return errors.New(out.Stdout)
		}
		return nil
	})
	e.remove(db)
	e.eventually("the Service's port to close", func(context.Context) error {
		if strings.Contains(e.pool("web"), ":blog:db:") {
			return errors.New("it is open")
		}
		return nil
	})
	e.waitAnswer("web", "http://inner.test/", shopApp.label())
}
