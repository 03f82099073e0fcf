package routing

import (
	"regexp"
	"strings"

	"github.com/edgesync/edgesync/internal/core/pattern"
)

// Scope selects requests. The zero Scope has them all.
type Scope struct {
	// Host is a name, or a wildcard whose star stands for one label.
	Host string
	// Prefix is compared with a path by whole segments.
	Prefix string
	// Except, if set, starts the paths that are left out.
	Except string
}

// Case is a request that stands for a class of them, which a frontend all treats
// in the same way.
type Case struct {
	URL      URL
	Decision Decision
	// NamedHost is the URL's host if a rule, a line or the scope names it.
	NamedHost string
	// TooComplex says that the patterns for the URL's host combine in too many ways,
	// so that some of its requests have no case. The URL may then be out of scope.
	TooComplex bool
}

// Cases returns a case for every request of the scope that a table's frontend
// can get: every valid host name in lower case, with a final dot or not, every IPv4 address, and
// every path. Several may have the same decision.
func (m *Matcher) Cases(t *Table, scope Scope) []Case {
	r := requests{t.scheme(), t.Frontend.Port(), t.named}
	hosts := r.hosts()
	if scope.Host != "" && !pattern.IsWildcard(scope.Host) && r.scheme != TCP {
		hosts = []string{scope.Host}
	}
	var cases []Case
	for _, host := range hosts {
		isOutside := host != "" && pattern.IsWildcard(scope.Host) && pattern.WildcardOver(host) != scope.Host
		if isOutside {
			continue
		}
		decide := m.decider(t.part(host))
		err := m.each(r, host, func(u URL) {
			if m.InScope(scope, u) {
				cases = append(cases, Case{URL: u, Decision: decide(u), NamedHost: host})
			}
		})
		if err != nil {
			u := r.root(host)
			cases = append(cases, Case{URL: u, Decision: decide(u), NamedHost: host, TooComplex: true})
		}
	}
	return cases
}

// InScope reports whether a scope has a request. Nothing is known of what is sent
// over TCP, so any scope may have that.
func (m *Matcher) InScope(scope Scope, u URL) bool {
	if u.Scheme == TCP {
		return true
	}
	if scope.Host != "" && !m.search(hostField, pattern.Host(scope.Host), u.Host) {
		return false
	}
	if scope.Except != "" && m.search(pathField, "^"+regexp.QuoteMeta(scope.Except), u.Path) {
		return false
	}
	prefix := strings.TrimRight(scope.Prefix, "/")
	return prefix == "" || m.search(pathField, "^"+regexp.QuoteMeta(prefix)+"(/|$)", u.Path)
}
