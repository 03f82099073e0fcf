package plan_test

import (
	"strings"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func pairFor(namespace, digest string, names ...string) scene.Object {
	o := keyPair("tls", digest)
	o.Namespace, o.Secret.DNSNames = namespace, names
	return o
}

func (s stage) wantPairs(digests string) {
	s.t.Helper()
	var got []string
	for _, file := range s.Frontend(443).Certificates {
		got = append(got, file[strings.LastIndex(file, "_")+1:])
	}
	if strings.Join(got, " ") != digests {
		s.t.Errorf("port 443 has the pairs %q, want %q", got, digests)
	}
}

func TestCertificateMayNotNewlyBearAnotherNamespacesHost(t *testing.T) {
	for _, name := range []string{"h.test", "H.test.", "*.test"} {
		t.Run(name, func(t *testing.T) {
			s := newRivalStage(t)
			mine, other := withTLS(scene.Ingress("mine", "h.test / a"), "tls"), withTLS(rival("own.example / a"), "tls")
			s.sync(pairFor("other", "old", "own.example"), other, pairFor("ns", "mine", "h.test"), mine)
			s.wantNoWrite(s.sync(pairFor("other", "new", "own.example", name)))
			s.wantProblems(other, "HostConflict")
			s.wantProblems(mine, "ClaimRefused")
			s.wantStable()

			s.sync(mine.Annotate(annotation.ShareHostsKey, "other"))
			s.wantPairs("new mine")
			s.sync(mine)
			s.sync(pairFor("other", "renewed", "own.example", name))
			s.wantPairs("renewed mine")
			s.wantStable()
		})
	}
}

func TestCopiesOfOneWildcardCertificateAreRenewedOneByOne(t *testing.T) {
	s := newRivalStage(t)
	mine, other := withTLS(scene.Ingress("mine", "h.test / a"), "tls"), withTLS(rival("o.test / a"), "tls")
	s.sync(pairFor("other", "1", "*.test"), other)
	s.sync(pairFor("ns", "1", "*.test"), mine)
	s.sync(pairFor("ns", "2", "*.test"))
	s.wantPairs("1 2")
	s.sync(pairFor("other", "3", "*.test"))
	s.wantPairs("3 2")
	s.wantProblems(mine)
	s.wantProblems(other)
}

func TestGuarantee11ACertificateHoldsTheHostsOfACatchAll(t *testing.T) {
	for name, catchAll := range map[string]scene.Object{"default": scene.Ingress("mine").Default("a"), "no host": scene.Ingress("mine", "- / a")} {
		t.Run(name, func(t *testing.T) {
			s := newTLSStage(t)
			mine, pair := withTLS(catchAll, "tls"), pairFor("ns", "1", "h.test", "*.w.test")
			claim := withTLS(rival("h.test /pay a", "x.w.test / a"), "")
			s.sync(pair, mine)
			s.sync(scene.NodePort("other/a", 30011), claim)
			s.wantRoutes(443, "h.test/pay", "mine:a", "x.w.test/", toRival)
			s.wantProblems(claim, "HostConflict")
			s.wantStable()

			s.sync(pairFor("other", "2", "h.test"), withTLS(rival("x.w.test / a"), "tls"))
			s.wantPairs("1")
			s.sync(claim, pairFor("ns", "3", "h.test", "*.w.test"))
			s.remove(pair)
			s.wantRoutes(443, "h.test/pay", "mine:a")

			s.sync(pair, mine.Annotate(annotation.ShareHostsKey, "other"))
			s.wantRoutes(443, "h.test/pay", toRival)
			s.wantNoWrite(s.sync(mine))
			s.wantStable()
		})
	}
}

func withRSA(pair scene.Object) scene.Object {
	pair.Secret.KeyType = events.RSA
	return pair
}

func withECDSA(pair scene.Object) scene.Object {
	pair.Secret.KeyType = events.ECDSA
	return pair
}

func TestAWildcardCertificateIsServedWhereItTakesNothing(t *testing.T) {
	type keyed func(scene.Object) scene.Object
	for name, tt := range map[string]struct {
		theirs, mine keyed
		myName, want string
	}{
		"RSA beside RSA":        {withRSA, withRSA, "h.test", "mine wild"},
		"RSA beside ECDSA":      {withRSA, withECDSA, "h.test", "mine wild"},
		"ECDSA beside ECDSA":    {withECDSA, withECDSA, "h.test", "mine wild"},
		"ECDSA beside RSA":      {withECDSA, withRSA, "h.test", "mine"},
		"beside a wildcard":     {withRSA, withRSA, "*.test", "mine"},
		"beside a host in HTTP": {withECDSA, withRSA, "", "mine wild"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newRivalStage(t)
			mine := withTLS(scene.Ingress("secure", "h.example / a"), "tls")
			if tt.myName != "" {
				mine = withTLS(scene.Ingress("secure", "h.test / a"), "tls")
			}
			s.sync(tt.mine(pairFor("ns", "mine", tt.myName)), mine, scene.Ingress("plain", "h.test /plain a"))
			s.sync(tt.theirs(pairFor("other", "wild", "*.test")), withTLS(rival("o.test / a"), "tls"))
			s.wantPairs(tt.want)
			s.wantStable()
		})
	}
}

func TestAWildcardCertificateIsNotRenewedWithAKeyThatOutranksANeighbours(t *testing.T) {
	s := newRivalStage(t)
	s.sync(withRSA(pairFor("ns", "mine", "h.test")), withTLS(scene.Ingress("mine", "h.test / a"), "tls"))
	s.sync(withRSA(pairFor("other", "1", "*.test")), withTLS(rival("o.test / a"), "tls"))
	s.sync(withRSA(pairFor("other", "2", "*.test")))
	s.wantPairs("mine 2")
	s.wantNoWrite(s.sync(withECDSA(pairFor("other", "3", "*.test"))))
}

func TestACertificateThatAnOlderWildcardHidesIsReported(t *testing.T) {
	s := newRivalStage(t)
	mine := withTLS(scene.Ingress("mine", "h.test / a"), "tls")
	s.sync(withECDSA(pairFor("other", "1", "*.test")), withTLS(rival("o.test / a"), "tls"))
	s.sync(withRSA(pairFor("ns", "mine", "h.test")), mine)
	s.wantProblems(mine, "SecretReflectionError")
	s.sync(withECDSA(pairFor("other", "2", "*.test")), withECDSA(pairFor("ns", "new", "h.test")))
	s.wantPairs("2 new")
	s.wantProblems(mine)
}

func TestARefusedHostDoesNotComeWithACopyOfItsCertificate(t *testing.T) {
	s := newTLSStage(t)
	s.sync(pairFor("ns", "1", "h.test"), withTLS(scene.Ingress("mine", "- / a"), "tls"))
	claim := withTLS(rival("h.test /pay a", "own.example / a").Default("a"), "tls")
	s.sync(scene.NodePort("other/a", 30011), pairFor("other", "1", "h.test"), claim)
	s.wantRoutes(443, "h.test/pay", "mine:a")
	s.wantProblems(claim, "HostConflict")
	s.wantStable()
}
