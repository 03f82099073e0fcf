// Package admission is the webhook that refuses an invalid Ingress or Service
// before it is stored. While dklb runs it also does that part of dklb's job which
// dklb cannot do without. The daemon does not depend on it.
package admission

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"strings"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/projector"
)

// verdict is the answer about one object.
type verdict struct {
	// faults refuse the object.
	faults   []string
	warnings []string
	// config, unless it is empty, replaces the annotation dklb-config.
	config string
}

// judge looks at an object of ours. old is nil unless it was ours before.
func (w *Webhook) judge(obj events.Object, old *events.Object) (v verdict) {
	v.faults, v.warnings = projector.Check(obj)
	next, _ := annotation.Parse(&obj) // Check has the error
	var before annotation.Config
	dklb := w.DklbRuns()
	if old != nil {
		var err error
		before, err = annotation.Parse(old)
		// dklb would leave the old pool's entries behind.
		mayMove := !dklb && w.moves(*old, before, next)
		if len(v.faults) == 0 && !mayMove {
			v.faults = forbiddenChanges(before, next, err == nil)
		}
	}
	if len(v.faults) > 0 {
		if old != nil && sameForRouting(&obj, old) {
			// A label or a finalizer must not wait for somebody else's repair.
			v.faults, v.warnings = nil, append(v.warnings, v.faults...)
		}
		return v
	}
	if !dklb || poolOf(dklbView(obj)) != "" {
		return v
	}

	// dklb makes a new pool at every sync for an object that names none.
	name := cmp.Or(poolOf(next), poolOf(annotation.Config{Pool: before.Pool, Spec: next.Spec}))
	if name == "" {
		var certain bool
		// To record a guess would move an object that is being served.
		name, certain = w.PoolFor(obj)
		if !certain && old != nil {
			return v
		}
	}
	var ok bool
	if v.config, ok = withName(obj, name); !ok {
		v.warnings = append(v.warnings, fmt.Sprintf("the pool's name could not be added to %s; add \"name: %s\" yourself", annotation.ConfigKey, name))
	}
	return v
}

// moves reports whether an update names another pool than the object is in.
func (w *Webhook) moves(old events.Object, before, next annotation.Config) bool {
	from := poolOf(before)
	if from == "" {
		from, _ = w.PoolFor(old)
	}
	return poolOf(next) != "" && poolOf(next) != from
}

// dklbView returns the configuration of an object as dklb reads it.
func dklbView(obj events.Object) annotation.Config {
	obj.Annotations = map[string]string{annotation.ConfigKey: obj.Annotations[annotation.ConfigKey]}
	config, _ := annotation.Parse(&obj) // the whole was valid
	return config
}

// applyPolicy adds the tenant policy's findings to a verdict that admits an object.
func (w *Webhook) applyPolicy(v verdict, obj events.Object, old *events.Object, named bool) verdict {
	unchanged := old != nil && sameForRouting(&obj, old)
	if !named {
		// A pool that is generated from a stand-in for the object's name would not
		// count as its own.
		v.config = ""
	}
	if v.config != "" {
		annotations := map[string]string{}
		maps.Copy(annotations, obj.Annotations)
		annotations[annotation.ConfigKey] = v.config
		obj.Annotations = annotations
	}
	faults, warnings := w.Breaches(obj)
	switch {
	case len(faults) == 0:
	case unchanged:
		warnings = append(warnings, faults...)
		v.config = ""
	default:
		v.faults = faults
	}
	v.warnings = append(v.warnings, warnings...)
	return v
}

func sameForRouting(a, b *events.Object) bool {
	return maps.Equal(a.Annotations, b.Annotations) && reflect.DeepEqual(a.Ingress, b.Ingress) && reflect.DeepEqual(a.Service, b.Service)
}

// poolOf returns the pool that a configuration names, if that name counts.
func poolOf(c annotation.Config) string {
	if c.Spec.Cloud != "" && !strings.HasPrefix(c.Pool, model.CloudPrefix) {
		return ""
	}
	return c.Pool
}

const moveAdvice = "name another pool once dklb no longer runs"

// forbiddenChanges returns the changes that an object cannot make within its
// pool. If the earlier configuration was invalid, its role and network may only
// have been unreadable, so they are not compared.
func forbiddenChanges(before, next annotation.Config, wasValid bool) (faults []string) {
	switch {
	case before.Spec.Cloud == "" && next.Spec.Cloud != "":
		return nil // the object moves to a new pool
	case before.Spec.Cloud != "" && next.Spec.Cloud == "":
		return []string{annotation.ConfigKey + ": cloudProviderConfiguration cannot be removed; keep it, or " + moveAdvice}
	}
	fixed := func(key, was, is string) {
		if was != is {
			faults = append(faults, fmt.Sprintf("%s: %s cannot change from %q to %q; keep it, or %s",
				annotation.ConfigKey, key, was, is, moveAdvice))
		}
	}
	if was := poolOf(before); was != "" {
		fixed("name", was, cmp.Or(poolOf(next), was))
	}
	if wasValid {
		wasRole, wasNetwork := before.Spec.Placement()
		role, network := next.Spec.Placement()
		fixed("role", wasRole, role)
		if wasRole == role {
			fixed("network", wasNetwork, network)
		}
	}
	return faults
}
