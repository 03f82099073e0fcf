package history

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/text/display"
)

// Spec returns the main things that a version of an object states, a line each, so
// that two versions can be compared. It contains users' text.
func Spec(o *events.Object) []string {
	var lines []string
	switch {
	case o.Ingress != nil:
		lines = ingressSpec(o.Ingress)
	case o.Service != nil:
		lines = serviceSpec(o.Service)
	case o.Secret != nil:
		lines = []string{DescribeCertificate(o.Secret)}
	case o.StatefulSet != nil:
		lines = []string{display.Count(o.StatefulSet.Replicas, "replica")}
	case o.Class != nil:
		lines = []string{fmt.Sprintf("controller %s, default: %t", o.Class.Controller, o.Class.Default)}
	}
	for _, key := range slices.Sorted(maps.Keys(o.Annotations)) {
		for line := range strings.SplitSeq(strings.TrimSpace(o.Annotations[key]), "\n") {
			lines = append(lines, key+": "+line)
		}
	}
	if o.Terminating {
		lines = append(lines, "deleted, and waiting for its finalizers")
	}
	return lines
}

func ingressSpec(in *events.Ingress) (lines []string) {
	target := func(b events.Backend) string { return cmp.Or(b.Resource, b.Service+":"+b.Port.String()) }
	for _, rule := range in.Rules {
		for _, path := range rule.Paths {
			lines = append(lines, fmt.Sprintf("%s%s (%s) to %s", cmp.Or(rule.Host, "*"), path.Path, path.Type, target(path.Backend)))
		}
	}
	if in.Default != nil {
		lines = append(lines, "everything else to "+target(*in.Default))
	}
	for _, tls := range in.TLS {
		lines = append(lines, display.Join("TLS", display.Labelled("for", strings.Join(tls.Hosts, " ")), display.Labelled("from Secret", tls.Secret)))
	}
	if in.ClassName != "" {
		lines = append(lines, "class "+in.ClassName)
	}
	return lines
}

func serviceSpec(s *events.Service) []string {
	lines := []string{"type " + s.Type}
	for _, port := range s.Ports {
		line := fmt.Sprintf("port %d/%s%s", port.Port, port.Protocol, display.Aside(port.Name))
		if port.NodePort != 0 {
			line += fmt.Sprintf(", node port %d", port.NodePort)
		}
		lines = append(lines, line)
	}
	for _, source := range s.SourceRanges {
		lines = append(lines, "admits "+source)
	}
	if s.Local {
		lines = append(lines, "externalTrafficPolicy Local")
	}
	if s.ClientIPAffinity {
		lines = append(lines, "sessionAffinity ClientIP")
	}
	return lines
}

// DescribeCertificate says whom a Secret's certificate is for, and until when.
func DescribeCertificate(s *events.Secret) string {
	if s.Invalid != "" {
		return "no usable certificate: " + s.Invalid
	}
	names := strings.Join(slices.Concat(s.DNSNames, s.CommonNames), " ")
	return display.Join("a certificate for "+cmp.Or(names, s.Subject), display.Labelled("issued by", s.Issuer), "valid until "+moment.LocalClock(s.NotAfter))
}
