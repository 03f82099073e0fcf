package plan

import (
	"maps"
	"slices"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// Postponement is a plan that does without a relaunch.
type Postponement struct {
	Plan
	Holdback Holdback
	// Waiting are the owners, in order, whose changes need the relaunch.
	Waiting []events.Ref
}

// Postpone returns the part of the way from live to next that only reloads the
// pool. It still relaunches if that is for no owner's change, or for a removal that
// cannot be made without.
func Postpone(desired *model.Pool, live, next *edgelbclient.Pool, failed map[string]error) Postponement {
	names := model.NamesFor(desired.Settings)
	changes := launchChangesOf(desired, live, next)
	gone := map[events.Ref]bool{}
	for i := range desired.Owners {
		gone[desired.Owners[i].Ref] = desired.Owners[i].State == model.Gone
	}
	// A pool that lists its ports gains and loses frontends with a reload.
	newPorts := changes.owners(func(c launchChange) bool { return c.isPort() && c.added && len(live.Ports) == 0 })
	// Only its use shows that a file of dklb's is ours, so that cannot stay listed alone.
	held := changes.owners(func(c launchChange) bool { return c.file != "" && !names.IsCertificateFile(c.file) })
	for ref := range held {
		if gone[ref] {
			return Postponement{Plan: Make(desired, live, failed)}
		}
	}
	// An owner serves a route until the one that takes it over can.
	for _, pair := range Handovers(names, live, next) {
		if held[pair[1]] || newPorts[pair[1]] {
			held[pair[0]] = true
		}
	}

	p := Postponement{Holdback: Holdback{Owners: held, Ports: newPorts, Launch: true}}
	p.Plan = Hold(desired, live, failed, p.Holdback)
	if p.Relaunch {
		// The cause is none of the above, so it may be anyone's change.
		for _, ref := range Touched(desired, live, p.Next) {
			if !gone[ref] {
				held[ref] = true
			}
		}
		p.Plan = Hold(desired, live, failed, p.Holdback)
	}
	for holdQueueJumpers(names, held, live, next, p.Next) {
		p.Plan = Hold(desired, live, failed, p.Holdback)
	}
	waiting := changes.owners(func(c launchChange) bool { return !c.isPort() })
	maps.Copy(waiting, newPorts)
	maps.Copy(waiting, held)
	for _, ref := range slices.SortedFunc(maps.Keys(waiting), events.Ref.Compare) {
		p.Waiting = append(p.Waiting, cloneRef(ref))
	}
	return p
}

// holdQueueJumpers holds the owners to which part of a plan gives a host that the
// whole does not. Once live, it would be theirs for good, although a waiting owner
// has the better claim. It reports whether it has held any more.
func holdQueueJumpers(names model.Names, held map[events.Ref]bool, live, whole, part *edgelbclient.Pool) (more bool) {
	rightful := hostsServed(names, live)
	maps.Copy(rightful, hostsServed(names, whole))
	for served := range hostsServed(names, part) {
		if !rightful[served] && !held[served.owner] {
			held[served.owner] = true
			more = true
		}
	}
	return more
}

// servedHost is a host, which may be "", that an owner has a rule for on a port.
type servedHost struct {
	owner events.Ref
	port  int
	host  string
}

func hostsServed(names model.Names, pool *edgelbclient.Pool) map[servedHost]bool {
	served := map[servedHost]bool{}
	for i := range pool.HAProxy.Frontends {
		f := &pool.HAProxy.Frontends[i]
		for j := range f.LinkBackend.Map {
			r := &f.LinkBackend.Map[j]
			ref, _, ours := names.BackendOwner(r.Backend)
			host, ok := hostOf(r)
			if ours && ok && !isFence(r) {
				served[servedHost{ref, f.Port(), host}] = true
			}
		}
	}
	return served
}
