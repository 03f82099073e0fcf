package plan_test

import (
	"testing"

	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestCertificateWithAnotherNamespacesHostCanBeRenewed(t *testing.T) {
	const challenge = "/.well-known/acme-challenge/token"
	s := newRivalStage(t)
	other := withTLS(rival("own.example / a"), "tls")
	s.sync(pairFor("other", "1", "own.example", "h.test"), other)
	s.sync(scene.Ingress("mine", "h.test /api a", "unnamed.test / a"))
	s.sync(other.Default("a"))
	solver := scene.Ingress("other/solver", "h.test ~"+challenge+" a")
	s.sync(solver)
	s.wantRoutes(80, "h.test"+challenge, "c:other:solver:a", "h.test/api", "mine:a")
	s.wantProblems(solver)
	s.wantFenced("h.test/")
	s.wantStable()

	for _, route := range []string{"h.test /api/pay a", "unnamed.test ~" + challenge + " a"} {
		claim := scene.Ingress("other/claim", route)
		s.sync(claim)
		s.wantProblems(claim, "HostConflict")
		s.wantRoutes(80, "h.test/api/pay", "mine:a", "unnamed.test"+challenge, "mine:a")
	}
}
