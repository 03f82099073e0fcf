package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func (s stage) setDefaultCertificate(secret events.Ref) {
	settings := s.State.Settings()
	settings.DefaultCertificate = secret
	s.Record(events.Event{Type: events.SettingsChanged, Settings: &settings})
	s.sync()
}

// wantFirst checks the end of the first file on port 443, and the number of files.
func (s stage) wantFirst(suffix string, count int) {
	s.t.Helper()
	files := s.Frontend(443).Certificates
	if !strings.HasSuffix(files[0], suffix) || len(files) != count || len(s.Pool("web").Secrets) != count {
		s.t.Errorf("port 443 has %q, and the pool %v; want %d, of which the first ends in %q", files, s.Pool("web").Secrets, count, suffix)
	}
}

func (s stage) wantFinding(text string) {
	s.t.Helper()
	findings := s.State.Findings("web")
	if !slices.ContainsFunc(findings, func(p events.Problem) bool { return strings.Contains(p.Message, text) }) {
		s.t.Errorf("no finding has %q: %v", text, findings)
	}
}

func TestDefaultCertificateComesFirstAndIsUndone(t *testing.T) {
	s := newTLSStage(t)
	site := withTLS(scene.Ingress("site", "a.test / a"), "x")
	s.sync(site)
	s.sync(site.Paused())
	before := s.Pool("web")

	s.setDefaultCertificate(keyPair("y", "2").Ref)
	s.wantFirst("_default_2", 2)
	s.sync(keyPair("y", "4"))
	s.wantFirst("_default_4", 2)
	s.remove(keyPair("y", "4"))
	s.wantFirst("_default_4", 2)
	s.wantFinding("does not exist")

	s.setDefaultCertificate(events.Ref{})
	if !s.Pool("web").Equal(before) {
		t.Errorf("the pool is not as it was: %s", s.Text("web"))
	}
}

func TestDefaultCertificateServesAnIngressWithNoSecretAndKeepsNoPortOpen(t *testing.T) {
	s := newTLSStage(t)
	s.setDefaultCertificate(keyPair("y", "2").Ref)
	site := scene.Ingress("site", "a.test / a")
	s.sync(withTLS(site, ""))
	s.wantFirst("_default_2", 1)
	s.sync(withTLS(site))
	s.wantCertificates()
}

func TestDefaultCertificateNeitherTakesNorLosesAPlace(t *testing.T) {
	s := newTLSStage(t)
	var secrets []string
	for i := range 30 {
		secrets = append(secrets, fmt.Sprint("s", i))
		s.Apply(keyPair(secrets[i], fmt.Sprint(100+i)))
	}
	site := scene.Ingress("site", "a.test / a")
	s.sync(withTLS(site, secrets...))
	s.setDefaultCertificate(keyPair("y", "2").Ref)
	s.wantFirst("_100", 30)
	s.wantFinding("all the certificates")
	s.sync(withTLS(site, secrets[:29]...))
	s.wantFirst("_default_2", 30)
	s.sync(withTLS(site, secrets...))
	s.wantFirst("_default_2", 30)
}

func TestACertificateThatTheDefaultHidesIsReported(t *testing.T) {
	s := newTLSStage(t)
	own := pairFor("ns", "5", "a.test")
	site := withTLS(scene.Ingress("site", "a.test / a"), own.Name)
	s.sync(withRSA(own), site)
	s.Apply(withRSA(pairFor("ops", "6", "*.test")))
	s.setDefaultCertificate(pairFor("ops", "6").Ref)
	s.wantProblems(site)
	s.sync(withECDSA(pairFor("ops", "7", "*.test")))
	s.wantProblems(site, "CertificateHidden")
	s.sync(withRSA(pairFor("ops", "8", "a.test")))
	s.wantProblems(site, "CertificateHidden")
	s.sync(withECDSA(pairFor("ns", "9", "a.test")))
	s.wantProblems(site)
}
