package poolbench

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	networking "k8s.io/api/networking/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	typed "k8s.io/client-go/kubernetes/typed/networking/v1beta1"

	"github.com/edgesync/edgesync/internal/sandbox/cluster"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

const (
	namespace      = metav1.NamespaceDefault
	poolAnnotation = "kubernetes.dcos.io/dklb-config"
	poolPrefix     = "name: "
	firstNodePort  = 10000
	// clients is how many requests to the API server are in flight at once.
	clients = 8
)

// An app is an Ingress with one host, and its Service.
type app struct {
	number int
	pool   string
	// isStock gives it a ClusterIP Service and the path "/", as a stock Helm chart has.
	isStock bool
	// wave, unless 0, tells its Ingress from earlier ones for the same Service.
	wave int
	// morePaths is how many paths its Ingress has after the first.
	morePaths int
}

// appsOn returns n apps from a first number on, dealt out to the pools in turn.
func appsOn(pools, first, n int) []app {
	apps := make([]app, n)
	for i := range apps {
		apps[i] = app{number: first + i, pool: fmt.Sprintf("pool-%d", i%pools)}
	}
	return apps
}

func (a app) name() string { return fmt.Sprintf("app-%05d", a.number) }

// waveMark is in the name of each Ingress of a wave.
const waveMark = "-wave-"

func (a app) ingressName() string {
	if a.wave == 0 {
		return a.name()
	}
	return fmt.Sprint(a.name(), waveMark, a.wave)
}

func (a app) host() string { return a.ingressName() + ".example.com" }

// pattern is that of its first rule, until it is edited.
func (a app) pattern() string {
	if a.isStock {
		return stockPattern
	}
	return anyPath
}

func (a app) nodePort() int { return firstNodePort + a.number }

func (a app) service() *corev1.Service {
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: a.name()},
		Spec:       corev1.ServiceSpec{Selector: map[string]string{"app": a.name()}, Ports: []corev1.ServicePort{{Port: 80}}},
	}
	if !a.isStock {
		service.Spec.Type = corev1.ServiceTypeNodePort
		service.Spec.Ports[0].NodePort = int32(a.nodePort())
	}
	return service
}

func (a app) ingress() *networking.Ingress {
	paths := []networking.HTTPIngressPath{{Backend: networking.IngressBackend{ServiceName: a.name(), ServicePort: intstr.FromInt32(80)}}}
	if a.isStock {
		paths[0].Path = "/"
	}
	for n := range a.morePaths {
		paths = append(paths, networking.HTTPIngressPath{Path: fmt.Sprintf("/shop/section-%d", n), Backend: paths[0].Backend})
	}
	return &networking.Ingress{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: a.ingressName(), Annotations: map[string]string{
			"kubernetes.io/ingress.class": "edgelb", poolAnnotation: poolPrefix + a.pool,
		}},
		Spec: networking.IngressSpec{Rules: []networking.IngressRule{{
			Host: a.host(), IngressRuleValue: networking.IngressRuleValue{HTTP: &networking.HTTPIngressRuleValue{Paths: paths}},
		}}},
	}
}

// inParallel calls f for each item, a few at a time, up to the first error.
func inParallel[T any](ctx context.Context, workers int, items []T, f func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	for _, item := range items {
		group.Go(func() error { return f(ctx, item) })
	}
	return group.Wait()
}

// api is a cluster and a quick client of it.
type api struct {
	*cluster.Cluster
	client *cluster.Client
}

func startAPI(ctx context.Context) (*api, error) {
	c, err := cluster.Start(ctx, cluster.Options{Version: tools.OldKubernetes, NodePortRange: fmt.Sprintf("%d-32767", firstNodePort)})
	if err != nil {
		return nil, err
	}
	k := &api{Cluster: c}
	if k.client, err = k.connect(); err != nil {
		c.Stop()
		return nil, err
	}
	return k, nil
}

// connect returns a client that speaks protobuf and has no rate limit.
func (k *api) connect() (*cluster.Client, error) {
	config := k.RESTConfig()
	config.ContentType, config.DisableCompression = runtime.ContentTypeProtobuf, true
	return cluster.NewClient(config)
}

