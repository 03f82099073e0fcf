package sim

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/edgesync/edgesync/internal/sandbox/checker"
)

// applyIngress applies a new, valid spec after spoil has been at it.
func applyIngress(spoil func(*networkingv1.Ingress, dice)) action {
	return func(c *cluster, d dice) string {
		ref := subject(d, ingresses)
		ing := newIngress(d)
		spoil(ing, d)
		c.apply(ref, ing)
		return "apply " + c.summary(ref)
	}
}

func withRule(host string) func(*networkingv1.Ingress, dice) {
	return func(ing *networkingv1.Ingress, _ dice) {
		ing.Spec.Rules = append(ing.Spec.Rules, newRule(host, paths[0], "web"))
	}
}

// withBadAnnotation breaks dklb-config, or asks for a login whose URL is a secret.
func withBadAnnotation(ing *networkingv1.Ingress, d dice) {
	if i := d.IntN(len(badConfigs) + 1); i < len(badConfigs) {
		ing.Annotations[checker.ConfigKey] = badConfigs[i]
	} else {
		ing.Annotations[checker.LoginKey] = "https://edge:" + handPassword + "@sso.test"
	}
}

func withHostileText(ing *networkingv1.Ingress, d dice) {
	host := "a.test"
	path := checker.Path{Type: pick(d, []string{"Exact", "Prefix"}), Path: "/h"}
	service := "web"
	switch d.IntN(6) {
	case 0:
		host = pick(d, hostileNames)
	case 1:
		service = pick(d, hostileNames)
	default:
		path.Path = pick(d, hostilePaths)
	}
	ing.Spec.Rules = append(ing.Spec.Rules, newRule(host, path, service))
}

// annotate changes an annotation of an Ingress that exists. An empty value goes.
func annotate(key string, value func(old string, d dice) string) action {
	return func(c *cluster, d dice) string {
		ref := subject(d, ingresses)
		if !c.api.edit(ref, func(o object) {
			all := o.GetAnnotations()
			all[key] = value(all[key], d)
			if all[key] == "" {
				delete(all, key)
			}
		}) {
			return ""
		}
		return "annotate " + c.summary(ref)
	}
}

func to(value string) func(string, dice) string { return func(string, dice) string { return value } }

func toOtherPool(old string, _ dice) string {
	if strings.Contains(old, pools[0]) {
		return fmt.Sprintf(`{"name":%q}`, pools[1])
	}
	return fmt.Sprintf(`{"name":%q}`, pools[0])
}

func deleteOne(among []checker.Ref) action {
	return func(c *cluster, d dice) string {
		if ref := subject(d, among); c.api.remove(ref) {
			return "delete " + ref.String()
		}
		return ""
	}
}

func deleteIngresses(c *cluster, _ dice) string {
	refs := c.api.refs("Ingress")
	for _, ref := range refs {
		// As with a forced deletion, or an etcd that has lost them.
		c.api.edit(ref, func(o object) { o.SetFinalizers(nil) })
		c.api.remove(ref)
	}
	c.api.forget()
	if len(refs) == 0 {
		return ""
	}
	return "every Ingress vanishes"
}

func applyBalancer(c *cluster, d dice) string {
	ref := subject(d, balancers)
	service := newService(corev1.ServiceTypeLoadBalancer, pick(d, []int{5432, 5432, 6379, 8080}), c.freeNodePort(d))
	service.Annotations = map[string]string{checker.ConfigKey: fmt.Sprintf(`{"name":%q}`, d.pool())}
	switch d.IntN(8) {
	case 0:
		service.Spec.Type = corev1.ServiceTypeNodePort
	case 1:
		service.Annotations[checker.PausedKey] = "true"
	}
	c.apply(ref, service)
	return "apply " + c.summary(ref)
}

// applyUnofferedPort applies a Service with which its pool's instance cannot start.
func applyUnofferedPort(c *cluster, d dice) string {
	ref := subject(d, balancers)
	service := newService(corev1.ServiceTypeLoadBalancer, checker.UnofferedPort, c.freeNodePort(d))
	service.Annotations = map[string]string{checker.ConfigKey: fmt.Sprintf(`{"name":%q}`, d.namedPool())}
	c.apply(ref, service)
	return "apply " + c.summary(ref)
}

func applyBackend(c *cluster, d dice) string {
	ref := subject(d, backends)
	c.apply(ref, newService(corev1.ServiceTypeNodePort, 80, c.freeNodePort(d)))
	return "apply " + c.summary(ref)
}

// reuseNodePort gives a Service another node port, and its old one to a stranger.
func reuseNodePort(c *cluster, d dice) string {
	ref := pick(d, []checker.Ref{backends[0], backends[0], backends[1], backends[2]})
	next := c.freeNodePort(d)
	old := 0
	if !c.api.edit(ref, func(o object) {
		port := &o.(*corev1.Service).Spec.Ports[0]
		old = int(port.NodePort)
		if old != 0 {
			port.NodePort = int32(next)
		}
	}) || old == 0 {
		return ""
	}
	c.apply(stranger, newService(corev1.ServiceTypeNodePort, 80, old))
	return fmt.Sprintf("%s goes to node port %d, and %s takes %d", ref, next, stranger, old)
}

func renewSecret(c *cluster, d dice) string {
	ref := pick(d, []checker.Ref{secrets[0], secrets[0], secrets[1]})
	pair := d.IntN(len(keyPairs.all))
	c.apply(ref, newSecret(keyPairs.all[pair]))
	return fmt.Sprintf("apply %s with pair %d", ref, pair)
}

func spoilSecret(c *cluster, d dice) string {
	ref := pick(d, secrets)
	c.apply(ref, newSecret(keyPair{keyPairs.all[0].crt, keyPairs.all[1].key}))
	return "apply " + ref.String() + " with a key that does not fit"
}
