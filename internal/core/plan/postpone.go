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
// pool. It still relaunches if that is for no owner's change.
func Postpone(desired *model.Pool, live, next *edgelbclient.Pool, failed map[string]error) Postponement {
	names := model.NamesFor(desired.Settings)
	// A pool that lists its ports gains and loses frontends with a reload.
	isPort := func(need launchNeed) bool { return need.file == "" && len(live.Ports) == 0 }
	// Only its use shows that a file of dklb's is ours, so that cannot stay listed alone.
	isDklbs := func(need launchNeed) bool { return need.file != "" && !names.IsCertificateFile(need.file) }
	held := relaunchers(desired, live, next, func(need launchNeed) bool { return isPort(need) || isDklbs(need) })
	waiting := relaunchers(desired, live, next, func(need launchNeed) bool { return need.file != "" })
	// An owner serves a route until the one that takes it over can.
	for _, pair := range Handovers(names, live, next) {
		if held[pair[1]] {
			held[pair[0]] = true
		}
	}

	p := Postponement{Holdback: Holdback{Owners: held, Secrets: true}}
	p.Plan = Hold(desired, live, failed, p.Holdback)
	if p.Relaunch {
		// The cause is none of the above, so it may be anyone's change.
		for _, ref := range Touched(desired, live, p.Next) {
			held[ref] = true
		}
		p.Plan = Hold(desired, live, failed, p.Holdback)
	}
	for holdQueueJumpers(names, held, live, next, p.Next) {
		p.Plan = Hold(desired, live, failed, p.Holdback)
	}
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