func (k *api) ingresses() typed.IngressInterface {
	return k.client.NetworkingV1beta1().Ingresses(namespace)
}

func (k *api) createServices(ctx context.Context, apps []app) error {
	return inParallel(ctx, clients, apps, func(ctx context.Context, a app) error {
		_, err := k.client.CoreV1().Services(namespace).Create(ctx, a.service(), metav1.CreateOptions{})
		return err
	})
}

func (k *api) createIngress(ctx context.Context, a app) error {
	_, err := k.ingresses().Create(ctx, a.ingress(), metav1.CreateOptions{})
	return err
}

func (k *api) create(ctx context.Context, apps []app) error {
	if err := k.createServices(ctx, apps); err != nil {
		return err
	}
	return inParallel(ctx, clients, apps, k.createIngress)
}

func (k *api) deleteIngresses(ctx context.Context, apps []app) error {
	return inParallel(ctx, clients, apps, func(ctx context.Context, a app) error {
		return k.ingresses().Delete(ctx, a.ingressName(), metav1.DeleteOptions{})
	})
}

func (k *api) deleteFloorTwin(ctx context.Context, a app) error {
	return k.client.CoreV1().Services(namespace).Delete(ctx, a.name()+floorTwinSuffix, metav1.DeleteOptions{})
}

// set changes one string of an app's Ingress, which a JSON pointer names.
func (k *api) set(ctx context.Context, a app, pointer, value string) error {
	patch := fmt.Appendf(nil, `[{"op":"add","path":%q,"value":%q}]`, pointer, value)
	_, err := k.ingresses().Patch(ctx, a.ingressName(), types.JSONPatchType, patch, metav1.PatchOptions{})
	return err
}

const pathPointer = "/spec/rules/0/http/paths/0/path"

func (k *api) editPath(ctx context.Context, a app) error {
	return k.set(ctx, a, pathPointer, editedPath)
}
func (k *api) clearPath(ctx context.Context, a app) error { return k.set(ctx, a, pathPointer, "") }

func (k *api) setPool(ctx context.Context, a app) error {
	return k.set(ctx, a, "/metadata/annotations/"+strings.ReplaceAll(poolAnnotation, "/", "~1"), poolPrefix+a.pool)
}

func hasAddress(ingress networking.Ingress) bool { return len(ingress.Status.LoadBalancer.Ingress) > 0 }

// forget takes out of the cluster what would give the next daemon a head start
// or delay it: statuses and Leases.
func (k *api) forget(ctx context.Context) error {
	if err := k.client.CoordinationV1().Leases(metav1.NamespaceSystem).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}); err != nil {
		return err
	}
	list, err := k.ingresses().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	addressed := slices.DeleteFunc(list.Items, func(i networking.Ingress) bool { return !hasAddress(i) })
	return inParallel(ctx, clients, addressed, func(ctx context.Context, i networking.Ingress) error {
		patch := []byte(`{"status":{"loadBalancer":{"ingress":null}}}`)
		_, err := k.ingresses().Patch(ctx, i.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
		return err
	})
}

// awaitStatuses returns when every Ingress has an address.
func (k *api) awaitStatuses(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, waitLimit)
	defer cancel()
	list, err := k.ingresses().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	lacking := map[string]bool{}
	for _, i := range slices.DeleteFunc(list.Items, hasAddress) {
		lacking[i.Name] = true
	}
	w, err := k.ingresses().Watch(ctx, metav1.ListOptions{ResourceVersion: list.ResourceVersion})
	if err != nil {
		return err
	}
	defer w.Stop()
	for len(lacking) > 0 {
		switch i, ok := (<-w.ResultChan()).Object.(*networking.Ingress); {
		case ctx.Err() != nil:
			return fmt.Errorf("%d Ingresses have no address: %w", len(lacking), ctx.Err())
		case !ok: // the server drops a watcher that falls behind
			return k.awaitStatuses(ctx)
		case hasAddress(*i):
			delete(lacking, i.Name)
		}
	}
	return nil
}
