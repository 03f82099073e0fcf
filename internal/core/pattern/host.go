// Package pattern turns an Ingress's hosts and paths into regular expressions
// that mean the same to Go and to PCRE, and that are one harmless word in
// haproxy.cfg, where Edge-LB writes them unquoted. It is pure.
package pattern

import (
	"errors"
	"regexp"
	"strings"
)

const (
	// HAProxy's test of the SNI is case-sensitive, and Host keeps its port.
	hostStart = "^(?i)"
	hostEnd   = "[.]?(:[0-9]+)?$"
	anyLabel  = "[^.]+"
)

var hostName = regexp.MustCompile(`^(\*\.)?[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`)

// CheckHost returns an error unless Host can take the name.
func CheckHost(host string) error {
	if len(host) > 253 || !hostName.MatchString(host) {
		return errors.New(`it must be a lower-case DNS name with no port, and may start with "*."`)
	}
	return nil
}

// Host returns the pattern for a checked host name, whose star, if it has one,
// stands for exactly one label.
func Host(host string) string {
	body := strings.ReplaceAll(host, ".", "[.]")
	if rest, wildcard := strings.CutPrefix(body, "*"); wildcard {
		body = anyLabel + rest
	}
	return hostStart + body + hostEnd
}

// ParseHost undoes Host, or returns false for a pattern that Host did not make.
func ParseHost(pattern string) (string, bool) {
	body, starts := strings.CutPrefix(pattern, hostStart)
	body, ends := strings.CutSuffix(body, hostEnd)
	if rest, wildcard := strings.CutPrefix(body, anyLabel); wildcard {
		body = "*" + rest
	}
	host := strings.ReplaceAll(body, "[.]", ".")
	return host, starts && ends && !strings.ContainsAny(host, `[](){}|+?\^$`)
}

// Hosts is like Host, for any of several names.
func Hosts(hosts []string) string { return hostStart + anyHostOf(hosts) + hostEnd }

func anyHostOf(hosts []string) string {
	bodies := make([]string, len(hosts))
	for i, host := range hosts {
		bodies[i] = strings.TrimSuffix(strings.TrimPrefix(Host(host), hostStart), hostEnd)
	}
	return "(" + strings.Join(bodies, "|") + ")"
}

// ParseHosts undoes Hosts, or returns nil for a pattern that Hosts did not make.
func ParseHosts(pattern string) (hosts []string) {
	list, starts := strings.CutPrefix(pattern, hostStart+"(")
	list, ends := strings.CutSuffix(list, ")"+hostEnd)
	if !starts || !ends {
		return nil
	}
	for body := range strings.SplitSeq(list, "|") {
		host, ok := ParseHost(hostStart + body + hostEnd)
		if !ok {
			return nil
		}
		hosts = append(hosts, host)
	}
	return hosts
}

// IsWildcard reports whether a host starts with a star.
func IsWildcard(host string) bool { return strings.HasPrefix(host, "*.") }

// WildcardOver returns the wildcard that covers a host.
func WildcardOver(host string) string {
	_, parent, _ := strings.Cut(host, ".")
	return "*." + parent
}
