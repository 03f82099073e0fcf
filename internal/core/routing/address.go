package routing

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// Addresses reads from Edge-LB's metadata where a pool can be reached. It
// returns, by name, the frontends that have an address which Kubernetes would
// accept in a status.
func Addresses(m *edgelbclient.Metadata) []events.FrontendAddresses {
	var all []events.FrontendAddresses
	for _, frontend := range m.Frontends {
		f := events.FrontendAddresses{Name: frontend.Name}
		for _, end := range frontend.Endpoints {
			f.Ports = append(f.Ports, end.Port)
			f.Private, f.Public = appendIPs(f.Private, end.Private), appendIPs(f.Public, end.Public)
		}
		for _, b := range m.AWS.ELBs {
			listens := slices.ContainsFunc(b.Listeners, func(l edgelbclient.ListenerMetadata) bool { return l.LinkFrontend == f.Name })
			name := strings.TrimSuffix(strings.ToLower(b.DNS), ".")
			if listens && isHostname(name) {
				f.Hostnames = append(f.Hostnames, name)
			}
		}
		f.Ports, f.Hostnames = sortedSet(f.Ports), sortedSet(f.Hostnames)
		f.Private, f.Public = sortedSet(f.Private), sortedSet(f.Public)
		if len(f.Hostnames)+len(f.Private)+len(f.Public) > 0 {
			all = append(all, f)
		}
	}
	slices.SortStableFunc(all, func(a, b events.FrontendAddresses) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(all, func(a, b events.FrontendAddresses) bool { return a.Name == b.Name })
}

func isHostname(name string) bool {
	return !isAddress(name) && pattern.CheckHost(name) == nil && !pattern.IsWildcard(name)
}

func appendIPs(list, candidates []string) []string {
	for _, text := range candidates {
		if ip, err := netip.ParseAddr(text); err == nil && ip.Zone() == "" && !ip.IsUnspecified() {
			list = append(list, ip.Unmap().String())
		}
	}
	return list
}

func sortedSet[T int | string](list []T) []T {
	slices.Sort(list)
	return slices.Compact(list)
}
