package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/events"
)

// Filter selects events. A zero field selects all.
type Filter struct {
	Pool   string
	Object events.Ref
}

// Match reports whether an event is about the filter's pool, and about its
// object or a write or a problem of that object.
func (f Filter) Match(e *events.Event) bool {
	return (f.Pool == "" || e.Pool == f.Pool) && (f.Object == events.Ref{} || concerns(e, f.Object))
}

func concerns(e *events.Event, ref events.Ref) bool {
	switch {
	case e.Object != nil:
		return e.Object.Ref == ref
	case e.Intent != nil:
		return slices.ContainsFunc(e.Intent.Causes, func(c events.Cause) bool { return c.Owner == ref })
	case e.Findings != nil:
		return slices.ContainsFunc(slices.Concat(e.Findings.Raised, e.Findings.Cleared), func(p events.Problem) bool { return p.Owner == ref })
	}
	return false
}

var kinds = map[string]events.Kind{
	"ingress": events.KindIngress, "ingresses": events.KindIngress, "ing": events.KindIngress,
	"service": events.KindService, "services": events.KindService, "svc": events.KindService,
	"secret": events.KindSecret, "secrets": events.KindSecret,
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
