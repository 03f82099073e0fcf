package projector

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// DeletedVersion is the version of an owner whose removal is all there is to
// write.
const DeletedVersion = "deleted"

// OwnerVersion returns a digest of what an owner asks for, the node ports and
// certificates that it resolves to included: mending a Secret is as good as
// editing the Ingress. One with a pin of its own asks for that.
func (s *State) OwnerVersion(ref events.Ref) string {
	o := s.owners[ref]
	if o == nil || !o.present() {
		return DeletedVersion
	}
	if d := s.ObjectPin(ref); d != nil {
		return "pin-" + d.ID
	}
	t := s.translate(o)
	if t.version == "" {
		asked := t.Owner
		// Replicas share taints, so the digest leaves out what depends on one log's
		// history.
		asked.NoCreate = ""
		asked.UsedPorts = nil
		asked.UIDs = []string{o.object.UID}
		asked.Backends = slices.DeleteFunc(slices.Clone(asked.Backends), func(b model.Backend) bool { return b.Substitute })
		asked.Routes = asWritten(asked.Routes)
		text, _ := json.Marshal([]any{asked, annotation.WithValues(o.object.Annotations)}) // plain data
		sum := sha256.Sum256(text)
		t.version = hex.EncodeToString(sum[:8])
	}
	return t.version
}

// asWritten undoes what the path style does to routes. The style follows from the
// annotations, and another default for it must not lift a taint.
func asWritten(routes []model.Route) []model.Route {
	routes = slices.Clone(routes)
	for i, r := range routes {
		if r.Retyped != nil {
			routes[i].Path, routes[i].Type, routes[i].Widened = r.Retyped.Path, r.Retyped.Type, false
			routes[i].Pattern, _ = pattern.Path(r.Retyped.Type, r.Retyped.Path) // Path tells those apart that have none
		}
	}
	return routes
}

func sameSpec(a, b *events.Object) bool {
	return a.UID == b.UID && maps.Equal(annotation.WithValues(a.Annotations), annotation.WithValues(b.Annotations)) &&
		reflect.DeepEqual(a.Ingress, b.Ingress) && reflect.DeepEqual(a.Service, b.Service)
}

func (s *State) applyTaint(e *events.Event) {
	o := s.owners[e.Object.Ref]
	if o == nil {
		return
	}
	o.Taint, o.TaintedWith = e.Taint, nil
	for _, ref := range s.Owners(e.Pool) {
		if other := s.owners[ref]; other != o && e.Taint.Revision != "" && s.taintedAt(other, e.Taint.Revision) {
			o.TaintedWith = append(o.TaintedWith, ref)
			if !slices.Contains(other.TaintedWith, o.Ref) {
				other.TaintedWith = append(slices.Clone(other.TaintedWith), o.Ref) // snapshots share the old list
			}
		}
	}
	s.place(o)
	s.placeTaintedWith(o)
}

// taintedAt reports whether the owner, which may be nil, is still the version
// that was tainted with a revision.
func (s *State) taintedAt(o *owner, revision string) bool {
	return o != nil && o.Taint != nil && o.Taint.Revision == revision && o.Taint.Version == s.OwnerVersion(o.Ref)
}

// placeTaintedWith marks as changed the owners whose taints depend on this one.
func (s *State) placeTaintedWith(o *owner) {
	for _, ref := range o.TaintedWith {
		if other := s.owners[ref]; other != nil && other.Taint != nil {
			s.place(other)
		}
	}
}

// taint returns the owner's taint if it is in force.
func (s *State) taint(o *owner) *events.Taint {
	if o.Taint == nil || o.Taint.Version != s.OwnerVersion(o.Ref) {
		return nil
	}
	for _, ref := range o.TaintedWith {
		if !s.taintedAt(s.owners[ref], o.Taint.Revision) {
			return nil
		}
	}
	return o.Taint
}

// Taints returns the taints in force among a pool's owners.
func (s *State) Taints(name string) map[events.Ref]events.Taint {
	taints := map[events.Ref]events.Taint{}
	for _, ref := range s.Owners(name) {
		if taint := s.taint(s.owners[ref]); taint != nil {
			taints[ref] = *taint
		}
	}
	return taints
}

func (s *State) safetyProblems(o *owner) (problems []events.Problem) {
	if taint := s.taint(o); taint != nil {
		problems = append(problems, model.Tainted.Problem(o.Ref, "this version is not sent again, and its last entries stay: %s. "+
			"Edit the object, or have an operator run \"edgesync retry\"", taint.Reason))
	}
	pools := []string{o.Target}
	if !o.present() {
		pools = slices.DeleteFunc(slices.Clone(s.poolsOf[o.Ref]), func(name string) bool { return !s.PinKeeps(name, o.Ref) })
	}
	if d := s.ObjectPin(o.Ref); d != nil {
		problems = append(problems, s.objectPinProblem(d))
		pools = slices.DeleteFunc(pools, func(name string) bool { return name == d.Pool })
	}
	for _, name := range pools {
		if s.PinInDoubt(name) {
			problems = append(problems, model.PinInDoubt(o.Ref, name, s.Pin(name).Pin))
		} else if pin := s.Pin(name); pin != nil {
			problems = append(problems, model.RolledBack.Problem(o.Ref, "pool %q is pinned to revision %s by %q (%q), so changes wait; "+
				"an operator ends that with \"edgesync resume %s\"", name, pin.Pin.Revision, pin.By, model.Clip(pin.Reason), name))
		}
	}
	return problems
}
