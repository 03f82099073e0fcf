package checker

import (
	"maps"
	"slices"
	"strings"
)

// treatment is what an owner's entries in one pool are entitled to.
type treatment int

const (
	// gone entries should not be there.
	gone treatment = iota
	// active ones follow the owner's spec.
	active
	// kept ones stay as they are, and outrank others.
	kept
	// orphaned ones stay, but yield.
	orphaned
)

// inspection holds a cluster's objects against the pools. It asks the leader's log
// only for what the objects cannot tell.
type inspection struct {
	*Daemon
	log     *state
	objects map[Ref]*Object
	// owners are the objects that are edgesync's, oldest first.
	owners []*Object
	// targets has the pool that each valid owner belongs in.
	targets map[Ref]string
}

// Settled returns how things still differ from what they should come to once
// faults have stopped and no pool is pinned, or nil. The daemon is the leader.
func (d *Daemon) Settled() *Violation {
	defer d.lock()()
	s := &inspection{Daemon: d, log: d.fold(len(d.records)), objects: map[Ref]*Object{}, targets: map[Ref]string{}}
	for ref := range d.history {
		s.objects[ref] = d.object(ref)
		if s.objects[ref].owns() {
			s.owners = append(s.owners, s.objects[ref])
		}
	}
	slices.SortFunc(s.owners, byAge)
	names := slices.Sorted(maps.Keys(d.pools))
	for _, o := range s.owners {
		s.targets[o.Ref] = s.poolOf(o, names)
	}

	found := []*Violation{s.checkLog()}
	for _, name := range names {
		found = append(found, s.checkGuards(name))
		found = append(found, s.checkLeftovers(name), s.strays(name, d.pools[name], s.objects), s.checkRoutes(name), s.checkCertificates(name), s.checkBackedOut(name))
		found = append(found, s.checkRelaunched(name))
	}
	for _, o := range s.owners {
		found = append(found, s.checkPorts(o))
	}
	found = append(found, s.checkTwins(), s.checkBadObjects(), s.checkTaints())
	if i := slices.IndexFunc(found, func(v *Violation) bool { return v != nil }); i >= 0 {
		return found[i]
	}
	return nil
}

// poolOf returns the pool that an owner names or, for one that names none, a
// pool that has it or in which it has lost.
func (s *inspection) poolOf(o *Object, pools []string) string {
	if config, _ := o.config(); config.Name != "" {
		return config.Name
	}
	// Of several homes, one with a generated name wins.
	var home string
	for _, name := range pools {
		has := slices.ContainsFunc(s.entries(s.pools[name]), func(e entry) bool { return e.owner == o.Ref })
		if (has || s.log.finds(name, o.Ref, "PortConflict", "RouteConflict", "HostConflict", "RouteHidden")) && (home == "" || strings.Contains(name, "--")) {
			home = name
		}
	}
	return home
}

func (s *inspection) treatment(pool string, ref Ref) treatment {
	o := s.objects[ref]
	switch {
	case !o.owns() && !s.log.known[ref]:
		return orphaned
	case !o.owns() && s.log.staying[ref] == "retained":
		return kept
	case !o.owns():
		return gone
	case o.fault() != "" || o.refused() || s.log.tainted[ref] != "":
		return kept
	case s.pools[s.targets[ref]] == nil && s.log.awaitsOperator(s.targets[ref]):
		return kept
	case s.targets[ref] == pool:
		return active
	case s.cannotMove(o):
		return kept
	}
	return gone
}

// cannotMove reports whether an owner's pool does not serve it in full.
func (s *inspection) cannotMove(o *Object) bool {
	to := s.targets[o.Ref]
	return s.log.finds(to, o.Ref, "PortConflict", "RouteConflict", "HostConflict", "RouteHidden") ||
		o.Ingress != nil && len(o.Ingress.TLS) > 0 && s.certificate(o) == "" ||
		s.pools[to] != nil && strings.Contains(s.pools[to].text(), "(?i)"+RefusedByHAProxy) ||
		s.pools[to].frontendOn(UnofferedPort) != nil
}

// certificate returns the PEM that an Ingress should be served with, or "".
func (s *inspection) certificate(o *Object) string {
	if s.isTold(s.targets[o.Ref], o.Ref, "the certificate") {
		return ""
	}
	for _, tls := range o.Ingress.TLS {
		if secret := s.objects[Ref{"Secret", o.Namespace, tls.Secret}]; secret != nil {
			return secret.Certificate
		}
	}
	return ""
}

