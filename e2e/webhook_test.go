package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	registrationclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/world"
)

// registrations returns their client, and removes dklb's when the test ends.
func (e *env) registrations() registrationclient.MutatingWebhookConfigurationInterface {
	client := e.Cluster.Client().AdmissionregistrationV1().MutatingWebhookConfigurations()
	e.t.Cleanup(func() {
		for _, d := range e.Daemons() {
			d.Kill()
		}
		if err := client.Delete(context.Background(), "dklb", metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			e.t.Error(err)
		}
	})
	return client
}

func (e *env) storedConfig(ref events.Ref) string {
	e.t.Helper()
	obj, err := resource(e.Cluster, ref.Kind).Namespace(ref.Namespace).Get(e.t.Context(), ref.Name, metav1.GetOptions{})
	if err != nil {
		e.t.Fatal(err)
	}
	return obj.GetAnnotations()[configAnnotation]
}

func TestWebhookTakesOverFromDklbs(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, e *env) {
		// One object is invalid, and one is in a pool that it does not name.
		app := service{name: "app"}
		broken, settled := ingress{name: "broken", config: "sise: 2", defaultBackend: "app"}, site("settled", "home", app)
		e.apply(app, broken, settled)
		flags, ca := e.webhookFlags()
		hooks := e.registrations()
		e.run(append(flags, quickResync, "--feature-gates=RegisterAdmissionWebhook=false")...)
		e.waitPools("home")
		e.stop()
		settled.pool = ""
		e.apply(settled)
		if _, err := hooks.Get(t.Context(), "dklb", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			t.Fatalf("the webhook was registered against its gate (%v)", err)
		}
		if err := os.RemoveAll(e.DataDir()); err != nil {
			t.Fatal(err)
		}
		e.run(append(flags, quickResync)...)
		replaceRegistration(e, hooks, ca)

		refusal := func(ctx context.Context, o object, want string) error {
			if err := e.Apply(ctx, o.manifest()); err == nil || !strings.Contains(err.Error(), want) {
				return errors.Join(fmt.Errorf("want a refusal with %q", want), err, e.Delete(ctx, o.manifest()))
			}
			return nil
		}
		e.eventually("the API server to call the webhook", func(ctx context.Context) error {
			return refusal(ctx, ingress{name: "bad", config: "size: none", defaultBackend: "app"}, "line 1: size")
		})

		broken.annotations = map[string]string{"team": "shop"}
		settled.config = "# mine\n"
		e.apply(broken, settled)
		if got := e.storedConfig(settled.ref()); got != settled.config {
			t.Errorf("without dklb, the annotation became %q", got)
		}
		e.apply(site("mover", "home", app))
		e.waitAnswer("home", "http://mover.test/", app.label())
		e.apply(site("mover", "elsewhere", app))
		e.waitAnswer("elsewhere", "http://mover.test/", app.label())

		release := e.takeDklbsLock()
		e.waitOutput(2, "writes are held")
		settled.config = "# my own\n"
		e.apply(settled)
		if got := e.storedConfig(settled.ref()); got != "# my own\nname: \"home\"\n" {
			t.Errorf("an object that is in pool home has %q", got)
		}
		e.apply(site("settled", "", app))
		if got := e.storedConfig(settled.ref()); got != "name: \"home\"\n" {
			t.Errorf("after the annotation was dropped it is %q", got)
		}
		e.must(func(ctx context.Context) error {
			return refusal(ctx, site("settled", "away", app), `name cannot change from "home" to "away"`)
		})
		e.remove(broken)

		// A name is made up without Edge-LB, and each object gets its own.
		e.EdgeLB.SetOutage(true)
		pools := []string{"home", "elsewhere"}
		for range 2 {
			created, err := e.Cluster.Client().CoreV1().Services(testNamespace).Create(t.Context(), &corev1.Service{
				ObjectMeta: metav1.ObjectMeta{GenerateName: "db-"},
				Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: 5432}}},
			}, metav1.CreateOptions{})
			if err != nil {
				t.Fatal(err)
			}
			name := strings.TrimSpace(strings.TrimPrefix(created.Annotations[configAnnotation], "name: "))
			if !strings.HasPrefix(name, strings.ReplaceAll(world.DefaultFramework, "/", "--")+"--") {
				t.Fatalf("the recorded name is %q", name)
			}
			pools = append(pools, name)
		}
		e.EdgeLB.SetOutage(false)
		release()
		e.waitPools(pools...)
	})
}

// replaceRegistration checks the registration that a daemon creates. It then
// has dklb come back and write its own, which here calls the daemon on loopback,
// and checks that the daemon updates that in place once dklb has gone.
func replaceRegistration(e *env, hooks registrationclient.MutatingWebhookConfigurationInterface, ca []byte) {
	t := e.t
	get := func() *registrationv1.MutatingWebhookConfiguration {
		config, err := hooks.Get(t.Context(), "dklb", metav1.GetOptions{})
		if err != nil || len(config.Webhooks) != 1 {
			t.Fatalf("the registration is %v (%v)", config, err)
		}
		return config
	}
	e.waitOutput(1, "admission webhook registered")
	config := get()
	hook := &config.Webhooks[0]
	if s := hook.ClientConfig.Service; hook.Name != "dklb.kubernetes.dcos.io" || s.Namespace+"/"+s.Name+*s.Path != "kube-system/dklb/admissionrequests" {
		t.Errorf("the new hook is %v", hook)
	}

	release := e.takeDklbsLock()
	e.waitOutput(1, "writes are held")
	url := "https://" + e.listenerAddress("admission") + "/admissionrequests"
	hook.ClientConfig, hook.TimeoutSeconds = registrationv1.WebhookClientConfig{URL: &url}, new(int32(29))
	hook.Rules, hook.AdmissionReviewVersions = hook.Rules[:1], []string{"v1beta1"}
	dklbs, err := hooks.Update(t.Context(), config, metav1.UpdateOptions{})
	if err != nil {
		t.Fatal(err)
	}
	e.waitRequests(2, http.MethodGet, "/v2/pools")
	if get().ResourceVersion != dklbs.ResourceVersion {
		t.Error("the registration was written while dklb held its lock")
	}

	release()
	e.waitOutput(2, "admission webhook registered")
	config = get()
	hook = &config.Webhooks[0]
	if config.UID != dklbs.UID || *hook.ClientConfig.URL != url || *hook.TimeoutSeconds != 29 ||
		!bytes.Equal(hook.ClientConfig.CABundle, ca) || len(hook.Rules) != 2 {
		t.Errorf("the updated hook is %v", hook)
	}
}
