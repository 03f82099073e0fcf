package checker

import (
	"fmt"
	"slices"
	"strings"
)

const (
	// ShareKey lets every namespace use an Ingress's hosts, whatever its value.
	ShareKey = "edgesync.dcos.io/share-hosts"
	// ForbiddenPort is one that the tenant policy grants to no Ingress. None may ask
	// for it in a cluster without a policy.
	ForbiddenPort = 7777
)

// PolicyShares says that the tenant policy gives a host to every namespace.
func (c *Cluster) PolicyShares(host string) {
	defer c.lock()()
	c.sharedHost = host
}

func (e entry) namesHost() bool { return e.rule.hostReg != "" && !e.isFallback() }

func (e entry) takesAnyHost() bool { return e.rule.hostReg == "" && !e.isFallback() }

func (e entry) takes(host, path string) bool { return e.rule.takesHost(host) && e.rule.takesPath(path) }

// namespacesWith returns the namespaces that have a rule for a host.
func namespacesWith(entries []entry, host string) (namespaces []string) {
	for _, e := range entries {
		if e.namesHost() && e.rule.takesHost(host) {
			namespaces = append(namespaces, e.owner.Namespace)
		}
	}
	return namespaces
}

// checkTenants finds a request, a certificate or a port that the write takes from a namespace.
func (w *Write) checkTenants() *Violation {
	restores := w.basis.pinned[w.pool] != "" || slices.ContainsFunc(w.intent.Causes, func(c cause) bool { return w.backsOut(c.Owner) })
	if restores {
		return nil
	}
	var objects []*Object
	for _, o := range w.basis.objects {
		if o.owns() {
			objects = append(objects, o)
		}
	}
	r := requestsFor(objects)
	for _, f := range w.to.orEmpty().frontends {
		if v := w.checkPortKept(f); v != nil {
			return v
		}
		entries := w.entriesOn(f)
		for _, host := range r.hosts {
			if v := w.checkCertificateKept(f, host); v != nil {
				return v
			}
			for _, path := range r.paths {
				at := slices.IndexFunc(entries, func(e entry) bool { return e.takes(host, path) })
				if at < 0 || f.protocol == "TCP" {
					continue
				}
				if entries[at].takesAnyHost() && w.wentToStranger(f.port, host, path) {
					continue
				}
				if victim := w.victim(f, entries[at], host); victim != "" && !w.shares(victim, host) {
					return broken(NamespaceKeeps, "%s has port %d of pool %q send %s%s to %s, although the host is namespace %q's",
						w.name, f.port, w.pool, host, path, entries[at].backend, victim)
				}
			}
		}
	}
	return nil
}

func (w *Write) checkPortKept(f *frontend) *Violation {
	old := w.from.frontendOn(f.port)
	if old == nil || old.protocol != "TCP" {
		return nil
	}
	was, wasOurs := w.target(old.fallthru)
	is, isOurs := w.target(f.fallthru)
	if wasOurs && isOurs && was.owner.Namespace != is.owner.Namespace && w.stillAsks(was.owner, old.listener) {
		return broken(NamespaceKeeps, "%s gives port %d of pool %q to %s, although %s has it", w.name, f.port, w.pool, is.owner, was.owner)
	}
	return nil
}

func (w *Write) stillAsks(owner Ref, l listener) bool {
	o := w.basis.objects[owner]
	if !o.owns() || o.fault() != "" {
		return false
	}
	config, _ := o.config()
	return config.Name == w.pool && slices.Contains(o.listeners(), l)
}

// victim returns the namespace that an entry newly takes requests for a host from,
// or "".
func (w *Write) victim(f *frontend, taker entry, host string) string {
	switch {
	case taker.isFallback():
		return ""
	case taker.takesAnyHost():
		return w.victimOfCatchAll(f, taker, host)
	}
	before := w.entries(w.from)
	if slices.Contains(namespacesWith(before, host), taker.owner.Namespace) {
		return ""
	}
	for _, e := range before {
		if !e.namesHost() || !e.rule.takesHost(host) || !w.basis.known[e.owner] {
			continue
		}
		asksForHost := w.stillAsks(e.owner, e.on) && slices.ContainsFunc(w.basis.objects[e.owner].Ingress.Rules, func(r HostRule) bool {
			return r.Host == host && !e.rule.takesHost("any"+host)
		})
		// A lost pool comes back with the entries of objects that have gone since.
		hasGone := !w.basis.objects[e.owner].owns() && w.basis.staying[e.owner] == ""
		if asksForHost || (slices.Contains(w.entries(w.to), e) && !hasGone) {
			return e.owner.Namespace
		}
	}
	return ""
}

// victimOfCatchAll is victim for a default backend or a rule with no host.
func (w *Write) victimOfCatchAll(f *frontend, taker entry, host string) string {
	after := w.entriesOn(f)
	holders := namespacesWith(after, host)
	if len(holders) == 0 || slices.Contains(namespacesWith(w.entries(w.to), host), taker.owner.Namespace) {
		return ""
	}
	// A namespace's own rules with no host stand among the others.
	ownHostless := func(e entry) bool {
		return e.takesAnyHost() && !e.isDefault() && slices.Contains(holders, e.owner.Namespace)
	}
	if !taker.isDefault() && slices.ContainsFunc(after, ownHostless) {
		return ""
	}
	if w.standsAheadOfStranger(f, taker, host) {
		return ""
	}
	if old := w.from.frontendOn(f.port); old != nil && len(namespacesWith(w.entriesOn(old), host)) > 0 {
		for _, e := range w.entriesOn(old) {
			if e.takesAnyHost() && e.owner.Namespace == taker.owner.Namespace {
				return "" // the misses got this far already
			}
			// A host that loses its own rules fares like the rest of its wildcard.
			isStillNamed := slices.ContainsFunc(after, func(next entry) bool { return next.rule.hostReg == e.rule.hostReg })
			if e.rule.hostReg != "" && isStillNamed && e.takes(host, "/nothing") {
				break
			}
		}
	}
	return holders[0]
}

