package cluster

import (
	"context"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

const relistDelay = 100 * time.Millisecond

// NodePorts follows the cluster's Services until ctx ends, and only then
// returns. It calls report with all TCP node ports, each mapped to the
// "namespace/name:port" that it serves, or to "namespace/name:health" if it is a
// healthCheckNodePort: once at first, and again whenever they change.
// Calls come from the caller's goroutine, and report may keep the map.
// While the API server is away, the last report stands.
func (c *Cluster) NodePorts(ctx context.Context, report func(map[int]string)) {
	var last map[int]string
	changed := func(services map[string]*corev1.Service) {
		if ports := nodePortsOf(services); last == nil || !maps.Equal(ports, last) {
			last = ports
			report(maps.Clone(ports))
		}
	}
	for {
		c.followServices(ctx, changed)
		select {
		case <-ctx.Done():
			return
		case <-time.After(relistDelay):
		}
	}
}

// followServices lists and then watches Services, until anything goes wrong.
// It uses no informer, whose streaming list never ends on old servers.
func (c *Cluster) followServices(ctx context.Context, changed func(map[string]*corev1.Service)) {
	client := c.client.CoreV1().Services(metav1.NamespaceAll)
	list, err := client.List(ctx, metav1.ListOptions{})
	if err != nil {
		return
	}
	services := map[string]*corev1.Service{}
	for _, service := range list.Items {
		services[service.Namespace+"/"+service.Name] = &service
	}
	changed(services)

	w, err := client.Watch(ctx, metav1.ListOptions{ResourceVersion: list.ResourceVersion})
	if err != nil {
		return
	}
	defer w.Stop()
	for event := range w.ResultChan() {
		service, ok := event.Object.(*corev1.Service)
		if !ok {
			return
		}
		if name := service.Namespace + "/" + service.Name; event.Type == watch.Deleted {
			delete(services, name)
		} else {
			services[name] = service
		}
		changed(services)
	}
}

func nodePortsOf(services map[string]*corev1.Service) map[int]string {
	ports := map[int]string{}
	for name, service := range services {
		if port := service.Spec.HealthCheckNodePort; port != 0 {
			ports[int(port)] = name + ":health"
		}
		for _, p := range service.Spec.Ports {
			if p.NodePort != 0 && p.Protocol == corev1.ProtocolTCP {
				ports[int(p.NodePort)] = fmt.Sprintf("%s:%d", name, p.Port)
			}
		}
	}
	return ports
}
