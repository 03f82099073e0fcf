package checker

import (
	"crypto/x509"
	"encoding/pem"
	"slices"
	"strings"
)

// servedPair is a certificate on a frontend, for an Ingress of a namespace.
type servedPair struct {
	*x509.Certificate
	namespace string
}

// pairsOn returns the cluster's certificates on a frontend, which may be nil, in order.
func (c *Cluster) pairsOn(p *pool, f *frontend) (pairs []servedPair) {
	if f == nil {
		return nil
	}
	for _, file := range f.certificates {
		leaf := parseLeaf(c.certificates[p.files[file]])
		note := "# certificate " + strings.TrimPrefix(file, "$SECRETS/") + " # edgesync " + c.prefix
		for _, line := range f.lines {
			owner, found := strings.CutPrefix(strings.Join(strings.Fields(line), " "), note)
			if found && leaf != nil {
				namespace, _, _ := strings.Cut(owner, ":")
				pairs = append(pairs, servedPair{leaf, namespace})
			}
		}
	}
	return pairs
}

func (c *Cluster) pairsIn(p *pool) (pairs []servedPair) {
	for _, f := range p.orEmpty().frontends {
		pairs = append(pairs, c.pairsOn(p, f)...)
	}
	return pairs
}

// parseLeaf returns the first certificate in a PEM text, or nil.
func parseLeaf(text string) *x509.Certificate {
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return nil
	}
	leaf, _ := x509.ParseCertificate(block.Bytes)
	return leaf
}

func (s servedPair) names(host string) bool { return slices.Contains(s.DNSNames, host) }

func (s servedPair) covers(host string) bool {
	return slices.ContainsFunc(s.DNSNames, func(name string) bool { return hostTakes(name, host) })
}

// presented returns the certificate that HAProxy 2.0 picks by name: an ECDSA key
// before RSA, then the very name before a wildcard, then the first.
func presented(pairs []servedPair, host string) (servedPair, bool) {
	for _, algorithm := range []x509.PublicKeyAlgorithm{x509.ECDSA, x509.RSA} {
		for _, fits := range []func(servedPair, string) bool{servedPair.names, servedPair.covers} {
			for _, s := range pairs {
				if s.PublicKeyAlgorithm == algorithm && fits(s, host) {
					return s, true
				}
			}
		}
	}
	return servedPair{}, false
}

// checkCertificateKept finds a certificate that a write brings for a host that
// another namespace goes on serving. A wildcard must not displace that one's own.
func (w *Write) checkCertificateKept(f *frontend, host string) *Violation {
	next := w.pairsOn(w.to, f)
	taker, found := presented(next, host)
	if !found || !w.isNewClaim(taker, host) {
		return nil
	}
	before := namespacesWith(w.entries(w.from), host)
	after := namespacesWith(w.entries(w.to), host)
	if slices.Contains(before, taker.namespace) || slices.Contains(after, taker.namespace) {
		return nil
	}
	for _, e := range w.entries(w.from) {
		holder := e.owner.Namespace
		keeps := e.namesHost() && e.rule.takesHost(host) && w.basis.known[e.owner] && slices.Contains(w.entries(w.to), e)
		if !keeps || w.shares(holder, host) || w.hasPair(holder, taker) {
			continue
		}
		isOwn := func(s servedPair) bool { return s.namespace == holder && s.covers(host) }
		displaces := e.on == f.listener && slices.ContainsFunc(next, isOwn)
		if taker.names(host) || displaces {
			return broken(NamespaceKeeps, "%s has port %d of pool %q present a certificate of namespace %q for %s, although the host is namespace %q's",
				w.name, f.port, w.pool, taker.namespace, host, holder)
		}
	}
	return nil
}

// isNewClaim reports whether the pool had neither that pair, nor one of its namespace
// for the host.
func (w *Write) isNewClaim(taker servedPair, host string) bool {
	return !slices.ContainsFunc(w.pairsIn(w.from), func(s servedPair) bool {
		return s.Equal(taker.Certificate) || (s.namespace == taker.namespace && s.covers(host))
	})
}

// hasPair reports whether a Secret of a namespace has ever had that certificate.
func (w *Write) hasPair(namespace string, s servedPair) bool {
	for ref, versions := range w.history {
		for _, v := range versions {
			if ref.Namespace == namespace && v.Object != nil && s.Equal(parseLeaf(v.Certificate)) {
				return true
			}
		}
	}
	return false
}

// holdersOf returns the namespaces that have a rule for a host, or a certificate for
// it beside a default backend or a rule with no host.
func (s *inspection) holdersOf(pool, host string) []string {
	p := s.pools[pool]
	holders := namespacesWith(s.entries(p), host)
	for _, f := range p.orEmpty().frontends {
		for _, pair := range s.pairsOn(p, f) {
			catchesAll := func(e entry) bool { return e.takesAnyHost() && e.owner.Namespace == pair.namespace }
			if pair.names(host) && slices.ContainsFunc(s.entriesOn(f), catchesAll) {
				holders = append(holders, pair.namespace)
			}
		}
	}
	return holders
}
