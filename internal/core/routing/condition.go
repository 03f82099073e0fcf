package routing

import (
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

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
		case strings.ContainsAny(operand, "}#\n"):
			return nil // it may have rewritten the other conditions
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
