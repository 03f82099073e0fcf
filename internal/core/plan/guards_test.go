package plan_test

import (
	"strings"
	"testing"

	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/feature"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

const (
	nginxKey     = "nginx.ingress.kubernetes.io/"
	loginKey     = nginxKey + "auth-url"
	internalKey  = "service.beta.kubernetes.io/aws-load-balancer-internal"
	backendGuard = "haproxy.org/auth-type"
)

// wantSaid requires that an object's problems have a text so many times.
func (s stage) wantSaid(o scene.Object, times int, part string) {
	s.t.Helper()
	status, _ := s.State.Status(o.Ref)
	var text string
	for _, p := range status.Problems {
		if !model.IsNotice(p) {
			text += p.Message + "\n"
		}
	}
	if strings.Count(text, part) != times {
		s.t.Errorf("%s is not told %q %d times:\n%s", o.Ref, part, times, text)
	}
}

func TestGuarantee12AGuardIsNeverDropped(t *testing.T) {
	site, db := scene.Ingress("site", "h.test / a"), scene.Balancer("db", 5432, 30010)
	split := site.Annotate(annotation.SplitKey, "a: {a: 1, b: 1}")
	for name, tt := range map[string]struct {
		owner, guarded scene.Object
		key, value     string
	}{
		"a login on an Ingress":        {site, site, loginKey, "https://sso.test"},
		"an internal load balancer":    {db, db, internalKey, "true"},
		"a login on a backend":         {site, services[0], backendGuard, "basic-auth"},
		"a login on a canary":          {split, services[1], backendGuard, "basic-auth"},
		"an allow-list on one backend": {site, services[0], "haproxy.org/allow-list", "10.0.0.0/8"},
	} {
		guarded := tt.guarded.Annotate(tt.key, tt.value)
		t.Run(name+" keeps a new object out", func(t *testing.T) {
			s := newStage(t)
			s.wantNoWrite(s.sync(tt.owner, guarded))
			s.wantProblems(tt.owner, "TranslationError")
			s.wantSaid(tt.owner, 1, tt.key)

			s.sync(guarded.Annotate(annotation.IgnoreKey, tt.key))
			s.wantPools("web")
			s.wantProblems(tt.owner)
		})
		t.Run(name+" tells a live one that it is open", func(t *testing.T) {
			s := newStage(t)
			s.sync(tt.owner)
			s.wantNoWrite(s.sync(guarded))
			s.wantProblems(tt.owner, "GuardNotApplied", "TranslationError")
			s.wantSaid(tt.owner, 1, `still open to all: they are served without "`+tt.key+`"`)

			s.wantNoWrite(s.sync(tt.guarded))
			s.wantProblems(tt.owner)
		})
	}
}

func TestAGuardedIngressGainsNoRoute(t *testing.T) {
	s := newStage(t)
	s.sync(scene.Ingress("site", "h.test /shop a"))
	s.sync(scene.Ingress("site", "h.test /shop a", "h.test /admin b").Annotate(loginKey, "https://sso.test"), scene.Ingress("blog", "b.test / c"))
	s.wantRoutes(80, "h.test/shop", "site:a", "h.test/admin", "", "b.test/", "blog:c")
}

func TestAGuardedServiceThatComesLateGetsNoTraffic(t *testing.T) {
	s := newStage(t)
	site := scene.Ingress("site", "h.test / late")
	s.sync(site)
	s.sync(scene.NodePort("late", 30020).Annotate(backendGuard, "basic-auth"))
	if pool := s.Text("web"); strings.Contains(pool, "30020") {
		t.Errorf("the pool sends to the Service: %s", pool)
	}
	s.wantSaid(site, 1, `Service "late": edgesync cannot apply`)
}

func TestAGuardBesideSourceRangesSaysWhoIsStillAdmitted(t *testing.T) {
	s := newStage(t)
	site := scene.Ingress("site", "h.test / a").Annotate(nginxKey+"whitelist-source-range", "10.0.0.0/8")
	s.sync(site)
	s.wantNoWrite(s.sync(site.Annotate(backendGuard, "basic-auth"), services[0].Annotate(backendGuard, "basic-auth")))
	s.wantSaid(site, 1, `every client in their source ranges: they are served without "`+backendGuard+`";`)
}

func TestKeysOnABackendDoWhatOursDo(t *testing.T) {
	site := scene.Ingress("site", "h.test / a")
	restricted := site.Annotate(annotation.SourceRangesKey, "10.0.0.0/8")
	for key, tt := range map[string]struct {
		value        string
		ours, theirs scene.Object
	}{
		"haproxy.org/allow-list":   {"10.0.0.0/8", restricted, restricted},
		"haproxy.org/load-balance": {"roundrobin", site.Annotate(feature.BalanceKey, "roundrobin"), site},
		"konghq.com/protocol":      {"https", site.Annotate(annotation.BackendProtocolKey, "https"), site},
	} {
		t.Run(key, func(t *testing.T) {
			s := newStage(t)
			s.sync(tt.theirs, services[0].Annotate(key, tt.value))
			s.wantProblems(site)
			s.wantNoWrite(s.sync(tt.ours, services[0]))
			s.wantRoutes(80, "h.test/", "site:a")
		})
	}
}

func TestAllThatIsSkippedDrawsOneWarning(t *testing.T) {
	s := newStage(t)
	const onBoth = "haproxy.org/rate-limit-requests"
	site := scene.Ingress("site", "h.test /a a", "h.test /b a:web", "h.test /c grpc").Annotate(nginxKey+"enable-cors", "true").Annotate(onBoth, "5")
	grpc := scene.NodePort("grpc", 30020)
	grpc.Service.Ports[0].AppProtocol = "kubernetes.io/h2c"
	s.sync(site, grpc, services[0].Annotate(onBoth, "5").Annotate("konghq.com/read-timeout", "5000"))

	s.wantRoutes(80, "h.test/a", "site:a")
	s.wantProblems(site, "AnnotationWarning")
	for _, part := range []string{
		"\n", "enable-cors", onBoth, `"spec.ports.appProtocol" on Service "grpc"`,
		`"konghq.com/read-timeout" on Service "a" (use ` + feature.TimeoutsKey + " on the Ingress)",
	} {
		s.wantSaid(site, 1, part)
	}
}

func TestAForcedRedirectNeedsNoTLSOfItsOwn(t *testing.T) {
	s := newStage(t)
	forced := scene.Ingress("forced", "f.test / a").Annotate(nginxKey+"force-ssl-redirect", "true")
	ours := scene.Ingress("ours", "o.test / a").Config("name: web", "frontends: {http: {mode: redirect}}")
	s.sync(forced, ours)
	s.wantProblems(forced)
	s.wantSaid(ours, 1, "there is no spec.tls")
}

func TestGuarantee12RefusedLoginIsNotServedByAnOpenSibling(t *testing.T) {
	s := newStage(t)
	open := scene.Ingress("open", "h.test / a", "h.test /admin/public a")
	admin := scene.Ingress("admin", "h.test /admin a")
	elsewhere := scene.Ingress("tools", "h.test /tools b")
	s.sync(open, admin.Annotate(loginKey, "basic"), elsewhere.Annotate(loginKey, "basic"))
	s.wantRoutes(80, "h.test/", "open:a", "h.test/admin/public/x", "open:a", "h.test/tools", "open:a")
	s.wantAdmitted("h.test/admin/users", nobody, "h.test//admin", nobody, "h.test/admin/public/x", everyone, "h.test/tools", everyone)
	s.wantNoWrite(s.Sync())

	s.sync(admin)
	s.wantRoutes(80, "h.test/admin/users", "admin:a")
}
