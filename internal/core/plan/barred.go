package plan

import (
	"cmp"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/model"
)

// keepResizers keeps the owners that would resize the pool against the tenant
// policy. It is no breach to state the size that the pool has, or would be
// created with: dklb's webhook wrote every default into every object.
func (e *exclusions) keepResizers(desired *model.Pool, live *edgelbclient.Pool) {
	if desired.Pin != nil {
		return // a pinned pool ignores every spec
	}
	cpus := model.DefaultCPUs
	memory := model.DefaultMemory
	size := desired.Settings.PoolSize
	if live != nil {
		cpus = cmp.Or(live.CPUs, serverCPUs)
		memory = cmp.Or(live.Mem, serverMemory)
		size = *cmp.Or(live.Count, new(serverCount))
	}
	for i := range desired.Owners {
		o := &desired.Owners[i]
		var faults []string
		if o.Barred.CPUs != "" && o.Spec.CPUs != nil && cmp.Or(*o.Spec.CPUs, serverCPUs) != cpus {
			faults = append(faults, o.Barred.CPUs)
		}
		if o.Barred.Memory != "" && o.Spec.Memory != nil && cmp.Or(*o.Spec.Memory, serverMemory) != memory {
			faults = append(faults, o.Barred.Memory)
		}
		if o.Barred.Size != "" && o.Spec.Size != nil && *o.Spec.Size != size {
			faults = append(faults, o.Barred.Size)
		}
		if len(faults) > 0 && o.FollowsSpec() {
			e.keep(model.Breach(o.Ref, strings.Join(faults, ". ")))
		}
	}
}

// staysDefault reports whether a member that the policy bars from being the
// frontend's default is the default already. A tighter policy never takes
// traffic away, so it stays, with a warning.
func (p *planner) staysDefault(f *frontend, m member) bool {
	if f.defaultLink.owner != m.owner || model.IsFallback(f.defaultLink.backend) {
		return false
	}
	p.report(m.Ref, model.PolicyBreach, "its default backend takes every unmatched request on port %d of pool %q, which the tenant policy "+
		"does not grant; that stays until the default backend is replaced by a rule for the path / of each host", f.Port(), p.desired.Name)
	return true
}
