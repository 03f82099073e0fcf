// Package rights says what each of edgesync's features asks of Kubernetes. It
// is the one source of the RBAC that is printed, and of that which is checked.
package rights

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// Features are the settings of a daemon that bear on its rights.
type Features struct {
	// Decisions names the ConfigMap of operators' decisions.
	Decisions types.NamespacedName
	// Lease has no name if no leader is elected.
	Lease types.NamespacedName
	// TLS says that there is a DC/OS account to upload certificates with.
	TLS        bool
	Finalizers bool
	Companions bool
	// TwinsOnly narrows Companions to those of a daemon for another class.
	TwinsOnly bool
	// Registration says that the daemon registers its webhook itself.
	Registration bool
	// DryRun leaves only the rights to read.
	DryRun bool
}

// Right allows some verbs on one resource.
type Right struct {
	Group string
	// Resource may end in "/" and a subresource.
	Resource string
	// Namespace and Name narrow the right, unless they are empty.
	Namespace, Name string
	Verbs           []string
	// Purpose completes "edgesync needs it to".
	Purpose string
}

const (
	networking   = "networking.k8s.io"
	coordination = "coordination.k8s.io"
	registration = "admissionregistration.k8s.io"
	system       = "kube-system"
)

// For returns the least rights with which the features work, in a fixed order.
//
// RBAC cannot limit create to a name, so that verb has rows of its own. A single
// object is mostly read by a list with its name, which is why get is rare.
func For(f Features) []Right {
	var all []Right
	grant := func(wanted bool, purpose string, rights ...Right) {
		for _, r := range rights {
			if f.DryRun {
				r.Verbs = slices.DeleteFunc(r.Verbs, writes)
			}
			r.Purpose = purpose
			if wanted && len(r.Verbs) > 0 {
				all = append(all, r)
			}
		}
	}
	grant(true, "see what is to be routed",
		on(networking, "ingresses", "list", "watch"),
		on(networking, "ingressclasses", "list", "watch"),
		on("", "services", "list", "watch"))
	grant(true, "publish addresses and conditions",
		ToPublish(),
		on("", "services/status", "patch"))
	grant(!f.DryRun, "report problems and progress",
		on("", "events", "list", "create", "patch", "delete"))
	// To RBAC a Namespace object is in the namespace of its own name.
	grant(true, "tell this cluster from another",
		on("", "namespaces", "get").only(system, system))
	grant(true, "see whether dklb is running",
		on("", "endpoints", "get").only(system, "dklb"))
	grant(true, "share operators' decisions",
		on("", "configmaps", "list", "watch", "update").only(f.Decisions.Namespace, f.Decisions.Name),
		on("", "configmaps", "create").only(f.Decisions.Namespace, ""))
	grant(f.Lease.Name != "" && !f.DryRun, "elect the writer",
		on(coordination, "leases", "get", "update").only(f.Lease.Namespace, f.Lease.Name),
		on(coordination, "leases", "create").only(f.Lease.Namespace, ""))
	grant(f.TLS, "read certificates",
		on("", "secrets", "list", "watch"))
	grant(f.Finalizers, "add and remove its finalizer",
		ForFinalizers()...)
	if f.Companions {
		all = append(all, ForCompanions(f)...)
	}
	grant(f.Registration && !f.DryRun, "register the webhook",
		on(registration, "mutatingwebhookconfigurations", "get", "update").only("", "dklb"),
		on(registration, "mutatingwebhookconfigurations", "create"))
	return all
}

// ForCompanions returns what Companions adds to the rights of the other features.
func ForCompanions(f Features) []Right {
	var needed []Right
	if !f.TwinsOnly {
		needed = append(needed, on("apps", "statefulsets", "list", "watch").to("follow StatefulSets"))
	}
	if !f.DryRun {
		needed = append(needed, on("", "services", "create", "update", "delete").to("keep twins and other companions"))
	}
	if !f.DryRun && !f.TwinsOnly {
		needed = append(needed, on("", "configmaps", "list", "create", "update", "delete").to("keep the pods' address books"))
	}
	return needed
}

// ToPublish returns a right that every daemon has, unless it is a dry run.
func ToPublish() Right { return on(networking, "ingresses/status", "patch") }

// ForFinalizers returns what it takes to add or remove the finalizer.
func ForFinalizers() []Right {
	return []Right{on(networking, "ingresses", "patch"), on("", "services", "patch")}
}

func on(group, resource string, verbs ...string) Right {
	return Right{Group: group, Resource: resource, Verbs: verbs}
}

func (r Right) only(namespace, name string) Right {
	r.Namespace, r.Name = namespace, name
	return r
}

func (r Right) to(purpose string) Right {
	r.Purpose = purpose
	return r
}

func writes(verb string) bool { return verb != "get" && verb != "list" && verb != "watch" }

// Target describes what the verbs apply to, as in "endpoints kube-system/dklb".
func (r Right) Target() string {
	switch {
	case r.Name != "" && (r.Namespace == "" || r.Resource == "namespaces"):
		return r.Resource + " " + r.Name
	case r.Name != "":
		return r.Resource + " " + r.Namespace + "/" + r.Name
	case r.Namespace != "":
		return r.Resource + " in " + r.Namespace
	}
	return r.Resource
}
