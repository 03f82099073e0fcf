package kube

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/edgesync/edgesync/events"
)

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
	return requiresBoth || len(spec.IPFamilies) > 0 && spec.IPFamilies[0] == corev1.IPv6Protocol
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
