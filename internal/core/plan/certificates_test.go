package plan_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func (s stage) enableSecrets() {
	settings := scene.Settings
	settings.SecretStore = true
	s.Record(events.Event{Type: events.SettingsChanged, Settings: &settings})
}

func keyPair(name, digest string) scene.Object {
	return scene.Object{Object: events.Object{
		Ref: events.Ref{Kind: events.KindSecret, Namespace: "ns", Name: name}, Secret: &events.Secret{Digest: digest},
	}}
}

func withTLS(o scene.Object, secrets ...string) scene.Object {
	o.Ingress = new(*o.Ingress)
	o.Ingress.TLS = nil
	for _, name := range secrets {
		o.Ingress.TLS = append(o.Ingress.TLS, events.TLS{Secret: name})
	}
	return o
}

// wantCertificates names the Secrets on port 443, in order, and requires that
// the pool lists just their files.
func (s stage) wantCertificates(want ...string) {
	s.t.Helper()
	var got, files, listed []string
	if f := s.Frontend(443); f != nil {
		for _, entry := range f.Certificates {
			files = append(files, strings.TrimPrefix(entry, "$SECRETS/"))
			_, name, _ := strings.Cut(entry, "_ns-")
			got = append(got, strings.Split(name, "_")[0])
		}
	}
	for _, secret := range s.Pool("web").Secrets {
		listed = append(listed, secret.File)
	}
	slices.Sort(files)
	slices.Sort(listed)
	if !slices.Equal(got, want) || !slices.Equal(files, listed) {
		s.t.Errorf("port 443 has %q in the files %q, and the pool lists %q; want %q", got, files, listed, want)
	}
}

func newTLSStage(t *testing.T) stage {
	s := newStage(t)
	s.enableSecrets()
	s.Apply(keyPair("x", "1"), keyPair("y", "2"), keyPair("z", "3"))
	return s
}

func TestLeavingIngressTakesBothItsSecretAndItsCertificate(t *testing.T) {
	s := newTLSStage(t)
	maker := withTLS(scene.Ingress("maker", "m.test / a"), "x")
	s.sync(maker, withTLS(scene.Ingress("guest", "g.test / b"), "y"))
	s.wantCertificates("x", "y")
	s.remove(maker)
	s.wantCertificates("y")
}

func TestThereIsNoHTTPSFrontendWithoutACertificate(t *testing.T) {
	s := newTLSStage(t)
	shop := scene.Ingress("shop", "h.test / a").Config("name: web", "frontends: {https: {port: 443}}")
	for _, secrets := range [][]string{nil, {"x"}, nil} {
		s.sync(withTLS(shop, secrets...))
		s.wantRoutes(80, "h.test/", "shop:a")
		if exists := s.Frontend(443) != nil; exists != (secrets != nil) {
			t.Errorf("with the Secrets %q, there is an HTTPS frontend: %t", secrets, exists)
		}
	}
}

func TestUnnamedAndRepeatedSecretsDoNoHarm(t *testing.T) {
	s := newTLSStage(t)
	unnamed := withTLS(scene.Ingress("unnamed", "u.test / a"), "")
	s.sync(unnamed)
	s.wantRoutes(80, "u.test/", "unnamed:a")
	s.wantProblems(unnamed, "SecretReflectionError")

	s.sync(withTLS(scene.Ingress("twice", "t.test / b"), "x", "x"))
	s.wantCertificates("x")
	s.wantRoutes(443, "u.test/", "unnamed:a")
	s.wantProblems(unnamed)
}

func TestRecreatedIngressKeepsItsCertificateWithoutAWrite(t *testing.T) {
	s := newTLSStage(t)
	shop := withTLS(scene.Ingress("shop", "h.test / a"), "x")
	s.sync(shop)
	s.Delete(shop)
	s.wantNoWrite(s.sync(shop))
}

func TestRenewalKeepsItsPlaceAndReachesAPausedSharer(t *testing.T) {
	s := newTLSStage(t)
	paused := withTLS(scene.Ingress("paused", "p.test / a"), "x")
	s.sync(paused, withTLS(scene.Ingress("shop", "h.test / a"), "x", "y"))
	s.sync(paused.Paused(), keyPair("x", "renewed"))
	s.wantCertificates("x", "y")
	if first := s.Frontend(443).Certificates[0]; !strings.HasSuffix(first, "_renewed") {
		t.Errorf("the first certificate is %s", first)
	}
}

func TestReplacedCertificateStaysLastWhileASecretIsMissing(t *testing.T) {
	s := newTLSStage(t)
	shop := scene.Ingress("shop", "h.test / a")
	s.sync(withTLS(shop, "x"), withTLS(scene.Ingress("blog", "b.test / b"), "z"))
	s.wantNoWrite(s.sync(withTLS(shop, "late")))
	s.sync(withTLS(shop, "y", "late"))
	s.wantCertificates("z", "y", "x")
	s.sync(keyPair("late", "4"))
	s.wantCertificates("z", "y", "late")
}

