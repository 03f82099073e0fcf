package projector_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestIngressPastALimitKeepsWhatItHas(t *testing.T) {
	many := func(n int, format string) (lines []string) {
		for i := range n {
			lines = append(lines, fmt.Sprintf(format, i))
		}
		return lines
	}
	good := scene.Ingress("shop", "shop.test / web")
	redirecting := func(o scene.Object) scene.Object { return o.Config("name: web", "frontends: {http: {mode: Redirect}}") }
	for want, bad := range map[string]scene.Object{
		"5001 paths, and the limit is 5000":   scene.Ingress("shop", many(5001, "shop.test /%d web")...),
		"33 Services, and the limit is 32":    good.Annotate(annotation.SplitKey, "web: {"+strings.Join(many(33, "s%d: 1"), ", ")+"}"),
		"more problems of this kind than the": scene.Ingress("shop", many(500, "shop.test /%d# web")...),
		"a Unicode class":                     scene.Ingress("shop", `shop.test ~/\pL web`),
		"may go beyond ASCII":                 scene.Ingress("shop", `shop.test ~/(?i)[B-\x{1e942}] web`),
	} {
		s := scene.New(t)
		s.Apply(scene.NodePort("web", 30001), redirecting(good))
		s.Sync()
		s.Apply(redirecting(bad))
		writes := s.Sync()
		if reasons, text := s.Problems(bad); writes > 0 || !strings.Contains(text, want) || len(reasons) > 60 {
			t.Errorf("want %q and no write; got %d writes and %d problems: %.300s", want, writes, len(reasons), text)
		}
	}
}
