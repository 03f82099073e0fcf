package projector

import (
	"maps"
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// Status returns what Kubernetes should show for an object, or false if it was
// never ours.
func (s *State) Status(ref events.Ref) (model.Status, bool) {
	o := s.owners[ref]
	if o == nil {
		return model.Status{}, false
	}
	status := model.Status{Owner: ref, Pool: o.Target, HasEntries: s.hasRoutesToRemove(o)}
	if len(o.UIDs) > 0 {
		status.UID = o.UIDs[len(o.UIDs)-1]
	}
	if !o.present() {
		if len(o.Withdraw) > 0 && o.Fate != Held {
			status.Write, status.Addresses = model.WithdrawAddresses, o.Withdraw
		}
		if status.HasEntries && s.objects[ref] != nil {
			status.Problems = s.problems(o, new(translation)) // these say why its deletion waits
		}
		return status, true
	}

	if o.isCanary() {
		return s.canaryStatus(o, status), true
	}

	t := s.translate(o)
	status.Problems = s.problems(o, t)
	status.Progress = s.progress(o, t)
	status.Addresses, status.Write = s.addresses(o)
	if s.moveIsStuck(o) {
		status.Write = model.LeaveAddresses // DNS must not point at the new pool yet
	}
	if len(status.Addresses) == 0 && s.awaitsLostPool(o) {
		status.Write = model.LeaveAddresses
	}
	if !kindOf(ref).ownsStatus(o.object) {
		status.Write = model.WithdrawAddresses
	}
	if o.config.Paused {
		status.Write = model.LeaveAddresses
	}
	return status, true
}

// expiryWarning is short enough that certificates which renew by themselves,
// usually with 30 days left, never reach it.
const expiryWarning = 14 * 24 * time.Hour

// StatusAt is Status, with the certificates that are near or past their end at
// the given time among its problems.
func (s *State) StatusAt(ref events.Ref, now time.Time) (model.Status, bool) {
	status, ok := s.Status(ref)
	for _, c := range s.CertificatesOf(ref) {
		if left := c.NotAfter.Sub(now); left < expiryWarning {
			verb := "expires"
			if left < 0 {
				verb = "expired"
			}
			status.Problems = append(status.Problems, model.CertificateExpiring.Problem(ref,
				"the certificate in Secret %q %s at %s; renew it", c.Secret.Name, verb, c.NotAfter.Format(time.RFC3339)))
		}
	}
	return status, ok
}

func (s *State) problems(o *owner, t *translation) []events.Problem {
	problems := slices.Clone(t.problems)
	for _, name := range s.poolsOf[o.Ref] {
		if name != o.Target {
			problems = slices.AppendSeq(problems, maps.Keys(s.pools[name].findings[o.Ref]))
		}
	}
	if p := s.pools[o.Target]; p != nil {
		problems = slices.AppendSeq(problems, maps.Keys(p.findings[o.Ref]))
		for problem := range p.findings[events.Ref{}] {
			if model.ConcernsAll(problem) {
				problem.Owner = o.Ref
				problems = append(problems, problem)
			}
		}
		if p.Failing != "" && t.State == model.Active {
			problems = append(problems, PoolFailure(o.Ref, o.Target, p.Failing))
		}
	}
	if other := s.otherHome(o); other != "" {
		problems = append(problems, model.SeveralPools.Problem(o.Ref, "it names no pool, and both %q and %q serve it; "+
			"it stays in all its pools until dklb-config names the one that DNS points at", o.Target, other))
	}
	problems = append(problems, s.safetyProblems(o)...)
	problems = append(problems, s.healthProblems(o.Ref)...)
	slices.SortFunc(problems, model.CompareProblems)
	return slices.Compact(problems)
}

// PoolFailure is the problem that each active owner in a failing pool has.
func PoolFailure(ref events.Ref, pool, cause string) events.Problem {
	return model.TranslationError.Problem(ref, "changes to pool %q are held up, and edgesync keeps trying: %s", pool, cause)
}

// addresses prefers the pool of the owner's pin, then its own pool, and falls back
// on one that it is leaving.
func (s *State) addresses(o *owner) ([]model.Address, model.AddressWrite) {
	write := model.SetAddresses
	pools := append([]string{o.Target}, s.poolsOf[o.Ref]...)
	if s.isPinnedAway(o) {
		pools = slices.Insert(pools, 0, s.ObjectPin(o.Ref).Pool)
	}
	for _, name := range pools {
		if addresses := s.pools[name].addressesOf(o.Ref, s.settings.StatusAddresses); len(addresses) > 0 {
			return addresses, model.SetAddresses
		}
		if s.pools[name].serves(o.Ref) {
			write = model.LeaveAddresses
		}
	}
	return nil, write
}

// AllOwners returns every owner, tombstones included, in order.
func (s *State) AllOwners() []events.Ref { return sortedRefs(s.owners) }

// Owns reports whether an object exists and is ours to serve.
func (s *State) Owns(ref events.Ref) bool { return s.owners[ref] != nil && s.owners[ref].present() }

// Object returns an object that is in the log, or nil.
func (s *State) Object(ref events.Ref) *events.Object { return s.objects[ref] }
