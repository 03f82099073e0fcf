package projector

import (
	"maps"
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/model"
)

// Status returns what Kubernetes should show for an object, or false if there
// is nothing to tell it.
func (s *State) Status(ref events.Ref) (model.Status, bool) {
	o := s.owners[ref]
	if o == nil || !o.present() && len(o.Withdraw) == 0 {
		return model.Status{}, false
	}
	status := model.Status{Owner: ref, Pool: o.Target}
	if len(o.UIDs) > 0 {
		status.UID = o.UIDs[len(o.UIDs)-1]
	}
	if !o.present() {
		status.Write, status.Addresses = model.WithdrawAddresses, o.Withdraw
		return status, true
	}

	t := s.translate(o)
	status.Problems = s.problems(o, t)
	status.Addresses, status.Write = s.addresses(o)
	if o.config.Paused {
		status.Write = model.LeaveAddresses
	}
	return status, true
}

func (s *State) problems(o *owner, t *translation) []events.Problem {
	problems := slices.Clone(t.problems)
	for name := range s.held[o.Ref] {
		if name != o.Target {
			problems = slices.AppendSeq(problems, maps.Keys(s.pools[name].findings[o.Ref]))
		}
	}
	if p := s.pools[o.Target]; p != nil {
		problems = slices.AppendSeq(problems, maps.Keys(p.findings[o.Ref]))
		if p.Failing != "" && t.State == model.Active {
			problems = append(problems, model.TranslationError.Problem(o.Ref,
				"changes to pool %q are held up, and edgesync keeps trying: %s", o.Target, p.Failing))
		}
	}
	slices.SortFunc(problems, model.CompareProblems)
	return slices.Compact(problems)
}

// addresses prefers the owner's own pool, and falls back on one that it is
// leaving.
func (s *State) addresses(o *owner) ([]model.Address, model.AddressWrite) {
	write := model.SetAddresses
	for _, name := range append([]string{o.Target}, slices.Sorted(maps.Keys(s.held[o.Ref]))...) {
		if addresses := s.pools[name].addressesOf(o.Ref); len(addresses) > 0 {
			return addresses, model.SetAddresses
		}
		if s.pools[name].serves(o.Ref) {
			write = model.LeaveAddresses
		}
	}
	return nil, write
}

// Certificates returns the usable certificates that each Ingress wants served.
func (s *State) Certificates() map[events.Ref][]model.Certificate {
	all := map[events.Ref][]model.Certificate{}
	for ref, o := range s.owners {
		if o.present() && o.object.Ingress != nil && len(o.object.Ingress.TLS) > 0 {
			all[ref] = s.CertificatesOf(ref)
		}
	}
	return all
}

// CertificatesOf is Certificates for one owner.
func (s *State) CertificatesOf(ref events.Ref) []model.Certificate {
	o := s.owners[ref]
	if o == nil || !o.present() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.translate(o).Certificates), func(c model.Certificate) bool { return c.Digest == "" })
}

// Object returns an object that the log holds, or nil.
func (s *State) Object(ref events.Ref) *events.Object { return s.objects[ref] }
