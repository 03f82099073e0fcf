package poolbench

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	networking "k8s.io/api/networking/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/edgesync/edgesync/internal/sandbox/cluster"
	"github.com/edgesync/edgesync/internal/sandbox/world"
)

// floor is the bare client. It checks nothing, records nothing and shares no
// pool, and writes the same rules and backends as edgesync.
type floor struct {
	kube   *cluster.Client
	edgeLB string
}

// floorWriters keeps Edge-LB's write lock busy all the time.
const floorWriters = 4

// barePool is decoded in one pass, and no deeper than adding to it takes.
type barePool struct {
	Name    string `json:"name"`
	HAProxy struct {
		Frontends [1]struct {
			BindPort    int    `json:"bindPort"`
			Protocol    string `json:"protocol"`
			LinkBackend struct {
				Map []json.RawMessage `json:"map"`
			} `json:"linkBackend"`
		} `json:"frontends"`
		Backends []json.RawMessage `json:"backends"`
	} `json:"haproxy"`
}

type route struct {
	name, host, pattern string
	nodePort            int32
}

func (p *barePool) add(r route) {
	backend := fmt.Sprintf("%s:%s:%s:%[3]s:80", strings.ReplaceAll(world.DefaultFramework, "/", "."), namespace, r.name)
	f := &p.HAProxy.Frontends[0]
	f.BindPort, f.Protocol = 80, "HTTP"
	f.LinkBackend.Map = append(f.LinkBackend.Map, fmt.Appendf(nil,
		`{"backend":%q,"hostReg":"^(?i)%s[.]?(:[0-9]+)?$","pathReg":%q}`, backend, strings.ReplaceAll(r.host, ".", "[.]"), r.pattern))
	p.HAProxy.Backends = append(p.HAProxy.Backends, fmt.Appendf(nil, `{"name":%q,"protocol":"HTTP","balance":"leastconn",`+
		`"rewriteHttp":{"request":{"setHostHeader":false,"rewritePath":false},"response":{"rewriteLocation":false}},`+
		`"services":[{"mesos":{"frameworkName":%q,"taskNamePattern":"^kube-node-.*$"},"endpoint":{"type":"CONTAINER_IP","port":%d}}]}`,
		backend, world.DefaultFramework, r.nodePort))
}

// coldStart lists both kinds side by side, unpaged, makes the twins that are
// needed, and then writes each pool.
func (f floor) coldStart(ctx context.Context) error {
	var ingresses *networking.IngressList
	var services *corev1.ServiceList
	var lists errgroup.Group
	lists.Go(func() (err error) {
		ingresses, err = f.kube.NetworkingV1beta1().Ingresses("").List(ctx, metav1.ListOptions{})
		return err
	})
	lists.Go(func() (err error) {
		services, err = f.kube.CoreV1().Services("").List(ctx, metav1.ListOptions{})
		return err
	})
	if err := lists.Wait(); err != nil {
		return err
	}

	if err := f.makeTwins(ctx, services.Items); err != nil {
		return err
	}
	nodePorts := make(map[string]int32, len(services.Items))
	for i := range services.Items {
		nodePorts[services.Items[i].Name] = services.Items[i].Spec.Ports[0].NodePort
	}
	routes := map[string][]route{}
	for i := range ingresses.Items {
		in := &ingresses.Items[i]
		pool := strings.TrimPrefix(in.Annotations[poolAnnotation], poolPrefix)
		rule := in.Spec.Rules[0]
		path := rule.HTTP.Paths[0]
		pattern := app{isStock: path.Path == "/"}.pattern()
		routes[pool] = append(routes[pool], route{in.Name, rule.Host, pattern, nodePorts[path.Backend.ServiceName]})
	}
	return inParallel(ctx, floorWriters, slices.Collect(maps.Keys(routes)), func(ctx context.Context, pool string) error {
		return f.extend(ctx, pool, routes[pool]...)
	})
}

const floorTwinSuffix = "-twin"

// makeTwins gives each Service that has no node port that of a new twin.
func (f floor) makeTwins(ctx context.Context, services []corev1.Service) error {
	var lacking []*corev1.Service
	for i := range services {
		if s := &services[i]; s.Spec.Type == corev1.ServiceTypeClusterIP && s.Spec.Selector != nil {
			lacking = append(lacking, s)
		}
	}
	return inParallel(ctx, clients, lacking, func(ctx context.Context, s *corev1.Service) error {
		twin, err := f.kube.CoreV1().Services(namespace).Create(ctx, &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Name: s.Name + floorTwinSuffix},
			Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeNodePort, Selector: s.Spec.Selector, Ports: s.Spec.Ports},
		}, metav1.CreateOptions{})
		if err == nil {
			s.Spec.Ports = twin.Spec.Ports
		}
		return err
	})
}

// change creates an app's Ingress and puts it into its pool.
func (f floor) change(ctx context.Context, a app) error {
	if _, err := f.kube.NetworkingV1beta1().Ingresses(namespace).Create(ctx, a.ingress(), metav1.CreateOptions{}); err != nil {
		return err
	}
	return f.extend(ctx, a.pool, route{a.name(), a.host(), a.pattern(), int32(a.nodePort())})
}

// extend reads a pool, adds routes, and writes it.
func (f floor) extend(ctx context.Context, name string, routes ...route) error {
	pool := barePool{Name: name}
	method := http.MethodPut
	path := "/v2/pools/" + name
	status, body, err := call(ctx, http.MethodGet, f.edgeLB+path, nil)
	if status == http.StatusNotFound {
		method, path = http.MethodPost, "/v2/pools"
	} else if err == nil {
		err = json.Unmarshal(body, &pool)
	}
	if err != nil {
		return err
	}
	for _, r := range routes {
		pool.add(r)
	}
	if body, err = json.Marshal(pool); err != nil {
		return err
	}
	if status, body, err = call(ctx, method, f.edgeLB+path, body); err == nil && status != http.StatusOK {
		return fmt.Errorf("%s %s: status %d: %.200s", method, path, status, body)
	}
	return err
}

func call(ctx context.Context, method, url string, body []byte) (status int, answer []byte, err error) {
	req, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, nil, err
	}
	defer resp.Body.Close()
	answer, err = io.ReadAll(resp.Body)
	return resp.StatusCode, answer, err
}
