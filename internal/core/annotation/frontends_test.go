package annotation

import (
	"strings"
	"testing"

	"github.com/edgesync/edgesync/events"
)

func TestHTTPSPortWithoutTLSDrawsAWarning(t *testing.T) {
	for tls, want := range map[int]bool{0: true, 1: false} {
		c, err := Parse(&events.Object{
			Ref: events.Ref{Kind: events.KindIngress}, Ingress: &events.Ingress{TLS: make([]events.TLS, tls)},
			Annotations: map[string]string{ConfigKey: "frontends: {https: {port: 443}}"},
		})
		if err != nil || strings.Contains(strings.Join(c.Warnings, ""), "spec.tls") != want {
			t.Errorf("with %d TLS entries, the warnings are %q, and the error is %v", tls, c.Warnings, err)
		}
	}
}
