package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

// fillWithCertificates adds n Ingresses with a Secret each, and returns both.
func (s stage) fillWithCertificates(n int) (ingresses []scene.Object, secrets []string) {
	for i := range n {
		name := fmt.Sprint("s", i)
		ingresses = append(ingresses, withTLS(scene.Ingress(name, name+".test / a"), name))
		secrets = append(secrets, name)
		s.Apply(keyPair(name, "1"))
	}
	s.sync(ingresses...)
	return ingresses, secrets
}

func TestGuarantee6ThirtyFirstCertificateIsLeftOut(t *testing.T) {
	s := newTLSStage(t)
	oldest := scene.Ingress("oldest", "oldest.test / b")
	s.sync(oldest)
	ingresses, served := s.fillWithCertificates(30)

	s.Apply(withTLS(oldest, "x"))
	if next := plan.Make(s.State.Desired("web"), s.Pool("web"), nil); next.Relaunch || len(next.Uploads) > 0 {
		t.Errorf("a certificate that is left out has the uploads %v, and relaunches: %t", next.Uploads, next.Relaunch)
	}
	s.Sync()
	s.wantCertificates(served...)
	s.wantProblems(oldest, "SecretReflectionError")
	s.wantRoutes(80, "oldest.test/", "oldest:b")

	// Neither a renewal nor a change of Secret costs an Ingress its place.
	s.sync(keyPair("s3", "2"), withTLS(ingresses[29], "y"))
	served[29] = "y"
	s.wantCertificates(served...)
	s.wantProblems(ingresses[3])

	s.remove(ingresses[0])
	s.wantCertificates(append(served[1:], "x")...)
	s.wantProblems(oldest)
}

func TestHandMadeCertificatesAndBindOptionsTakeRoomToo(t *testing.T) {
	s := newTLSStage(t)
	s.Put(`{"name":"web","autoCertificate":true,"haproxy":{"frontends":[
		{"bindPort":443,"protocol":"HTTPS","certificates":["$AUTOCERT"],"bindModifier":"alpn http/1.1 no-sslv3 no-tlsv10"}]}}`)
	ingresses, _ := s.fillWithCertificates(30)
	got := s.Frontend(443).Certificates
	if len(got) != 28 || !slices.Contains(got, "$AUTOCERT") || len(s.Pool("web").Secrets) != 27 {
		t.Errorf("the frontend has %d certificates, want 28: %s", len(got), strings.Join(got, " "))
	}
	s.wantProblems(ingresses[26])
	s.wantProblems(ingresses[27], "SecretReflectionError")
}
