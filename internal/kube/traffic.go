package kube

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/edgesync/edgesync/events"
)

// readTraffic adds a Service's traffic policy. Kubernetes' defaults stay zero.
func readTraffic(s *events.Service, spec *corev1.ServiceSpec) {
	s.SourceRanges = texts(spec.LoadBalancerSourceRanges)
	s.ClientIPAffinity = spec.SessionAffinity == corev1.ServiceAffinityClientIP
	if s.Local = spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal; s.Local {
		s.HealthCheckNodePort = int(spec.HealthCheckNodePort)
	}
}
