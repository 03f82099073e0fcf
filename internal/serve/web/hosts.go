package web

import (
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

var hostName = regexp.MustCompile(`^[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)

// hostOf returns the host of HOST[:PORT] in the form in which names are compared.
func hostOf(authority string) string {
	host, _, err := net.SplitHostPort(authority)
	if err != nil {
		host = strings.Trim(authority, "[]")
	}
	return strings.TrimSuffix(strings.ToLower(strings.TrimSpace(host)), ".")
}

func isAddress(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}

// Hosts returns the Hosts of a Config, from the address that is listened on and
// the names that an operator has given.
func Hosts(listen string, names []string) ([]string, error) {
	var hosts []string
	if host := hostOf(listen); host != "" {
		hosts = append(hosts, host)
	}
	for _, name := range names {
		host := hostOf(name)
		valid := hostName.MatchString(host) || isAddress(host)
		if strings.Contains(name, "/") || !valid {
			return nil, fmt.Errorf("%q is not a host name; write one such as edgesync.example.com, with no scheme, path or star", name)
		}
		hosts = append(hosts, host)
	}
	return hosts, nil
}

// answersTo guards against DNS rebinding, in which a foreign site points a name
// of its own at us so that its visitor's browser reads the page. That does not
// work with an address.
func (p *page) answersTo(authority string) bool {
	host := hostOf(authority)
	return host == "localhost" || isAddress(host) || slices.Contains(p.config.Hosts, host)
}
