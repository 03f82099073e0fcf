package check

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/edgesync/edgesync/internal/core/pattern"
	"github.com/edgesync/edgesync/internal/core/policy"
	"github.com/edgesync/edgesync/internal/core/routing"
)

// ledger is all that has been found for one check.
type ledger struct {
	*policy.Check
	// surveys has the last of each pool.
	surveys map[string]*survey
	// findings has all so far, and open those that have not ended, by their faults.
	findings  []*Finding
	open      map[string]*Finding
	wasServed bool
	// causes counts the searches for one.
	causes int
}

// byDefault ends the key of a fault that counts only because no pool has a rule for
// the host.
const byDefault = " by default"

// cares reports whether the rules for a host or a wildcard can take its requests.
func (l *ledger) cares(host string) bool {
	return l.Host == "" || host == l.Host || host == pattern.WildcardOver(l.Host) || pattern.WildcardOver(host) == l.Host
}

// isMatched reports whether the check is about anything, given whether any of its
// requests is served. That is not asked of those which are to be unreachable.
func (l *ledger) isMatched(isServed bool) bool {
	return isServed || l.Unreachable && (len(l.Pools) == 0 || len(l.surveys) > 0)
}

// current returns the faults that count by the last surveys, and whether any request
// is served.
//
// The log does not know DNS, and a default backend takes any host. So a frontend that
// is not meant for the host counts only if it leads to the same Service as one that is.
// If none is meant for it, any might be.
func (l *ledger) current() (faults []fault, isServed bool) {
	var hasHost bool
	services := map[string]bool{}
	for _, s := range l.surveys {
		hasHost = hasHost || s.hasHost
		isServed = isServed || s.isServed
		maps.Copy(services, s.services)
	}
	for _, pool := range slices.Sorted(maps.Keys(l.surveys)) {
		for _, found := range l.surveys[pool].faults {
			f := *found
			isBypass := slices.ContainsFunc(f.targets, func(target string) bool { return services[target] })
			switch {
			case f.isMeant, isBypass:
			case hasHost, f.url.Scheme == routing.TCP && l.Port == 0:
				continue
			default:
				f.Verdict = CannotTell
				f.Problem += `, if DNS leads there; no pool has a rule for the host, so give the check "pools"`
				f.key += byDefault
			}
			f.key = pool + " " + f.key
			faults = append(faults, f)
		}
	}
	return faults, isServed
}

// update opens and ends findings by the last surveys, and returns the faults of the
// new ones. A breach that has been confirmed stays so, unless no time has passed.
func (l *ledger) update(now time.Time, isInstant bool) (opened []fault) {
	faults, isServed := l.current()
	l.wasServed = l.wasServed || isServed
	ended := maps.Clone(l.open)
	for _, f := range faults {
		delete(ended, f.key)
		if f.Unconfirmed != "" {
			f.Verdict = CannotTell
		}
		switch finding := l.open[f.key]; {
		case finding == nil:
			f.From = now
			l.open[f.key] = &f.Finding
			l.findings = append(l.findings, &f.Finding)
			opened = append(opened, f)
		case isInstant || f.Unconfirmed == "":
			finding.Verdict = f.Verdict
			finding.Unconfirmed = f.Unconfirmed
		}
	}
	for key, finding := range ended {
		finding.Until = now
		delete(l.open, key)
		// The pools of one listing are logged at one time, but visited in turn.
		if strings.HasSuffix(key, byDefault) && finding.From.Equal(now) {
			l.findings = slices.DeleteFunc(l.findings, func(f *Finding) bool { return f == finding })
		}
	}
	return opened
}
