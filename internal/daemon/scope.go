package daemon

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/projector"
)

// reviewScope compares the options with what the store was last run with. It
// tells of the objects that are left behind, whose routes stay and are no longer
// looked after.
func (d *daemon) reviewScope() (err error) {
	scope := d.options.Settings.Scope
	var namespaces []string
	d.journal.Read(func(s *projector.State) {
		// Another class has other names, so the old entries would stay for ever.
		if was := s.Settings(); was.Cluster != "" && was.Scope.IngressClass != scope.IngressClass {
			err = fmt.Errorf("the store in %s is for --ingress-class %s; give that class, or give each class a --data-dir of its own",
				d.options.DataDir, cmp.Or(was.Scope.IngressClass, model.DklbClass))
		}
		for _, ref := range s.AllOwners() {
			if s.Owns(ref) && !model.InScope(scope, ref.Namespace) {
				namespaces = append(namespaces, ref.Namespace)
			}
		}
	})
	if objects := len(namespaces); objects > 0 && err == nil {
		d.log.Warn().Int("objects", objects).Strs("namespaces", slices.Compact(namespaces)).
			Msg("the namespace filter leaves objects behind; their routes stay as they are, so have another daemon serve them, or widen the filter")
	}
	return err
}
