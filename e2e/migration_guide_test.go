package e2e

import (
	"context"
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

// dklbRights is what dklb's own installation grants its ServiceAccount.
const dklbRights = rawManifest(`
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: dklb}
rules:
  - {apiGroups: [extensions], resources: [ingresses], verbs: [list, watch]}
  - {apiGroups: [extensions], resources: [ingresses/status], verbs: [update]}
  - {apiGroups: [""], resources: [services], verbs: [list, watch]}
  - {apiGroups: [""], resources: [services/status], verbs: [update]}
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, update]}
  - {apiGroups: [""], resources: [endpoints], verbs: [create, get, update]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], verbs: [create, get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: dklb}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: dklb}
subjects: [{kind: ServiceAccount, namespace: kube-system, name: dklb}]
`)

func TestRightsInTheGuideSufficeOnTopOfDklbs(t *testing.T) {
	t.Parallel()
	guide := orFatal(os.ReadFile("../docs/migrating-from-dklb.md"))(t)
	extra := regexp.MustCompile("(?s)```yaml\n(apiVersion: rbac.*?)```").FindSubmatch(guide)
	if extra == nil {
		t.Fatal("the guide has no RBAC manifest")
	}
	for _, version := range tools.KubernetesVersions() {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			e := newEnv(t, setup{kubernetes: version, dcos: true})
			rights := []object{dklbRights, rawManifest(extra[1])}
			e.apply(rights...)
			defer e.remove(rights...)
			const user = "system:serviceaccount:kube-system:dklb"
			kubeconfig := orFatal(e.Cluster.UserKubeconfig(user))(t)

			// Once the server has taken the roles in, a refusal is a missing right.
			web, secret := service{name: "web"}, newSecret(t, "tls", "store.test")
			e.apply(web, ingressClass("public", events.Controller, false))
			e.eventually("the last binding to count", func(ctx context.Context) error {
				review, err := e.Cluster.Client().AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
					Spec: authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: &authorizationv1.ResourceAttributes{
						Verb: "create", Namespace: "kube-system", Resource: "configmaps",
					}},
				}, metav1.CreateOptions{})
				if err == nil && !review.Status.Allowed {
					return errors.New("it does not")
				}
				return err
			})
			e.run("--kubeconfig", kubeconfig)

			db := service{name: "db", port: 5432, pool: "edge"}
			store := secured(site("store", "edge", web), secret)
			if store.routes = append(store.routes, route{host: "late.test", to: "late"}); version == tools.NewKubernetes {
				store.className = "public"
			}
			e.apply(db, store)
			e.waitEvent(store.ref(), "InvalidBackendService", "late")
			e.apply(secret, service{name: "late"})
			e.waitCertificate("edge", "store.test", secret, web)
			e.waitAddresses(store.ref(), e.poolAddresses("edge")...)
			e.waitAddresses(db.ref(), e.poolAddresses("edge")...)
			db.edit = func(s *corev1.Service) { s.Spec.Type = corev1.ServiceTypeNodePort }
			e.apply(db)
			e.waitAddresses(db.ref())
			e.stop()
			// A bare "Forbidden" is validation's word, for a status that came too late.
			if logs := e.daemon.Logs(); strings.Contains(logs, "is forbidden") {
				t.Errorf("the daemon was refused something:\n%s", logs)
			}
		})
	}
}
