package install

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

func (id *Identity) account() runtime.Object {
	return &corev1.ServiceAccount{TypeMeta: kind("v1", "ServiceAccount"), ObjectMeta: id.meta(id.Name)}
}

// roles returns a ClusterRole, a Role for each namespace that some right is
// limited to, and their bindings.
func (id *Identity) roles() (objects []runtime.Object) {
	rules := map[string][]rbacv1.PolicyRule{}
	for _, r := range id.Rights {
		rule := rbacv1.PolicyRule{APIGroups: []string{r.Group}, Resources: []string{r.Resource}, Verbs: r.Verbs}
		if r.Name != "" {
			rule.ResourceNames = []string{r.Name}
		}
		rules[r.Namespace] = append(rules[r.Namespace], rule)
	}
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: id.Namespace, Name: id.Name}}
	if id.User != "" {
		subjects = []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: id.User}}
	}

	version := rbacv1.SchemeGroupVersion.String()
	for _, namespace := range slices.Sorted(maps.Keys(rules)) {
		meta := id.meta(id.Name)
		meta.Namespace = namespace
		role := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: id.Name}
		if namespace == "" {
			role.Kind = "ClusterRole"
		}
		// The cluster-wide kinds have these same fields.
		objects = append(objects,
			&rbacv1.Role{TypeMeta: kind(version, role.Kind), ObjectMeta: meta, Rules: rules[namespace]},
			&rbacv1.RoleBinding{TypeMeta: kind(version, role.Kind+"Binding"), ObjectMeta: meta, RoleRef: role, Subjects: subjects})
	}
	return objects
}
