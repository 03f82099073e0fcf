package preview

import (
	"io"
	"maps"
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/companion"
	"github.com/edgesync/edgesync/internal/text/display"
)

// Companion is what would happen to a Service that edgesync keeps.
type Companion struct {
	Service events.Ref           `json:"service"`
	Action  events.Action        `json:"action"`
	Role    events.CompanionRole `json:"role"`
	Parent  events.Ref           `json:"parent"`
}

// fakeCluster stands in for the cluster, as far as companions change it.
type fakeCluster struct {
	objects map[events.Ref]events.Object
	changes map[events.Ref]Companion
	clashes []events.Problem
	// nextPort is the next placeholder. They count down, and the files' count up.
	nextPort int
}

// loadObjects logs what a list of these objects would, and then the companions that a
// daemon would make for them.
func (f *fold) loadObjects(all []events.Object) {
	f.fakeCluster = fakeCluster{objects: make(map[events.Ref]events.Object, len(all)), changes: map[events.Ref]Companion{}, nextPort: lastPlaceholder}
	for _, obj := range all {
		f.objects[obj.Ref] = obj
	}
	// A StatefulSet's Service for clients has companions of its own.
	f.logList(all)
	for f.makeCompanions() {
		f.logList(slices.Collect(maps.Values(f.objects)))
	}
}

// makeCompanions reports whether it has made or changed any.
func (f *fold) makeCompanions() (changed bool) {
	f.clashes = nil
	for _, want := range f.state.Companions().Services {
		live, exists := f.objects[want.Ref]
		role := want.Service.Companion.Role
		switch {
		case !exists:
			live.Created = f.now.UTC()
			f.note(&want.Object, events.Create)
		case !companion.Is(&live, role, want.Concerned[0]):
			if !want.Optional() {
				f.clashes = append(f.clashes, companion.Clash(want.Concerned[0], want.Ref))
			}
			continue
		case companion.InStep(&live, &want.Object):
			continue
		default:
			f.note(&want.Object, events.Update)
		}
		next := want.Object
		next.UID = live.UID
		next.Created = live.Created
		changed = true
		if exposed(next.Service) {
			f.allocate(next.Service, live.Service)
		}
		f.objects[next.Ref] = next
	}
	return changed
}

func (f *fold) allocate(next, old *events.Service) {
	placeholder := func() int {
		f.nextPort--
		return f.nextPort + 1
	}
	for i := range next.Ports {
		if port := &next.Ports[i]; !keepNodePort(port, next, old) {
			port.NodePort = placeholder()
		}
	}
	if next.Local && next.Ours() {
		if old != nil {
			next.HealthCheckNodePort = old.HealthCheckNodePort
		}
		if next.HealthCheckNodePort == 0 {
			next.HealthCheckNodePort = placeholder()
		}
	}
}

func (f *fold) note(obj *events.Object, action events.Action) {
	if _, noted := f.changes[obj.Ref]; !noted {
		c := companion.Of(obj)
		f.changes[obj.Ref] = Companion{obj.Ref, action, c.Role, companion.Parent(obj.Namespace, *c)}
	}
}

// companions returns the changes, in order. What can go depends on the pools, so
// they must have settled.
func (f *fold) companions() []Companion {
	for _, spare := range f.state.Companions().Unused {
		f.note(spare, events.Delete)
	}
	changes := slices.AppendSeq([]Companion{}, maps.Values(f.changes))
	slices.SortFunc(changes, func(a, b Companion) int { return a.Service.Compare(b.Service) })
	return changes
}

func (r *Result) writeCompanions(w io.Writer) {
	if len(r.Companions) == 0 {
		return
	}
	marks := map[events.Action]string{events.Create: "+", events.Update: "~", events.Delete: "-"}
	display.Linef(w, "Companion Services:")
	for _, c := range r.Companions {
		display.Linef(w, "%s %s (%s, for %s)", marks[c.Action], c.Service, c.Role, c.Parent)
	}
	display.Linef(w, "")
}
