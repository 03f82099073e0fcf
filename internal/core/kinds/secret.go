package kinds

import "github.com/edgesync/edgesync/events"

// A secret is logged while an Ingress of ours refers to it, or it is the default
// certificate.
type secret struct{ defaults }

// usable is true if Secrets are not watched, since none can then be late.
func (secret) usable(s *Selector, obj *events.Object, _ events.PortRef) bool {
	if !s.Secrets {
		return true
	}
	return obj != nil && obj.Secret.Invalid == ""
}

func (secret) selects(s *Selector, obj *events.Object) bool {
	return s.Secrets && (s.referenced[obj.Ref] > 0 || obj.Ref == s.DefaultCertificate)
}

func (secret) whyReleased(s *Selector, _, _ *events.Object) string {
	if !s.Secrets {
		return "Secrets are not watched"
	}
	return "no Ingress of ours names it"
}
