package why

import (
	"testing"

	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/feature"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestWhyTellsOfRewritesRedirectsAndMaintenance(t *testing.T) {
	const nginx, url = "nginx.ingress.kubernetes.io/", "http://a.test/api/users"
	s := newShop(t)
	api := scene.Ingress("api", "a.test ~/api(/|$)(.*) a")
	api.Annotations = map[string]string{annotation.PoolKey: "web"}
	for _, step := range []struct {
		key, value string
		want       []string
	}{
		{nginx + "rewrite-target", "/$2", []string{"port 80 as /users", "policy: rewrites paths to /$2"}},
		{nginx + "rewrite-target", "/v2/$2", []string{"port 80 as /v2/users", "before: goes to Service/ns/a port 80 as /users"}},
		{nginx + "permanent-redirect", "https://b.test$request_uri", []string{"is redirected to https://b.test/api/users with 301"}},
		{nginx + "permanent-redirect", "https://c.test/", []string{"is redirected to https://c.test/ with 301"}},
		{feature.MaintenanceKey, "true", []string{"gets 503: Ingress/ns/api is in maintenance"}},
	} {
		api = api.Annotate(step.key, step.value)
		cause := s.Apply(api)
		write := s.Sync()
		s.expect(url, append(step.want, "!cannot tell", "!lost:", "!problem:")...)
		s.expectChange(url, cause, write)
	}
}
