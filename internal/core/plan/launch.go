package plan

import (
	"cmp"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// Relaunchers returns the owners that account for a relaunch between two
// versions of a pool: those with a port or a certificate that only one of them
// has, and those that resized the instances.
func Relaunchers(desired *model.Pool, before, after *edgelbclient.Pool) map[events.Ref]bool {
	return relaunchers(desired, before, after, func(launchNeed) bool { return true })
}

// relaunchers is Relaunchers for some of the ports and certificates.
func relaunchers(desired *model.Pool, before, after *edgelbclient.Pool, counts func(launchNeed) bool) map[events.Ref]bool {
	found := map[events.Ref]bool{}
	was, is := launchNeeds(desired, before), launchNeeds(desired, after)
	addMissing := func(needs, other map[launchNeed][]events.Ref) {
		for need, owners := range needs {
			if other[need] != nil || !counts(need) {
				continue
			}
			for _, ref := range owners {
				found[cloneRef(ref)] = true
			}
		}
	}
	addMissing(was, is)
	addMissing(is, was)
	for i := range desired.Owners {
		o := &desired.Owners[i]
		if setCPUs(o, before, after) || setMemory(o, before, after) {
			found[o.Ref] = true
		}
	}
	return found
}

// launchNeed is a port, a frontend with a dynamic one, or a certificate's file.
type launchNeed struct {
	port           int
	frontend, file string
}

// launchNeeds returns what a pool's instances are launched with, and for whom.
func launchNeeds(desired *model.Pool, pool *edgelbclient.Pool) map[launchNeed][]events.Ref {
	names := model.NamesFor(desired.Settings)
	needs := map[launchNeed][]events.Ref{}
	portOf := func(f *edgelbclient.Frontend) launchNeed {
		if f.Port() == 0 {
			return launchNeed{frontend: f.EffectiveName()}
		}
		return launchNeed{port: f.Port()}
	}
	for i := range pool.HAProxy.Frontends {
		needs[portOf(&pool.HAProxy.Frontends[i])] = []events.Ref{} // it may be only an operator's
	}
	ours := entriesOf(desired, pool).HAProxy.Frontends
	for i := range ours {
		f := &ours[i]
		serve := func(backend string) {
			if ref, _, isOurs := names.BackendOwner(backend); isOurs {
				needs[portOf(f)] = append(needs[portOf(f)], ref)
			}
		}
		serve(f.LinkBackend.DefaultBackend)
		for j := range f.LinkBackend.Map {
			serve(f.LinkBackend.Map[j].Backend)
		}
		for _, text := range f.MiscStrs {
			ref, body, _ := names.LineOwner(text)
			if file, isNote := strings.CutPrefix(body, certificateNote); isNote {
				needs[launchNeed{file: file}] = append(needs[launchNeed{file: file}], ref)
			}
		}
	}
	return needs
}

// setCPUs reports whether an owner states the CPUs that a pool has changed to.
func setCPUs(o *model.Owner, before, after *edgelbclient.Pool) bool {
	return changedTo(o.Spec.CPUs, before.CPUs, after.CPUs, serverCPUs)
}

func setMemory(o *model.Owner, before, after *edgelbclient.Pool) bool {
	return changedTo(o.Spec.Memory, before.Mem, after.Mem, serverMemory)
}

func changedTo[T int | float64](stated *T, before, after, zero T) bool {
	return stated != nil && cmp.Or(before, zero) != cmp.Or(after, zero) && cmp.Or(*stated, zero) == cmp.Or(after, zero)
}

// sizes are settings of a pool to put back. A zero one stays as it is.
type sizes struct {
	cpus   float64
	memory int
}

// baseSizes returns what Base had of the settings that the owners in Back have
// changed.
func (t Trial) baseSizes(desired *model.Pool, live *edgelbclient.Pool) (s sizes) {
	for i := range desired.Owners {
		o := &desired.Owners[i]
		if t.Back[o.Ref] && setCPUs(o, t.Base, live) {
			s.cpus = cmp.Or(t.Base.CPUs, serverCPUs)
		}
		if t.Back[o.Ref] && setMemory(o, t.Base, live) {
			s.memory = cmp.Or(t.Base.Mem, serverMemory)
		}
	}
	return s
}

func (s sizes) restore(next *edgelbclient.Pool) {
	next.CPUs = cmp.Or(s.cpus, next.CPUs)
	next.Mem = cmp.Or(s.memory, next.Mem)
}
