package kube

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/model"
)

func serviceItem(o *corev1.Service) Item {
	item := newItem(events.KindService, &o.ObjectMeta)
	item.Object.Service = service(&o.Spec)
	use := annotation.AsBackend
	if item.Object.Service.Ours() || annotation.AskForPodPorts(o.Annotations) {
		use = annotation.AsBalancer
	}
	item.Object.Annotations = loggedAnnotations(o.Annotations, use)
	item.addDeletion(&o.ObjectMeta)
	item.addServiceStatus(&o.Status)
	addPods(item.Object, o)
	return item
}

func service(spec *corev1.ServiceSpec) *events.Service {
	s := &events.Service{
		Type:              text(string(cmp.Or(spec.Type, corev1.ServiceTypeClusterIP))),
		LoadBalancerClass: optional(spec.LoadBalancerClass),
	}
	readTraffic(s, spec)
	for _, p := range spec.Ports {
		s.Ports = append(s.Ports, events.ServicePort{
			Name:        text(p.Name),
			Protocol:    text(string(cmp.Or(p.Protocol, corev1.ProtocolTCP))),
			AppProtocol: optional(p.AppProtocol),
			Port:        int(p.Port),
			NodePort:    int(p.NodePort),
		})
	}
	return s
}

// readTraffic adds a Service's traffic policy. Kubernetes' defaults stay zero.
func readTraffic(s *events.Service, spec *corev1.ServiceSpec) {
	s.SourceRanges = texts(spec.LoadBalancerSourceRanges)
	s.ClientIPAffinity = spec.SessionAffinity == corev1.ServiceAffinityClientIP
	s.Local = spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
	if s.Local {
		s.HealthCheckNodePort = int(spec.HealthCheckNodePort)
	}
	if s.Ours() {
		s.LoadBalancerIP = text(spec.LoadBalancerIP)
		s.NeedsIPv6 = needsIPv6(spec)
		s.AffinitySeconds = affinitySeconds(spec.SessionAffinityConfig)
	}
}

func needsIPv6(spec *corev1.ServiceSpec) bool {
	requiresBoth := optional(spec.IPFamilyPolicy) == string(corev1.IPFamilyPolicyRequireDualStack)
	prefersIPv6 := len(spec.IPFamilies) > 0 && spec.IPFamilies[0] == corev1.IPv6Protocol
	return requiresBoth || prefersIPv6
}

func affinitySeconds(config *corev1.SessionAffinityConfig) int {
	if config == nil || config.ClientIP == nil || config.ClientIP.TimeoutSeconds == nil {
		return 0
	}
	seconds := *config.ClientIP.TimeoutSeconds
	if seconds == corev1.DefaultClientIPServiceAffinitySeconds {
		return 0
	}
	return int(seconds)
}

// addPods records how a Service finds its pods, if it is a companion or may come
// to have one. The log has a ClusterIP Service only while something sends to it.
func addPods(obj *events.Object, o *corev1.Service) {
	s := obj.Service
	s.Companion = companionOf(&o.ObjectMeta)
	perPod := annotation.AskForPodPorts(o.Annotations)
	canHaveTwin := s.Type == string(corev1.ServiceTypeClusterIP) && len(o.Spec.Selector) > 0
	if !perPod && !canHaveTwin && s.Companion == nil {
		return
	}
	s.Pods = &events.Pods{
		Selector:        textMap(o.Spec.Selector),
		Headless:        o.Spec.ClusterIP == corev1.ClusterIPNone,
		PublishNotReady: o.Spec.PublishNotReadyAddresses,
	}
	for i, p := range o.Spec.Ports {
		if p.TargetPort.Type == intstr.String && p.TargetPort.StrVal != "" {
			s.Ports[i].Target.Name = text(p.TargetPort.StrVal)
		} else {
			s.Ports[i].Target.Number = int(cmp.Or(p.TargetPort.IntVal, p.Port))
		}
	}
}

func (item *Item) addServiceStatus(status *corev1.ServiceStatus) {
	item.Conditions = status.Conditions
	for _, a := range status.LoadBalancer.Ingress {
		item.addAddress(a.Hostname, a.IP)
		switch {
		case a.IP == "":
		case a.IPMode == nil:
			item.NoIPMode = true
		case *a.IPMode == corev1.LoadBalancerIPModeVIP:
			item.VIP = true
		}
	}
}

// ipModeOf returns the ipMode to write with an address in an object's status. A
// Service's IP addresses are marked as a proxy's, or kube-proxy would take them
// for its own. A server that lacks the field drops it.
func ipModeOf(kind events.Kind, addr model.Address) corev1.LoadBalancerIPMode {
	if kind == events.KindService && addr.IP != "" {
		return corev1.LoadBalancerIPModeProxy
	}
	return ""
}
