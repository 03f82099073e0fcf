package e2e

import (
	"context"
	"os"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
	"github.com/edgesync/edgesync/internal/sandbox/world"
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
	guide := orFatal(os.ReadFile("../docs/operators/migrating-from-dklb.md"))(t)
	command := regexp.MustCompile(`(?m)^edgesync (manifests .*?) \| kubectl apply`).FindSubmatch(guide)
	if command == nil {
		t.Fatal("the guide has no command that prints RBAC")
	}
	for _, version := range tools.KubernetesVersions() {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			e := newEnv(t, setup{kubernetes: version, dcos: true})
			var printed world.Output
			e.must(func(ctx context.Context) (err error) {
				printed, err = e.Command(ctx, strings.Fields(string(command[1]))...)
				return err
			})
			if printed.Code != 0 {
				t.Fatal(printed.Stderr)
			}
			const user = "system:serviceaccount:kube-system:dklb"
			e.apply(dklbRights)
			e.applyRights(user, printed.Stdout)
			defer e.remove(dklbRights, rawManifest(printed.Stdout))
			kubeconfig := orFatal(e.Cluster.UserKubeconfig(user))(t)

			web, secret := service{name: "web"}, newSecret(t, "tls", "store.test")
			e.apply(web, ingressClass("public", events.Controller, false))
			e.run("--kubeconfig", kubeconfig)

			db := service{name: "db", port: 5432, pool: "edge"}
			store := secured(site("store", "edge", web), secret)
			store.routes = append(store.routes, route{host: "late.test", to: "late"})
			if version == tools.NewKubernetes {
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
		})
	}
}
