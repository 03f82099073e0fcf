package projector

import (
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/companion"
	"github.com/edgesync/edgesync/internal/core/model"
)

// isOurs reports whether a logged object, which may be nil, is to be served. A
// Service outside the scope is logged too, if a pool sends to its node port.
func (s *State) isOurs(obj *events.Object) bool {
	return obj != nil && (obj.Ingress != nil || companion.Served(obj)) && model.MayOwn(s.settings.Scope, obj.Ref)
}

// applyScope follows a change of the scope. An owner that falls outside is
// forgotten, not buried: its entries are now somebody else's, and stay.
func (s *State) applyScope() {
	for ref, o := range s.owners {
		if !model.MayOwn(s.settings.Scope, ref) {
			o.object = nil
			s.place(o)
			delete(s.owners, ref)
		}
	}
	for name, p := range s.pools {
		for ref := range p.entries {
			if !model.MayOwn(s.settings.Scope, ref) {
				s.removeEntries(name, ref)
				s.entriesChanged(name, ref)
			}
		}
	}
	for ref, obj := range s.objects {
		if s.owners[ref] == nil && !obj.Terminating && s.isOurs(obj) {
			s.setOwner(obj)
		}
	}
}
