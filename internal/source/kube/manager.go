package kube

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/edgesync/edgesync/events"
)

// Manager returns the field manager that made a change, or "" if that cannot be
// proven. before is the version that the change directly follows, or nil.
//
// Whoever gives a field a new value becomes its only manager. A change that only
// removes fields leaves no such trace.
func (c Change) Manager(before *events.Object) string {
	if c.Added {
		return soleManager(c.managedFields)
	}
	if before == nil {
		return ""
	}
	for _, path := range changedFields(before, c.Object) {
		owners := slices.DeleteFunc(slices.Clone(c.managedFields), func(entry metav1.ManagedFieldsEntry) bool {
			return entry.FieldsV1 == nil || !gjson.GetBytes(entry.FieldsV1.GetRawBytes(), path).Exists()
		})
		// A field that an admission webhook rewrites keeps its earlier manager.
		if len(owners) == 1 && isNewest(owners[0], c.managedFields) {
			return text(owners[0].Manager)
		}
	}
	return ""
}

func soleManager(entries []metav1.ManagedFieldsEntry) string {
	if len(entries) != 1 {
		return ""
	}
	return text(entries[0].Manager)
}

func isNewest(entry metav1.ManagedFieldsEntry, all []metav1.ManagedFieldsEntry) bool {
	return !slices.ContainsFunc(all, func(other metav1.ManagedFieldsEntry) bool { return entry.Time.Before(other.Time) })
}

// changedFields returns the gjson paths, in managedFields, of some fields that
// differ between two versions. It has only fields that are managed as a whole,
// since a map or a keyed list keeps its manager when another one changes a member.
func changedFields(before, after *events.Object) []string {
	var paths []string
	compare := func(path string, a, b any) {
		if !reflect.DeepEqual(a, b) && !reflect.ValueOf(b).IsZero() {
			paths = append(paths, path)
		}
	}
	for key, value := range after.Annotations {
		compare("f:metadata.f:annotations."+gjson.Escape("f:"+key), before.Annotations[key], value)
	}
	switch after.Kind {
	case events.KindIngress:
		a, b := before.Ingress, after.Ingress
		compare("f:spec.f:rules", a.Rules, b.Rules)
		compare("f:spec.f:tls", a.TLS, b.TLS)
		compare("f:spec.f:ingressClassName", a.ClassName, b.ClassName)
		compare("f:spec.f:defaultBackend.f:service.f:name", defaultService(a), defaultService(b))
		compare("f:spec.f:backend.f:serviceName", defaultService(a), defaultService(b))
	case events.KindService:
		a, b := before.Service, after.Service
		compare("f:spec.f:type", a.Type, b.Type)
		compare("f:spec.f:loadBalancerSourceRanges", a.SourceRanges, b.SourceRanges)
		compare("f:spec.f:externalTrafficPolicy", a.Local, b.Local)
		compare("f:spec.f:sessionAffinity", a.ClientIPAffinity, b.ClientIPAffinity)
		for _, port := range b.Ports {
			sameKey := func(old events.ServicePort) bool { return old.Port == port.Port && old.Protocol == port.Protocol }
			if !slices.ContainsFunc(a.Ports, sameKey) {
				paths = append(paths, "f:spec.f:ports."+gjson.Escape(fmt.Sprintf(`k:{"port":%d,"protocol":%q}`, port.Port, port.Protocol)))
			}
		}
	case events.KindSecret:
		// A pair that was invalid may have been mended by its key alone.
		if before.Secret.Invalid == "" {
			compare(`f:data.f:tls\.crt`, before.Secret.Digest, after.Secret.Digest)
		}
	case events.KindStatefulSet:
		compare("f:spec.f:replicas", before.StatefulSet.Replicas, after.StatefulSet.Replicas)
	}
	slices.Sort(paths)
	return paths
}

func defaultService(ingress *events.Ingress) string {
	if ingress.Default == nil {
		return ""
	}
	return ingress.Default.Service
}
