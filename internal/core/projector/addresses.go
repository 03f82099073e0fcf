package projector

import (
	"maps"
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// chooseAddresses returns what clients are told of some frontends of one pool:
// host names, then private and then public addresses, each sorted as text.
func chooseAddresses(choice events.AddressChoice, frontends ...events.FrontendAddresses) []model.Address {
	var hostnames, private, public []string
	cloud := false
	for _, f := range frontends {
		hostnames = append(hostnames, f.Hostnames...)
		private = append(private, f.Private...)
		public = append(public, f.Public...)
		cloud = cloud || f.Cloud
		if choice == events.AutoAddresses && f.PoolRole != "" {
			choice = choiceForRole(f.PoolRole)
		}
	}
	// If the log lacks the pool's role, the choice stays auto and takes both kinds.
	oneKind := choice == events.PublicAddresses || choice == events.PrivateAddresses
	switch {
	case oneKind && (cloud || len(hostnames) > 0):
		// external-dns drops a host name that has IP addresses beside it.
		private, public = nil, nil
	case choice == events.PublicAddresses && len(public) > 0:
		private = nil
	case choice == events.PrivateAddresses && len(private) > 0:
		public = nil
	}

	var addresses []model.Address
	add := func(a model.Address) {
		if !slices.Contains(addresses, a) {
			addresses = append(addresses, a)
		}
	}
	slices.Sort(hostnames)
	for _, hostname := range hostnames {
		add(model.Address{Hostname: hostname})
	}
	slices.Sort(private)
	slices.Sort(public)
	for _, ip := range slices.Concat(private, public) {
		add(model.Address{IP: ip})
	}
	return addresses
}

func choiceForRole(role string) events.AddressChoice {
	if role == model.PublicRole {
		return events.PublicAddresses
	}
	return events.PrivateAddresses
}

// addressesOf returns where the pool, which may be nil, serves an owner.
func (p *pool) addressesOf(ref events.Ref, choice events.AddressChoice) []model.Address {
	if p == nil {
		return nil
	}
	var frontends []events.FrontendAddresses
	for _, name := range p.entries[ref].Frontends {
		frontends = append(frontends, p.addresses[name])
	}
	return chooseAddresses(choice, frontends...)
}

// Addresses returns where a pool's frontends were last said to be, by name.
func (s *State) Addresses(name string) []events.FrontendAddresses {
	var frontends []events.FrontendAddresses
	if p := s.pools[name]; p != nil {
		for _, frontend := range slices.Sorted(maps.Keys(p.addresses)) {
			frontends = append(frontends, p.addresses[frontend])
		}
	}
	return frontends
}

// StatusAddresses returns those of a pool's addresses that go into statuses,
// sorted as text.
func (s *State) StatusAddresses(name string) []string {
	var all []string
	for _, f := range s.Addresses(name) {
		for _, a := range chooseAddresses(s.settings.StatusAddresses, f) {
			all = append(all, a.String())
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// listensOn reports whether a pool serves an owner on that port.
func (s *State) listensOn(ref events.Ref, port int) bool {
	for _, name := range s.poolsOf[ref] {
		p := s.pools[name]
		for _, frontend := range p.entries[ref].Frontends {
			if slices.Contains(p.addresses[frontend].Ports, port) {
				return true
			}
		}
	}
	return false
}

// listensAt reports whether the pool has that port open on one of the addresses.
func (p *pool) listensAt(addresses []model.Address, port int) bool {
	listed := func(ip string) bool { return slices.Contains(addresses, model.Address{IP: ip}) }
	for _, f := range p.addresses {
		if !slices.Contains(f.Ports, port) {
			continue
		}
		if slices.ContainsFunc(f.Private, listed) || slices.ContainsFunc(f.Public, listed) {
			return true
		}
	}
	return false
}
