package e2e

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/world"
)

const (
	companionsFlag = "--companion-services"
	companionLabel = "edgesync.dcos.io/companion"
)

// statefulSet has pods with the label "app: NAME".
func statefulSet(name string, replicas int) rawManifest {
	return rawManifest(fmt.Sprintf(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {namespace: %s, name: %[2]s}, spec: {
  replicas: %[3]d, serviceName: %[2]s, selector: {matchLabels: {app: %[2]s}},
  template: {metadata: {labels: {app: %[2]s}}, spec: {containers: [{name: main, image: none}]}}}}`, testNamespace, name, replicas))
}

// inside makes a Service a ClusterIP one for the pods with the label "app: NAME".
func inside(s service, edit func(*corev1.ServiceSpec)) service {
	s.edit = func(obj *corev1.Service) {
		obj.Spec.Type, obj.Spec.Selector = corev1.ServiceTypeClusterIP, map[string]string{"app": s.name}
		if edit != nil {
			edit(&obj.Spec)
		}
	}
	return s
}

// removeBooksAtEnd removes the address books before the cluster is handed on.
func (e *env) removeBooksAtEnd() {
	e.t.Cleanup(func() {
		for _, d := range e.Daemons() {
			d.Kill()
		}
		e.must(func(ctx context.Context) error {
			return e.Cluster.Client().CoreV1().ConfigMaps(testNamespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
		})
	})
}

// waitCompanions waits until there are just these, and returns them by name.
func (e *env) waitCompanions(want ...string) map[string]corev1.Service {
	e.t.Helper()
	found := map[string]corev1.Service{}
	e.eventually(fmt.Sprintf("companions %q", want), func(ctx context.Context) error {
		list, err := e.Cluster.Client().CoreV1().Services("").List(ctx, metav1.ListOptions{LabelSelector: companionLabel})
		if err != nil {
			return err
		}
		clear(found)
		for _, s := range list.Items {
			found[s.Name] = s
		}
		if got := slices.Sorted(maps.Keys(found)); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			return fmt.Errorf("there are %q", got)
		}
		return nil
	})
	return found
}

func (e *env) liveService(name string) (s *corev1.Service) {
	e.t.Helper()
	e.must(func(ctx context.Context) (err error) {
		s, err = e.Cluster.Client().CoreV1().Services(testNamespace).Get(ctx, name, metav1.GetOptions{})
		return err
	})
	return s
}

// waitPods waits until a pool, the address book and the Services of parent are
// those of n pods. others are the companions that are not about its pods.
func (e *env) waitPods(pool, parent, set string, port, base, n int, others ...string) map[string]corev1.Service {
	e.t.Helper()
	var ports []int64
	var keys []string
	for i := range n {
		name := fmt.Sprintf("%s-pod-%d", parent, i)
		e.waitAnswer(pool, fmt.Sprintf("tcp://:%d", base+i), world.Label(testNamespace, name, port))
		others, ports, keys = append(others, name), append(ports, int64(base+i)), append(keys, fmt.Sprintf("%s-%d.%d", set, i, port))
	}
	companions := e.waitCompanions(others...)
	var frontends []int64
	for _, f := range gjson.Get(e.pool(pool), "haproxy.frontends.#.bindPort").Array() {
		if f.Int() != int64(port) {
			frontends = append(frontends, f.Int())
		}
	}
	if !slices.Equal(frontends, ports) {
		e.t.Errorf("the pods' frontends are on %d, want %d", frontends, ports)
	}

	hosts := e.poolAddresses(pool)
	e.eventually("the address book of "+parent, func(ctx context.Context) error {
		book, err := e.Cluster.Client().CoreV1().ConfigMaps(testNamespace).Get(ctx, parent+"-addresses", metav1.GetOptions{})
		if err != nil {
			return err
		}
		want := map[string]string{}
		for i, key := range keys {
			var pairs []string
			for _, host := range hosts {
				pairs = append(pairs, net.JoinHostPort(host, fmt.Sprint(base+i)))
			}
			want[key] = strings.Join(pairs, ",")
		}
		if diff := cmp.Diff(want, book.Data); diff != "" {
			return errors.New(diff)
		}
		return nil
	})
	return companions
}

func TestEachPodHasItsOwnPortThroughScaling(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, e *env) {
		e.removeBooksAtEnd()
		db := inside(service{name: "db", port: 5432, pool: "data", annotations: map[string]string{"edgesync.dcos.io/per-pod-ports": "main: 15432"}},
			func(s *corev1.ServiceSpec) { s.ClusterIP, s.PublishNotReadyAddresses = corev1.ClusterIPNone, true })
		e.apply(db, statefulSet("db", 3), statefulSet("bystander", 1))
		e.run()
		first := e.waitPods("data", "db", "db", 5432, 15432, 3)

		pod := first["db-pod-1"]
		if want := map[string]string{"app": "db", "statefulset.kubernetes.io/pod-name": "db-1"}; !maps.Equal(pod.Spec.Selector, want) ||
			pod.Spec.ExternalTrafficPolicy != "Local" || !pod.Spec.PublishNotReadyAddresses || !metav1.IsControlledBy(&pod, e.liveService("db")) {
			t.Errorf("the Service of db-1 is %s", pod.String())
		}
		if why := e.explain("tcp://:15433"); !containsAll(why, "pod 1 of Service/shop/db port 5432", "Service/shop/db-pod-1") {
			t.Errorf("why says:\n%s", why)
		}

		relaunches := e.EdgeLB.Relaunches("data")
		e.apply(statefulSet("db", 5))
		e.waitPods("data", "db", "db", 5432, 15432, 5)
		if got := e.EdgeLB.Relaunches("data") - relaunches; got != 1 {
			t.Errorf("scaling up took %d relaunches, want 1", got)
		}
		if slices.ContainsFunc(e.log(), func(ev events.Event) bool { return ev.Object != nil && ev.Object.Name == "bystander" }) {
			t.Error("the log has a StatefulSet that nothing uses")
		}

		// The rest happens unseen, and the store is lost too.
		e.kill()
		e.apply(statefulSet("db", 2))
		if err := os.RemoveAll(e.DataDir()); err != nil {
			t.Fatal(err)
		}
		e.run()
		for name, last := range e.waitPods("data", "db", "db", 5432, 15432, 2) {
			if last.ResourceVersion != first[name].ResourceVersion {
				t.Errorf("%s was written again", name)
			}
		}
	})
}

func TestTwinsExposureAndClashes(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, e *env) {
		e.removeBooksAtEnd()
		example := string(orFatal(os.ReadFile("../examples/stateful/broker.yaml"))(t))
		broker, brokerRef := rawManifest(example), events.Ref{Kind: events.KindStatefulSet, Namespace: testNamespace, Name: "broker"}
		web, api, squatter := inside(service{name: "web"}, nil), inside(service{name: "api"}, nil), service{name: "api-twin", port: 8080}
		store, shop := site("store", "edge", web), site("shop", "edge", api)
		e.apply(web, api, squatter, store, shop)
		foreign := e.liveService("api-twin")

		planned := e.previewed(2, "-f", "../examples/stateful/broker.yaml").Stdout
		guide := string(orFatal(os.ReadFile("../docs/apps/stateful.md"))(t))
		quoted := regexp.MustCompile(`(?m)^Companion Services:\n(\+ .*\n)+`).FindString(guide)
		if quoted == "" || !containsAll(planned, quoted, "+ Service/shop/web-twin (twin", "<new node port>", "broker-external:909200002", "CompanionConflict") {
			t.Errorf("plan says:\n%s", planned)
		}
		e.apply(broker)
		e.run("--dry-run", quickResync)
		e.waitRequests(2, http.MethodGet, "/v2/pools")
		e.stop()
		e.waitCompanions()
		e.run()

		twin := world.Label(testNamespace, "web-twin", 80)
		e.waitAnswer("edge", "http://store.test/", twin)
		e.waitAnswer("broker", "tcp://:9092", world.Label(testNamespace, "broker-external", 9092))
		made := e.waitPods("broker", "broker-external", "broker", 9092, 19092, 3, "broker", "broker-external", "web-twin")
		if headless := made["broker"].Spec; headless.ClusterIP != corev1.ClusterIPNone || len(headless.Ports) != 2 {
			t.Errorf("the headless Service is %s", headless.String())
		}
		for _, f := range gjson.Get(e.pool("broker"), "haproxy.frontends").Array() {
			if !strings.Contains(f.Get("miscStrs").Raw, "src 10.0.0.0/8 127.0.0.0/8") {
				t.Errorf("a frontend is open to all: %s", f.Raw)
			}
		}

		// The name is freed only after the clash has been told.
		e.waitEvent(api.ref(), "CompanionConflict", "api-twin")
		e.waitEvent(shop.ref(), "CompanionConflict", "api-twin")
		e.checkAnswer("edge", "http://shop.test/", "503")
		if e.liveService("api-twin").ResourceVersion != foreign.ResourceVersion {
			t.Error("a Service that is not ours was changed")
		}
		e.remove(squatter)
		e.waitAnswer("edge", "http://shop.test/", world.Label(testNamespace, "api-twin", 80))

		e.apply(inside(web, func(s *corev1.ServiceSpec) {
			s.Selector["track"], s.Ports[0].TargetPort = "next", intstr.FromString("http")
		}))
		e.eventually("the twin to follow", func(context.Context) error {
			s := e.liveService("web-twin").Spec
			if s.Selector["track"] != "next" || s.Ports[0].TargetPort.StrVal != "http" || s.Ports[0].NodePort != made["web-twin"].Spec.Ports[0].NodePort {
				return fmt.Errorf("it is %s", s.String())
			}
			return nil
		})

		e.apply(rawManifest(strings.Replace(example, "10.0.0.0/8", "10.0.0.0/88", 1)))
		e.waitEvent(brokerRef, "TranslationError", "sourceRanges[0]", "10.0.0.0/88", "their last source ranges")
		e.checkAnswer("broker", "tcp://:19094", world.Label(testNamespace, "broker-external-pod-2", 9092))

		e.remove(broker, shop)
		e.waitCompanions("web-twin")
		e.waitPools("edge")
		e.checkAnswer("edge", "http://store.test/", twin)
		e.eventually("the address book to go", func(ctx context.Context) error {
			list, err := e.Cluster.Client().CoreV1().ConfigMaps("").List(ctx, metav1.ListOptions{LabelSelector: companionLabel})
			if err == nil && len(list.Items) > 0 {
				return fmt.Errorf("there is %s", list.Items[0].Name)
			}
			return err
		})
	})
}

func TestCompanionsNeedACluster(t *testing.T) {
	t.Parallel()
	if out := newEnv(t, setup{}).runRefused(companionsFlag); !containsAll(out, companionsFlag, "--manifests") {
		t.Errorf("the daemon says:\n%s", out)
	}
}
