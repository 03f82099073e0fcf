package routing

import (
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// ProbeHost is a host that no rule is meant for.
const ProbeHost = "z9.unnamed.invalid"

// MayTake reports whether a rule takes the request, or cannot be ruled out.
func (m *Matcher) MayTake(protocol edgelbclient.Protocol, rule *edgelbclient.Rule, u URL) bool {
	return m.test(protocol, rule, u) != no
}

// NamesHost reports whether a rule is for the URL's host rather than for any.
func (m *Matcher) NamesHost(protocol edgelbclient.Protocol, rule *edgelbclient.Rule, u URL) bool {
	hosts := &edgelbclient.Rule{HostEq: rule.HostEq, HostReg: rule.HostReg}
	takes := m.testSent(protocol, hosts, u) == yes
	if !takes && u.spelling != "" {
		takes = m.testSent(protocol, hosts, u.asTyped()) == yes
	}
	return takes && !m.Host(protocol, rule, ProbeHost)
}

func (u URL) hostFor(protocol edgelbclient.Protocol) string {
	if protocol == edgelbclient.HTTP {
		return u.header()
	}
	return u.sni()
}

// test says whether a rule takes a request. It gives maybe for a condition that
// it cannot read as HAProxy would, and where it matters whether the client keeps
// the host's capitals: over HTTPS, Edge-LB's tests of the SNI are case-sensitive.
func (m *Matcher) test(protocol edgelbclient.Protocol, rule *edgelbclient.Rule, u URL) verdict {
	lowered := m.testSent(protocol, rule, u)
	if u.spelling != "" && m.testSent(protocol, rule, u.asTyped()) != lowered {
		return maybe
	}
	return lowered
}

// testSent is test for a client that sends exactly u.Host.
func (m *Matcher) testSent(protocol edgelbclient.Protocol, rule *edgelbclient.Rule, u URL) verdict {
	plain := edgelbclient.Rule{}
	most := yes
	for _, c := range []struct {
		text    string
		to      *string
		applies bool
	}{
		{rule.HostEq, &plain.HostEq, protocol != edgelbclient.TCP},
		{rule.HostReg, &plain.HostReg, speaksHTTP(protocol)},
		{rule.PathBeg, &plain.PathBeg, speaksHTTP(protocol)},
		{rule.PathEnd, &plain.PathEnd, speaksHTTP(protocol)},
		{rule.PathReg, &plain.PathReg, speaksHTTP(protocol)},
	} {
		switch {
		case !c.applies:
		case isOneWord(c.text):
			*c.to = c.text
		case endsTest(c.text):
			return maybe
		default:
			most = maybe
		}
	}

	if protocol == edgelbclient.HTTP && !m.compiles("(?i)^"+plain.HostEq) {
		plain.HostEq, most = "", maybe
	}
	if protocol == edgelbclient.TLS && u.Scheme == TCP && plain.HostEq != "" {
		return maybe // the client may well send that name
	}
	// Most rules of a large pool are ours, and for other hosts.
	host := m.onlyHost(plain.HostReg)
	hostVaries := m.exploring != nil && m.exploring.hostVaries
	if host != "" && !hostVaries && !strings.Contains(strings.ToLower(u.Host), strings.TrimPrefix(host, "*")) {
		return no
	}
	if !m.compiles(plain.HostReg) {
		plain.HostReg, most = "", maybe
	}
	if !m.Host(protocol, &plain, u.hostFor(protocol)) {
		return no
	}
	if !m.compiles(plain.PathReg) {
		plain.PathReg, most = "", maybe
	}
	return min(most, verdictOf(m.Path(protocol, &plain, u.Path)))
}

// isOneWord reports whether HAProxy's parser hands text on as it is.
func isOneWord(text string) bool {
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c <= ' ' || c == '#' || c == '"' || c == '\'':
			return false
		case c == '\\':
			if i+1 == len(text) || strings.IndexByte(`\xnrt`, text[i+1]) >= 0 {
				return false // an escape that HAProxy decodes
			}
		}
	}
	return !strings.HasPrefix(text, "-")
}

// endsTest reports whether text can end the test that Edge-LB puts it in, and so
// rewrite the rule's other conditions.
func endsTest(text string) bool { return strings.ContainsAny(text, "}#\n") }

// Conditions writes out a rule's conditions under the names that Edge-LB gives
// them.
func Conditions(rule *edgelbclient.Rule) string {
	var parts []string
	for _, c := range [][2]string{
		{"hostEq", rule.HostEq}, {"hostReg", rule.HostReg}, {"pathBeg", rule.PathBeg}, {"pathEnd", rule.PathEnd}, {"pathReg", rule.PathReg},
	} {
		if c[1] != "" {
			parts = append(parts, c[0]+" "+c[1])
		}
	}
	if len(parts) == 0 {
		return "every request"
	}
	return strings.Join(parts, ", ")
}

// Tests returns HAProxy's tests for the requests that a rule takes on an HTTP or
// HTTPS frontend. A condition that cannot be read is left out, so the tests may
// take more than the rule, but never less.
func Tests(protocol edgelbclient.Protocol, rule *edgelbclient.Rule) (tests []string) {
	hostEq, hostReg := "ssl_fc_sni ", "ssl_fc_sni_reg "
	if protocol == edgelbclient.HTTP {
		hostEq, hostReg = "req.hdr(host) -i -m reg ^", "req.hdr(host) -i -m reg "
	}
	for _, c := range [][2]string{
		{hostEq, rule.HostEq}, {hostReg, rule.HostReg}, {"path_beg ", rule.PathBeg}, {"path_reg ", rule.PathReg}, {"path_end ", rule.PathEnd},
	} {
		switch test, operand := c[0], c[1]; {
		case operand == "":
		case isOneWord(operand):
			tests = append(tests, "{ "+test+operand+" }")
		case endsTest(operand):
			return nil
		}
	}
	return tests
}

// MayShareHost reports whether two rules may take requests for the same host.
func MayShareHost(a, b *edgelbclient.Rule) bool {
	one, oneIsOurs := onlyHost(a.HostReg)
	other, otherIsOurs := onlyHost(b.HostReg)
	if !oneIsOurs || !otherIsOurs {
		return true
	}
	return one == other || one == pattern.WildcardOver(other) || other == pattern.WildcardOver(one)
}
