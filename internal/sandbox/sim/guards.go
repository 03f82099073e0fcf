package sim

import (
	"fmt"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/edgesync/edgesync/internal/sandbox/checker"
)

// applySiblings applies an open and a restricted Ingress for one Service. Each may
// have TLS, and the restricted one may redirect or be in another pool.
func applySiblings(c *cluster, d dice) string {
	pool := d.pool()
	host := pick(d, hosts)
	sibling := func(path checker.Path, frontends string) *networkingv1.Ingress {
		ing := new(networkingv1.Ingress)
		ing.Annotations = map[string]string{classKey: "edgelb", checker.ConfigKey: fmt.Sprintf(`{"name":%q%s}`, pool, frontends)}
		ing.Spec.Rules = []networkingv1.IngressRule{newRule(host, path, "web")}
		if d.oneIn(2) {
			ing.Spec.TLS = []networkingv1.IngressTLS{{SecretName: "tls"}}
		}
		return ing
	}
	open := sibling(paths[0], "")
	if d.oneIn(3) {
		pool = pick(d, pools)
	}
	closed := sibling(pick(d, paths[1:]), pick(d, []string{``, `,"frontends":{"http":{"mode":"redirect"}}`}))
	closed.Annotations[checker.RangesKey] = checker.Office
	c.apply(ingresses[0], open)
	c.apply(ingresses[1], closed)
	return "apply " + c.summary(ingresses[0]) + "; and " + c.summary(ingresses[1])
}
