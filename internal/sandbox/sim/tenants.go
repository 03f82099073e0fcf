package sim

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/checker"
)

// sharedHost is the one that the policy gives to every namespace.
const sharedHost = "b.test"

// tenantPolicy grants all that objects ask for, but for [checker.ForbiddenPort].
func tenantPolicy() *events.Policy {
	return &events.Policy{Rules: []events.PolicyRule{{
		Namespaces: []string{"*"}, Pools: []string{"*"}, GeneratedPools: true, Hosts: []string{"*", sharedHost},
		Ports:  []events.PortRange{{From: 1, To: checker.ForbiddenPort - 1}, {From: checker.ForbiddenPort + 1, To: 65535}},
		Create: &events.PoolCreation{Roles: []string{"slave_public"}},
	}}}
}

func applyForbidden(c *cluster, d dice) string {
	if !c.scenario.Policy {
		return ""
	}
	return applyIngress(func(ing *networkingv1.Ingress, d dice) {
		ing.Annotations[checker.ConfigKey] = fmt.Sprintf(`{"name":%q,"frontends":{"http":{"port":%d}}}`, d.pool(), checker.ForbiddenPort)
	})(c, d)
}

// rivalOf returns one of some objects that is in another namespace than the subject.
func rivalOf(d dice, among []checker.Ref) checker.Ref {
	victim := subject(d, among)
	return pick(d, slices.DeleteFunc(slices.Clone(among), func(ref checker.Ref) bool { return ref.Namespace == victim.Namespace }))
}

// copyOfSubject returns the plot's object, or nil.
func (c *cluster) copyOfSubject(d dice, among []checker.Ref) *checker.Object {
	defer c.api.lock()()
	ref := subject(d, among)
	return describe(ref, c.api.objects[ref])
}

// claimHost has another namespace go for the requests of the plot's Ingress.
func claimHost(c *cluster, d dice) string {
	victim := c.copyOfSubject(d, ingresses)
	if victim == nil {
		return ""
	}
	rule := victim.Ingress.Rules[0]
	ing := new(networkingv1.Ingress)
	ing.Annotations = map[string]string{classKey: "edgelb", checker.ConfigKey: fmt.Sprintf(`{"name":%q}`, d.namedPool())}
	host := pick(d, []string{rule.Host, rule.Host, "", "*.test", "x.w.test", "own.example"})
	ing.Spec.Rules = []networkingv1.IngressRule{newRule(host, pick(d, []checker.Path{rule.Paths[0], paths[0], paths[3]}), "web")}
	if d.oneIn(2) {
		ing.Spec.DefaultBackend = new(toService("web"))
	}
	if d.oneIn(4) {
		ing.Spec.TLS = []networkingv1.IngressTLS{{SecretName: "tls"}}
	}
	ref := rivalOf(d, ingresses)
	c.apply(ref, ing)
	return "apply " + c.summary(ref)
}

// claimCertificate has another namespace than the plot's serve any pair, for a host
// of its own.
func claimCertificate(c *cluster, d dice) string {
	ing := new(networkingv1.Ingress)
	ing.Annotations = map[string]string{classKey: "edgelb", checker.ConfigKey: fmt.Sprintf(`{"name":%q}`, d.namedPool())}
	ing.Spec.Rules = []networkingv1.IngressRule{newRule("own.test", paths[0], "web")}
	ing.Spec.TLS = []networkingv1.IngressTLS{{SecretName: "tls"}}
	rival := rivalOf(d, ingresses)
	pair := d.IntN(len(keyPairs.all))
	c.apply(ref("Secret", rival.Namespace, "tls"), newSecret(keyPairs.all[pair]))
	c.apply(rival, ing)
	return fmt.Sprintf("apply %s with pair %d", c.summary(rival), pair)
}

// claimPort has another namespace ask for the port of the plot's Service.
func claimPort(c *cluster, d dice) string {
	victim := c.copyOfSubject(d, balancers)
	if victim == nil {
		return ""
	}
	service := newService(corev1.ServiceTypeLoadBalancer, victim.Service.Ports[0].Port, c.freeNodePort(d))
	service.Annotations = map[string]string{checker.ConfigKey: fmt.Sprintf(`{"name":%q}`, d.namedPool())}
	ref := rivalOf(d, balancers)
	c.apply(ref, service)
	return "apply " + c.summary(ref)
}

// applyRivalBalancer makes the Service that claimPort edits the older one.
func applyRivalBalancer(c *cluster, d dice) string {
	d.subject++
	return applyBalancer(c, d)
}
