package plan

import (
	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// Trial lets only some owners' changes through.
type Trial struct {
	// Through are the owners that are planned as usual. The others keep their
	// live entries.
	Through map[events.Ref]bool
	// Back are among those others, and get the entries that Base has of them.
	Back map[events.Ref]bool
	Base *edgelbclient.Pool
	// Mark, unless 0, is the event of a refused version. The plan then differs from
	// all that the instances had before it, so that to run it they have to reload.
	Mark events.Seq
}

// Try is like Make, within the bounds of a trial.
func Try(desired *model.Pool, live *edgelbclient.Pool, failed map[string]error, t Trial) Plan {
	var entries *edgelbclient.Pool
	if len(t.Back) > 0 {
		entries = entriesOf(desired, asImported(desired, t.Base, live, t.Back))
	}
	plan := makePlan(desired, live, failed, func(p *planner) {
		p.trying = true
		for ref, o := range p.owners {
			if !t.Through[ref] {
				o.treatment = kept
			}
		}
		for ref := range t.Back {
			p.owner(ref).treatment = gone // unless Base has entries of it
		}
		if entries != nil {
			p.restore(entries, func(ref events.Ref) bool { return t.Back[ref] })
		}
	})
	if t.Mark != 0 && live != nil {
		if next := marked(desired, unmarked(model.NamesFor(desired.Settings), plan.Next), t.Mark); next.Equal(live) {
			plan.Action, plan.Next = "", live
		} else {
			plan.Action, plan.Next = events.Update, next
		}
	}
	return plan
}

// Handovers returns pairs of owners of which the second has, in after, a route
// or a port that the first had in before. To change one without the other would
// leave that route unserved.
func Handovers(names model.Names, before, after *edgelbclient.Pool) (pairs [][2]events.Ref) {
	type route struct {
		port int
		routeKey
	}
	each := func(pool *edgelbclient.Pool, visit func(route, events.Ref)) {
		for i := range pool.HAProxy.Frontends {
			f := &pool.HAProxy.Frontends[i]
			if ref, _, ours := names.BackendOwner(f.LinkBackend.DefaultBackend); ours && f.Port() != 0 && !model.IsFallback(f.LinkBackend.DefaultBackend) {
				visit(route{port: f.Port()}, ref)
			}
			for j := range f.LinkBackend.Map {
				r := &f.LinkBackend.Map[j]
				if ref, _, ours := names.BackendOwner(r.Backend); ours {
					host, _ := hostOf(r)
					visit(route{f.Port(), routeKey{host, pattern.Canonical(r.PathReg)}}, ref)
				}
			}
		}
	}
	had := map[route]events.Ref{}
	each(before, func(r route, ref events.Ref) { had[r] = ref })
	each(after, func(r route, ref events.Ref) {
		if giver, found := had[r]; found && giver != ref {
			pairs = append(pairs, [2]events.Ref{giver, ref})
		}
	})
	return pairs
}