func TestOperatorsCertificateStaysFirstAndOutlivesOurs(t *testing.T) {
	s := newTLSStage(t)
	s.Put(handMade)
	s.Edit(func(p *edgelbclient.Pool) {
		f := &p.HAProxy.Frontends[0]
		f.BindPort, f.Protocol, f.Certificates = new(443), edgelbclient.HTTPS, []string{"$SECRETS/own"}
		p.Secrets = []edgelbclient.PoolSecret{{Secret: "ops/own", File: "own"}}
	})
	before, shop := s.Text("web"), withTLS(scene.Ingress("shop", "h.test / a"), "x")
	s.sync(shop)
	s.wantCertificates("", "x")
	s.remove(shop)
	if s.Text("web") != before {
		t.Errorf("the pool is %s, want %s", s.Text("web"), before)
	}
}

// Such a certificate cannot be uploaded again, so to drop it is to lose it.
func TestCertificateOfAnUnusableSecretStaysWhileAnyoneNamesIt(t *testing.T) {
	shop := withTLS(scene.Ingress("shop", "h.test / a"), "x")
	shop.UID = "00000000-0000-0000-0000-000000000001"
	file := shop.UID + "__x"
	weak := keyPair("x", "")
	weak.Secret.Invalid = "its key is too short"
	for name, c := range map[string]struct {
		change func(stage)
		port   int
	}{
		"a takeover":       {func(stage) {}, 443},
		"another port":     {func(s stage) { s.sync(shop.Config("name: web", "frontends: {https: {port: 8443}}")) }, 8443},
		"a renamed object": {func(s stage) { s.sync(withTLS(scene.Ingress("store", "h.test / a"), "x")); s.remove(shop) }, 443},
	} {
		t.Run(name, func(t *testing.T) {
			s := newTLSStage(t)
			s.sync(shop)
			s.Edit(func(p *edgelbclient.Pool) {
				p.Secrets = []edgelbclient.PoolSecret{{Secret: file, File: file}}
				p.HAProxy.Frontends[1].Certificates, p.HAProxy.Frontends[1].MiscStrs = []string{"$SECRETS/" + file}, nil
			})
			relaunches := s.EdgeLB.Relaunches("web")
			s.LoseStore()
			s.enableSecrets()
			s.Apply(services...)
			s.sync(weak, shop)
			if s.EdgeLB.Relaunches("web") != relaunches {
				t.Errorf("the takeover relaunched the pool: %s", s.Text("web"))
			}
			c.change(s)
			if f := s.Frontend(c.port); f == nil || !slices.Equal(f.Certificates, []string{"$SECRETS/" + file}) || len(s.Pool("web").Secrets) != 1 {
				t.Errorf("port %d does not serve dklb's certificate: %s", c.port, s.Text("web"))
			}
		})
	}
}

func TestUnusableSecretDoesNotBorrowFromAnotherNamespace(t *testing.T) {
	s := newTLSStage(t)
	shop := withTLS(scene.Ingress("shop", "h.test / a"), "x")
	s.sync(shop)
	const file = "00000000-0000-0000-0000-000000000001__x"
	s.Edit(func(p *edgelbclient.Pool) {
		p.Secrets = []edgelbclient.PoolSecret{{Secret: file, File: file}}
		f := &p.HAProxy.Frontends[1]
		f.MiscStrs[0] = strings.Replace(f.MiscStrs[0], strings.TrimPrefix(f.Certificates[0], "$SECRETS/"), file, 1)
		f.Certificates = []string{"$SECRETS/" + file}
	})
	s.sync(withTLS(scene.Ingress("other/shop", "h.test / a"), "x").Config("name: web", "frontends: {https: {port: 8443}}"))
	if s.Frontend(8443) != nil {
		t.Errorf("another tenant serves the certificate: %s", s.Text("web"))
	}
}

// The log lacks Secrets while the API server throttles them.
func TestNothingIsRemovedForASecretThatTheLogLacks(t *testing.T) {
	s := newStage(t)
	shop := scene.Ingress("shop", "h.test / a")
	s.enableSecrets()
	s.sync(keyPair("x", strings.Repeat("1", 64)), withTLS(shop, "x"))
	s.LoseStore()
	s.enableSecrets()
	s.Apply(services...)
	s.wantNoWrite(s.sync(withTLS(shop, "x")))
	s.wantNoWrite(s.sync(withTLS(shop, "unseen")))
	s.wantCertificates("x")
}
