// Package routing works out what HAProxy does with a request, given a pool's
// document, and where the pool can be reached. It is pure.
package routing

import (
	"regexp"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// Matcher evaluates rules, compiling each pattern once. One that only PCRE
// understands matches nothing. The zero value is ready; it is not safe for
// concurrent use.
type Matcher struct {
	compiled map[string]*regexp.Regexp
	hosts    map[string]string
	finder   pattern.Finder
	// exploring, if set, is told of every test.
	exploring *exploration
}

// Host reports whether a rule on a frontend of that protocol takes a host: the
// Host header over HTTP, and otherwise the SNI.
func (m *Matcher) Host(protocol edgelbclient.Protocol, rule *edgelbclient.Rule, host string) bool {
	switch protocol {
	case edgelbclient.HTTP:
		// Edge-LB makes an open-ended regular expression of hostEq.
		equal := rule.HostEq == "" || m.search(hostField, "(?i)^"+rule.HostEq, host)
		if !equal || rule.HostReg == "" {
			return equal
		}
		return m.search(hostField, "(?i)"+rule.HostReg, host)
	case edgelbclient.HTTPS:
		equal := rule.HostEq == "" || m.search(hostField, exactly(rule.HostEq), host)
		if !equal || rule.HostReg == "" {
			return equal
		}
		return host != "" && m.search(hostField, rule.HostReg, host)
	case edgelbclient.TLS:
		return rule.HostEq == "" || m.search(hostField, "(?i)"+exactly(rule.HostEq), host)
	}
	return true
}

// Path is like Host, for a path without its query.
func (m *Matcher) Path(protocol edgelbclient.Protocol, rule *edgelbclient.Rule, path string) bool {
	if !speaksHTTP(protocol) {
		return true
	}
	if rule.PathBeg != "" && !m.search(pathField, "^"+regexp.QuoteMeta(rule.PathBeg), path) {
		return false
	}
	if rule.PathEnd != "" && !m.search(pathField, regexp.QuoteMeta(rule.PathEnd)+"$", path) {
		return false
	}
	return rule.PathReg == "" || m.search(pathField, rule.PathReg, path)
}

// exactly returns the pattern for a text and no other.
func exactly(text string) string { return "^" + regexp.QuoteMeta(text) + "$" }

// search reports whether an expression is found in the text of a field. It is the
// only way in which routing looks at a host or a path.
func (m *Matcher) search(f field, expression, text string) bool {
	re := m.compile(expression)
	if re == nil {
		return false
	}
	found := re.MatchString(text)
	if m.exploring != nil {
		m.exploring.note(f, expression, text, found)
	}
	return found
}

// onlyHost is the function of that name, remembered. It returns "" for a pattern
// that is not ours.
func (m *Matcher) onlyHost(hostReg string) string {
	host, known := m.hosts[hostReg]
	if !known {
		if m.hosts == nil {
			m.hosts = make(map[string]string)
		}
		if only, ours := onlyHost(hostReg); ours {
			host = only
		}
		m.hosts[hostReg] = host
	}
	return host
}

func (m *Matcher) compiles(expression string) bool { return m.compile(expression) != nil }

// compile returns nil for a pattern that Go does not understand.
func (m *Matcher) compile(expression string) *regexp.Regexp {
	re, known := m.compiled[expression]
	if !known {
		if m.compiled == nil {
			m.compiled = make(map[string]*regexp.Regexp)
		}
		re, _ = regexp.Compile(expression)
		m.compiled[expression] = re
	}
	return re
}
