package history

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/events"
)

var kinds = map[string]events.Kind{
	"ingress": events.KindIngress, "ingresses": events.KindIngress, "ing": events.KindIngress,
	"service": events.KindService, "services": events.KindService, "svc": events.KindService,
	"secret": events.KindSecret, "secrets": events.KindSecret,
	"statefulset": events.KindStatefulSet, "statefulsets": events.KindStatefulSet, "sts": events.KindStatefulSet,
	"ingressclass": events.KindIngressClass, "ingressclasses": events.KindIngressClass,
}

// ParseRef reads KIND/NAMESPACE/NAME, or IngressClass/NAME, with the kind spelt
// in any of kubectl's ways.
func ParseRef(text string) (events.Ref, error) {
	parts := strings.Split(text, "/")
	switch kind := kinds[strings.ToLower(parts[0])]; {
	case slices.Contains(parts, ""):
	case kind == events.KindIngressClass && len(parts) == 2:
		return events.Ref{Kind: kind, Name: parts[1]}, nil
	case kind != "" && kind != events.KindIngressClass && len(parts) == 3:
		return events.Ref{Kind: kind, Namespace: parts[1], Name: parts[2]}, nil
	}
	return events.Ref{}, fmt.Errorf("%q does not name an object; write KIND/NAMESPACE/NAME, such as ingress/shop/storefront", text)
}
