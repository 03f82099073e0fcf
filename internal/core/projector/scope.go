package projector

import (
	"github.com/edgesync/edgesync/internal/core/kinds"
	"github.com/edgesync/edgesync/internal/core/model"
)

// applyScope follows a change of the scope. An owner that falls outside is
// forgotten and leaves no tombstone: its entries are now somebody else's, and stay.
func (s *State) applyScope() {
	for ref, o := range s.owners {
		if !model.MayOwn(s.settings.Scope, ref) {
			s.unindexRules(o)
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
		if s.owners[ref] == nil && !obj.Terminating && kinds.IsOwner(s.settings.Scope, obj) {
			s.setOwner(obj, "")
		}
	}
}