// wentToStranger reports whether someone else's rule took a request before the write.
func (w *Write) wentToStranger(port int, host, path string) bool {
	old := w.from.frontendOn(port)
	if old == nil {
		return false
	}
	at := slices.IndexFunc(old.rules, func(r rule) bool { return r.takesHost(host) && r.takesPath(path) })
	return at >= 0 && !w.manages(old.rules[at])
}

// standsAheadOfStranger reports whether a rule was live already, ahead of someone
// else's for a host. New rules go behind that one, so they cannot pass it.
func (w *Write) standsAheadOfStranger(f *frontend, e entry, host string) bool {
	at := slices.Index(f.rules, e.rule)
	if at < 0 || !slices.Contains(w.entries(w.from), e) {
		return false
	}
	return slices.ContainsFunc(f.rules[at:], func(r rule) bool { return !w.manages(r) && r.takesHost(host) })
}

// shares reports whether a namespace, or the policy, lets others use a host.
func (w *Write) shares(namespace, host string) bool {
	for _, o := range w.basis.objects {
		if !o.owns() || o.Namespace != namespace || o.Annotations[ShareKey] == "" {
			continue
		}
		if slices.ContainsFunc(o.Ingress.Rules, func(r HostRule) bool { return r.Host != "" && hostTakes(r.Host, host) }) {
			return true
		}
	}
	return host == w.sharedHost
}

// isTold reports whether the log has a HostConflict of an owner's that starts so.
func (s *inspection) isTold(pool string, owner Ref, start string) bool {
	for f := range s.log.findings[pool] {
		if f.Owner == owner && f.Reason == "HostConflict" && strings.HasPrefix(f.Message, start) {
			return true
		}
	}
	return false
}

// sampleHost turns a rule's hostReg into a host that it takes.
var sampleHost = strings.NewReplacer("^(?i)", "", "[.]?(:[0-9]+)?$", "", "[^.]+", "any", "[.]", ".")

// granted returns the guests less their rules that are refused, where they are
// told so and another namespace does have that host.
func (s *inspection) granted(pool string, f *frontend, guests []*Object, r requests) (all []*Object) {
	// A kept rule holds its host, although no spec may name that any more.
	hosts := slices.Clone(r.hosts)
	for _, e := range s.entries(s.pools[pool]) {
		if e.namesHost() {
			hosts = append(hosts, sampleHost.Replace(e.rule.hostReg))
		}
	}
	for _, pair := range s.pairsIn(s.pools[pool]) {
		hosts = append(hosts, pair.DNSNames...)
	}
	for _, o := range guests {
		refused := func(rule HostRule) bool {
			if rule.Host == "" {
				return s.isTold(pool, o.Ref, fmt.Sprintf("a rule with no host on port %d ", f.port)) &&
					slices.ContainsFunc(s.entriesOn(f), func(e entry) bool { return e.takesAnyHost() && e.owner.Namespace != o.Namespace })
			}
			isOthers := func(host string) bool {
				holders := s.holdersOf(pool, host)
				return hostTakes(rule.Host, host) && slices.ContainsFunc(holders, func(namespace string) bool { return namespace != o.Namespace })
			}
			return rule.Host != s.sharedHost && s.isTold(pool, o.Ref, fmt.Sprintf("host %q", rule.Host)) && slices.ContainsFunc(hosts, isOthers)
		}
		left, spec := *o, *o.Ingress
		left.Ingress = &spec
		spec.Rules = slices.DeleteFunc(slices.Clone(spec.Rules), refused)
		hasHostless := slices.ContainsFunc(o.Ingress.Rules, func(rule HostRule) bool { return rule.Host == "" })
		if len(spec.Rules) == 0 && len(o.Ingress.Rules) > 0 && !hasHostless {
			spec.Default = nil
		}
		all = append(all, &left)
	}
	return all
}

// mayBeFenced reports whether a frontend has to keep a host's misses from some
// other namespace.
func (s *inspection) mayBeFenced(pool string, entries []entry, host string) bool {
	holders := s.holdersOf(pool, host)
	return slices.ContainsFunc(entries, func(e entry) bool {
		return e.takesAnyHost() && slices.ContainsFunc(holders, func(namespace string) bool { return namespace != e.owner.Namespace })
	})
}

// defaultGuest returns the guest whose default backend is the frontend's, or nil.
// The namespace that has it keeps it.
func (s *inspection) defaultGuest(f *frontend, guests []*Object) (chosen *Object) {
	live, _ := s.target(f.fallthru)
	for _, o := range guests {
		switch {
		case !o.takesOtherHosts():
		case o.Namespace == live.owner.Namespace && !live.isFallback():
			return o
		case chosen == nil:
			chosen = o
		}
	}
	return chosen
}
