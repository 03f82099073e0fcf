package plan

import (
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// Relaunchers returns the owners that account for a relaunch between two
// versions of a pool: those with a port, a certificate or a size that only one of
// them has.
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
	return found
}

// launchNeed is a port, a frontend with a dynamic one, a certificate's file, or
// the CPUs or memory that an owner has set.
type launchNeed struct {
	port                 int
	frontend, file, size string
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
	for _, s := range newPlanner(desired, nil).settingsIn(pool) {
		if s.key == "cpus" || s.key == "memory" {
			need := launchNeed{size: s.key + " " + s.value}
			needs[need] = append(needs[need], s.owner.Ref)
		}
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
