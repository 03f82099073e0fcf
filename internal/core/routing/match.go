// Package routing works out what HAProxy does with a request, given a pool's
// document, and where the pool can be reached. It is pure.
package routing

import (
	"regexp"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
)

// Matcher evaluates rules, compiling each pattern once. One that only PCRE
// understands matches nothing. The zero value is ready; it is not safe for
// concurrent use.
type Matcher struct {
	compiled map[string]*regexp.Regexp
}

// Host reports whether a rule on a frontend of that protocol takes a host: the
// Host header over HTTP, and otherwise the SNI.
func (m *Matcher) Host(protocol edgelbclient.Protocol, rule *edgelbclient.Rule, host string) bool {
	switch protocol {
	case edgelbclient.HTTP:
		// Edge-LB makes an open-ended regular expression of hostEq.
		equal := rule.HostEq == "" || m.search("(?i)^"+rule.HostEq, host)
		if !equal || rule.HostReg == "" {
			return equal
		}
		return m.search("(?i)"+rule.HostReg, host)
	case edgelbclient.HTTPS:
		equal := rule.HostEq == "" || rule.HostEq == host
		if !equal || rule.HostReg == "" {
			return equal
		}
		return host != "" && m.search(rule.HostReg, host)
	case edgelbclient.TLS:
		return rule.HostEq == "" || strings.EqualFold(rule.HostEq, host)
	}
	return true
}

// Path is like Host, for a path without its query.
func (m *Matcher) Path(protocol edgelbclient.Protocol, rule *edgelbclient.Rule, path string) bool {
	if protocol != edgelbclient.HTTP && protocol != edgelbclient.HTTPS {
		return true
	}
	if !strings.HasPrefix(path, rule.PathBeg) || !strings.HasSuffix(path, rule.PathEnd) {
		return false
	}
	return rule.PathReg == "" || m.search(rule.PathReg, path)
}

func (m *Matcher) search(pattern, text string) bool {
	re := m.compile(pattern)
	return re != nil && re.MatchString(text)
}

func (m *Matcher) compiles(pattern string) bool { return m.compile(pattern) != nil }

// compile returns nil for a pattern that Go does not understand.
func (m *Matcher) compile(pattern string) *regexp.Regexp {
	re, known := m.compiled[pattern]
	if !known {
		if m.compiled == nil {
			m.compiled = make(map[string]*regexp.Regexp)
		}
		re, _ = regexp.Compile(pattern)
		m.compiled[pattern] = re
	}
	return re
}
