package checker

import (
	"maps"
	"slices"
	"strings"
	"time"
)

func (s *inspection) checkBadObjects() *Violation {
	for _, ref := range slices.SortedFunc(maps.Keys(s.objects), Ref.Compare) {
		o := s.objects[ref]
		switch {
		case o != nil && o.Terminating:
			return broken(BadObjectAlone, "the deletion of %s never ends", ref)
		case !o.owns():
		case o.fault() != "" && !s.events[event{o.UID, o.fault()}]:
			return broken(BadObjectAlone, "%s never gets the Event %s", ref, o.fault())
		}
	}
	return nil
}

// checkTaints finds a taint for which no refused Ingress is to blame. One that is
// shared with such an Ingress is fair, since routes may pass between the two.
func (s *inspection) checkTaints() *Violation {
	taints := slices.DeleteFunc(slices.Clone(s.records), func(r *record) bool { return r.Type != "owner.tainted" })
	blamed := map[time.Time]bool{}
	for _, r := range taints {
		blamed[r.Time] = blamed[r.Time] || slices.ContainsFunc(s.history[r.Object.Ref], func(v version) bool { return v.refused() })
	}
	for _, r := range taints {
		if !blamed[r.Time] {
			return broken(BadObjectAlone, "record %d taints %s, which no pool has ever refused", r.Seq, r.Object.Ref)
		}
	}
	return nil
}

// checkBackedOut finds a pool that is left with a config which its instances are
// known to refuse, for the sake of objects that the daemon could back out.
func (s *inspection) checkBackedOut(name string) *Violation {
	var culprit Ref
	for _, f := range s.pools[name].frontends {
		for _, r := range f.rules {
			t, ours := s.target(r.backend)
			if !strings.Contains(r.hostReg, RefusedByHAProxy) {
				continue
			} else if !ours || !s.objects[t.owner].refused() || s.objects[t.owner].fault() != "" {
				return nil
			}
			culprit = t.owner
		}
	}
	if culprit != (Ref{}) && s.log.verdicts[name] == "tainted" {
		return broken(BadObjectAlone, "%s keeps the instances of pool %q from loading anyone's changes", culprit, name)
	}
	return nil
}

// checkRelaunched finds a pool whose instance is known to stay away for the sake
// of a Service that the daemon could back out.
func (s *inspection) checkRelaunched(name string) *Violation {
	f := s.pools[name].frontendOn(UnofferedPort)
	staysAway := s.log.verdicts[name] == "tainted" || s.log.verdicts[name] == "published"
	if f == nil || !staysAway {
		return nil
	}
	if t, ours := s.target(f.fallthru); ours && s.objects[t.owner].refused() {
		return broken(BadObjectAlone, "%s keeps the instance of pool %q from returning", t.owner, name)
	}
	return nil
}
