// Package companion says which Services and ConfigMaps edgesync keeps for other
// objects, and what they look like. It is pure.
//
// A companion is always in its parent's namespace. It takes only a selector and
// ports from the parent, so it reaches nothing that the parent's author could
// not have reached with a Service of their own.
package companion

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/model"
)

// The labels of a companion. They say that it is ours even after the loss of the
// store, or of its owner reference.
const (
	RoleLabel   = annotation.Prefix + "companion"
	ParentLabel = annotation.Prefix + "parent"
	// NameLabel repeats its name, so that a copy that somebody makes under
	// another name is not ours.
	NameLabel = annotation.Prefix + "name"
	// ClassLabel is on the twins of a daemon with another --ingress-class.
	ClassLabel = annotation.Prefix + "class"
)

// classTwin is the RoleLabel of a twin that has a class. A daemon that is too old
// to know ClassLabel would delete one that is labelled as a plain twin.
const classTwin = "class-twin"

// AddressesRole is that of the ConfigMap with a Service's per-pod addresses.
const AddressesRole events.CompanionRole = "addresses"

// MaxName is the longest that a Service's name, or a label's value, can be.
const MaxName = 63

// Labels returns the labels of a companion with that name.
func Labels(name string, c events.Companion) map[string]string {
	labels := map[string]string{RoleLabel: string(c.Role), ParentLabel: c.Parent, NameLabel: name}
	if c.Class != "" {
		labels[RoleLabel] = classTwin
		labels[ClassLabel] = c.Class
	}
	return labels
}

// Recognise is the inverse of Labels. It returns nil for an object that is
// not ours.
func Recognise(name string, labels map[string]string) *events.Companion {
	c := &events.Companion{Role: events.CompanionRole(labels[RoleLabel]), Parent: labels[ParentLabel]}
	if c.Role == classTwin && labels[ClassLabel] != "" {
		c.Role = events.CompanionTwin
		c.Class = labels[ClassLabel]
	}
	switch c.Role {
	case events.CompanionTwin, events.CompanionPod, events.CompanionHeadless, events.CompanionClient, AddressesRole:
		if labels[NameLabel] == name && c.Parent != "" {
			return c
		}
	}
	return nil
}

// Of returns what marks an object, which may be nil, as a companion, or nil.
func Of(obj *events.Object) *events.Companion {
	if obj == nil || obj.Service == nil {
		return nil
	}
	return obj.Service.Companion
}

// Parent returns the parent of a companion in that namespace.
func Parent(namespace string, c events.Companion) events.Ref {
	if c.Role == events.CompanionHeadless || c.Role == events.CompanionClient {
		return events.Ref{Kind: events.KindStatefulSet, Namespace: namespace, Name: c.Parent}
	}
	return events.Ref{Kind: events.KindService, Namespace: namespace, Name: c.Parent}
}

// Is reports whether an object, which may be nil, has that role for the parent.
func Is(obj *events.Object, role events.CompanionRole, parent events.Ref) bool {
	c := Of(obj)
	return c != nil && c.Role == role && Parent(obj.Namespace, *c) == parent
}

// ManagedBy reports whether an object, which may be nil, is a companion that a
// daemon with that scope looks after.
func ManagedBy(scope events.Scope, obj *events.Object) bool {
	c := Of(obj)
	return c != nil && c.Class == scope.IngressClass && model.InScope(scope, obj.Namespace)
}

// Served reports whether an object is a Service that has entries in a pool.
func Served(obj *events.Object) bool {
	isBalancer := obj.Service != nil && obj.Service.Ours()
	return isBalancer || annotation.HasPodPorts(obj)
}

// TwinRef names the twin of a Service. Each class has its own, since a daemon
// knows only which ports its own Ingresses need.
func TwinRef(parent events.Ref, class string) events.Ref {
	if class == "" {
		return named(parent, "twin")
	}
	return named(parent, "twin-"+class)
}

// PodRef names the Service for one pod of a Service.
func PodRef(parent events.Ref, ordinal int) events.Ref {
	return named(parent, "pod-"+strconv.Itoa(ordinal))
}

// ClientRef names the LoadBalancer Service of a StatefulSet.
func ClientRef(parent events.Ref) events.Ref { return named(parent, "external") }

// KindConfigMap is never logged.
const KindConfigMap events.Kind = "ConfigMap"

// AddressesRef names the ConfigMap with a Service's per-pod addresses.
func AddressesRef(parent events.Ref) events.Ref {
	ref := named(parent, "addresses")
	ref.Kind = KindConfigMap
	return ref
}

// serviceName is what every release takes as the name of a Service.
var serviceName = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$`)

// named appends a suffix to the parent's name. No suffix is the end of another,
// so two such names never collide, unless a class is called like a suffix. A name
// that would not be valid is shortened and ends in a digest, as no suffix does.
func named(parent events.Ref, suffix string) events.Ref {
	name := parent.Name + "-" + suffix
	if !serviceName.MatchString(name) {
		sum := sha256.Sum256([]byte(name))
		end := fmt.Sprintf("-%.24s-x%x", suffix, sum[:6])
		stem := strings.ReplaceAll(parent.Name, ".", "-")
		if stem == "" || stem[0] < 'a' {
			stem = "x" + stem
		}
		name = stem[:min(len(stem), MaxName-len(end))] + end
	}
	return events.Ref{Kind: events.KindService, Namespace: parent.Namespace, Name: name}
}