func (s *inspection) checkLog() *Violation {
	for _, name := range slices.Sorted(maps.Keys(s.open)) {
		return broken(PastUnchanged, "intent %d for pool %q is never settled", s.open[name].Seq, name)
	}
	for _, name := range slices.Sorted(maps.Keys(s.pools)) {
		if len(s.entries(s.pools[name])) > 0 && !same(s.live[name], s.pools[name]) {
			return broken(PastUnchanged, "the log of %s lacks the present version of pool %q", s.name, name)
		}
	}
	return nil
}

// managedOn returns the cluster's entries on a frontend, less those that its log
// cannot tell from an operator's.
func (s *inspection) managedOn(pool string, f *frontend) []entry {
	all := s.entriesOn(f)
	if _, ours := s.maker(f); ours {
		return all
	}
	return slices.DeleteFunc(slices.Clone(all), func(e entry) bool {
		named := s.log.asked[placement{e.owner, pool}]
		unnamed := s.log.asked[placement{e.owner, ""}]
		if asked := slices.Concat(named, unnamed); len(asked) > 0 {
			return !slices.Contains(asked, e.on)
		}
		return !slices.ContainsFunc(all, func(other entry) bool { return other.owner == e.owner && !other.isDefault() })
	})
}

func (s *inspection) checkLeftovers(name string) *Violation {
	p := s.pools[name]
	for _, f := range p.frontends {
		for _, e := range s.managedOn(name, f) {
			treatment := s.treatment(name, e.owner)
			if o := s.objects[e.owner]; treatment == gone || treatment == active && !slices.Contains(o.listeners(), e.on) {
				return broken(Routing, "pool %q still has %s, which %s does not ask for", name, e, e.owner)
			}
		}
		maker, ours := s.maker(f)
		if ours && len(f.rules)+len(f.lines) == 0 && f.fallthru == "" && s.treatment(name, maker) == gone {
			return broken(Routing, "pool %q still has the empty frontend %s", name, f.name)
		}
	}
	return nil
}

// checkPorts sees that an active owner has its ports, or has lost them fairly.
func (s *inspection) checkPorts(o *Object) *Violation {
	name := s.targets[o.Ref]
	if s.treatment(name, o.Ref) != active {
		return nil
	}
	p := s.pools[name]
	for _, l := range o.listeners() {
		f := p.frontendOn(l.port)
		if f == nil {
			if l.protocol == "HTTPS" && s.certificate(o) == "" {
				continue
			}
			return broken(Routing, "pool %q has no frontend on port %d for %s", name, l.port, o.Ref)
		}
		if l.protocol != "TCP" && f.listener == l {
			continue
		}
		holders := s.entriesOn(f)
		if _, ours := s.maker(f); !ours || len(s.strangersOn(p, f)) > 0 && !slices.ContainsFunc(holders, func(e entry) bool { return e.owner == o.Ref }) {
			continue
		}
		// A live frontend's protocol wins, and among one namespace's Services the oldest.
		fair := slices.ContainsFunc(holders, func(e entry) bool {
			treatment := s.treatment(name, e.owner)
			return treatment == kept || treatment == active && (f.listener != l || e.owner.Namespace != o.Namespace || byAge(s.objects[e.owner], o) <= 0)
		}) || f.listener != l && len(s.guests(name, f)) > 0
		if !fair {
			return broken(Routing, "port %d of pool %q is with %s, and not with %s", l.port, name, f.name, o.Ref)
		}
		if got, want := p.backend(f.fallthru).sendsTo(), o.nodePort(l.port); len(holders) == 1 && holders[0].owner == o.Ref && got != want {
			return broken(Routing, "port %d of pool %q sends to node port %d, but %s has %d", l.port, name, got, o.Ref, want)
		}
	}
	return nil
}

func (s *inspection) checkCertificates(name string) *Violation {
	p := s.pools[name]
	for _, f := range p.frontends {
		if f.protocol != "HTTPS" {
			continue
		}
		for _, o := range s.guests(name, f) {
			want := s.certificate(o)
			if want != "" && !slices.ContainsFunc(f.certificates, func(file string) bool { return strings.Contains(s.certificates[p.files[file]], want) }) {
				return broken(Routing, "pool %q does not serve the present certificate of %s", name, o.Ref)
			}
		}
	}
	return nil
}
