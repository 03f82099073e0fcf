package model

import (
	"path"
	"regexp"

	"github.com/edgesync/edgesync/events"
)

// DklbClass is the class that dklb answered to. It needs no IngressClass.
const DklbClass = "edgelb"

var glob = regexp.MustCompile(`^[a-z0-9*]([a-z0-9*-]{0,61}[a-z0-9*])?$`)

// IsGlob reports whether text is the name of a namespace or a pool, in which a
// star may stand for any run of characters.
func IsGlob(text string) bool { return glob.MatchString(text) }

// MatchesAny reports whether one of the globs matches name.
func MatchesAny(globs []string, name string) bool {
	for _, glob := range globs {
		if matches, _ := path.Match(glob, name); matches { // IsGlob rules out the error
			return true
		}
	}
	return false
}

// InScope reports whether a namespace passes the daemon's filter.
func InScope(scope events.Scope, namespace string) bool {
	included := len(scope.Namespaces) == 0 || MatchesAny(scope.Namespaces, namespace)
	return included && !MatchesAny(scope.Excluded, namespace)
}

// MayOwn reports whether an object can be the daemon's to serve and to write to,
// going by its kind and namespace.
func MayOwn(scope events.Scope, ref events.Ref) bool {
	// A daemon with a class of its own serves only Ingresses.
	servesKind := scope.IngressClass == "" || ref.Kind == events.KindIngress
	return servesKind && InScope(scope, ref.Namespace)
}

// Controller returns the spec.controller of the daemon's IngressClasses. Each
// --ingress-class has its own, so that no two daemons can take one Ingress.
func Controller(scope events.Scope) string {
	if scope.IngressClass == "" {
		return events.Controller
	}
	return events.Controller + "/" + scope.IngressClass
}
