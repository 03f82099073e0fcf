package install

import (
	"cmp"
	"fmt"

	networkingv1 "k8s.io/api/networking/v1"
	networkingv1beta1 "k8s.io/api/networking/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// Class is the daemon's IngressClass. It is never printed as the default, which
// would take the Ingresses that name no class from whoever serves them.
type Class struct{ Name, Controller string }

// ClassFor returns the IngressClass of a daemon with that scope.
func ClassFor(scope events.Scope) *Class {
	return &Class{Name: cmp.Or(scope.IngressClass, model.DklbClass), Controller: model.Controller(scope)}
}

// ingressClass returns nothing unless the cluster is known to have the kind.
func (id *Identity) ingressClass() []runtime.Object {
	if id.Class == nil || id.Minor < sinceIngressClass {
		return nil
	}
	// The two versions have the same fields.
	version := networkingv1.SchemeGroupVersion
	if id.Minor < sinceNetworkingV1 {
		version = networkingv1beta1.SchemeGroupVersion
	}
	return []runtime.Object{&networkingv1.IngressClass{
		TypeMeta:   kind(version.String(), "IngressClass"),
		ObjectMeta: metav1.ObjectMeta{Name: id.Class.Name, Labels: id.labels()},
		Spec:       networkingv1.IngressClassSpec{Controller: id.Class.Controller},
	}}
}

func (id *Identity) classNotes() []string {
	switch {
	case id.Class == nil:
	case id.Minor == 0:
		return []string{fmt.Sprintf("Class %s works without an IngressClass. To print one, give --kubernetes-version.", id.Class.Name)}
	case id.Minor >= sinceIngressClass:
		// kubectl apply removes an annotation that an earlier apply has set.
		return []string{fmt.Sprintf("If IngressClass %s exists as the cluster's default, leave it out below, or it may cease to be that.", id.Class.Name)}
	}
	return nil
}
