package plan

import (
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// Relaunchers returns the owners whose changes between two versions of a pool can
// keep an instance from returning: those with a new port, or with a certificate or
// a size that only one version has.
func Relaunchers(desired *model.Pool, before, after *edgelbclient.Pool) map[events.Ref]bool {
	return launchChangesOf(desired, before, after).owners(func(c launchChange) bool { return c.added || !c.isPort() })
}

// launchChange is a need that only one of two versions of a pool has.
type launchChange struct {
	launchNeed
	added bool
}

// launchChanges has the owners of each.
type launchChanges map[launchChange][]events.Ref

func launchChangesOf(desired *model.Pool, before, after *edgelbclient.Pool) launchChanges {
	was, is := launchNeeds(desired, before), launchNeeds(desired, after)
	changes := launchChanges{}
	for need, owners := range was {
		if is[need] == nil {
			changes[launchChange{need, false}] = owners
		}
	}
	for need, owners := range is {
		if was[need] == nil {
			changes[launchChange{need, true}] = owners
		}
	}
	return changes
}

// owners returns those of the changes that count.
func (changes launchChanges) owners(counts func(launchChange) bool) map[events.Ref]bool {
	found := map[events.Ref]bool{}
	for change, owners := range changes {
		if !counts(change) {
			continue
		}
		for _, ref := range owners {
			found[cloneRef(ref)] = true
		}
	}
	return found
}

// launchNeed is a port, a frontend with a dynamic one, a certificate's file, or
// the CPUs or memory that an owner has set.
type launchNeed struct {
	port                 int
	frontend, file, size string
}

func (n launchNeed) isPort() bool { return n.file == "" && n.size == "" }

func portOf(f *edgelbclient.Frontend) launchNeed {
	if f.Port() == 0 {
		return launchNeed{frontend: f.EffectiveName()}
	}
	return launchNeed{port: f.Port()}
}

// launchNeeds returns what a pool's instances are launched with, and for whom.
func launchNeeds(desired *model.Pool, pool *edgelbclient.Pool) map[launchNeed][]events.Ref {
	names := model.NamesFor(desired.Settings)
	needs := map[launchNeed][]events.Ref{}
	for i := range pool.HAProxy.Frontends {
		needs[portOf(&pool.HAProxy.Frontends[i])] = []events.Ref{} // it may be only an operator's
	}
	for _, s := range newPlanner(desired, nil).settingsIn(pool) {
		if s.relaunches() {
			need := launchNeed{size: s.key + " " + s.value}
			needs[need] = append(needs[need], s.owner.Ref)
		}
	}
	ours := entriesOf(desired, pool, everyOwner).HAProxy.Frontends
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
