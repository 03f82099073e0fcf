package plan

import (
	"maps"
	"slices"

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
	// The CPUs and memory that they set go back too.
	Back map[events.Ref]bool
	// Base may be read from the log: none of its markers reaches the plan.
	Base *edgelbclient.Pool
	// Mark, unless 0, is the event of a refused version. The plan then gets a
	// comment with that number, so that the instances must reload to run it.
	Mark events.Seq

	holdback *Holdback
}

// Try is like Make, within the bounds of a trial.
func Try(desired *model.Pool, live *edgelbclient.Pool, failed map[string]error, t Trial) Plan {
	var entries earlierEntries
	if len(t.Back) > 0 {
		entries = t.baseEntries(desired, live)
	}
	plan := makePlan(desired, live, failed, func(p *planner) {
		p.trying = true
		p.holdback = t.holdback
		for ref, o := range p.owners {
			if !t.Through[ref] {
				o.treatment = kept
				o.withheld = true
			}
		}
		for ref := range t.Back {
			// An owner whose earlier entries are lost goes without any, so that the
			// pool can load. One that asks to be left alone is.
			if o := p.owner(ref); !entries.lost[ref] || o.State != model.Kept {
				o.treatment = gone // unless restore finds entries of it
			}
		}
		if entries.doc != nil {
			p.restore(entries.doc, func(ref events.Ref) bool { return t.Back[ref] && !entries.lost[ref] })
		}
	})
	if t.Mark == 0 || live == nil {
		return plan
	}
	plan.Action = events.Update
	plan.Next = marked(desired, unmarked(model.NamesFor(desired.Settings), plan.Next), t.Mark)
	if plan.Next.Equal(model.NamesFor(desired.Settings).Respaced(live)) {
		plan.Action, plan.Next = "", live
	}
	return plan
}

// baseEntries returns the entries that Base has of ours.
func (t Trial) baseEntries(desired *model.Pool, live *edgelbclient.Pool) earlierEntries {
	entriesIn := func(base *edgelbclient.Pool) *edgelbclient.Pool {
		return entriesOf(desired, asImported(desired, base, live, t.Back), everyOwner)
	}
	if !hasMarkers(t.Base) {
		return earlierEntries{doc: entriesIn(t.Base)}
	}
	// Values are put back before an import changes whose they are.
	known := originals(desired, live)
	base, _ := known.Restore(t.Base)
	return unredact(model.NamesFor(desired.Settings), entriesIn(base), known)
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
			ref, _, ours := names.BackendOwner(f.LinkBackend.DefaultBackend)
			declared := ours && !model.IsFallback(f.LinkBackend.DefaultBackend)
			if declared && f.Port() != 0 {
				visit(route{port: f.Port()}, ref)
			}
			for j := range f.LinkBackend.Map {
				r := &f.LinkBackend.Map[j]
				if ref, _, ours := names.BackendOwner(r.Backend); ours && !isFence(r) {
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
	return append(pairs, hostHandovers(names, before, after)...)
}

// hostHandovers returns the pairs between which a host passes to another
// namespace. The second cannot have it until the first has let go.
func hostHandovers(names model.Names, before, after *edgelbclient.Pool) (pairs [][2]events.Ref) {
	tableOf := func(pool *edgelbclient.Pool) hostTable {
		t := newHostTable(nil)
		for i := range pool.HAProxy.Frontends {
			for _, r := range pool.HAProxy.Frontends[i].LinkBackend.Map {
				ref, _, ours := names.BackendOwner(r.Backend)
				host, ok := hostOf(&r)
				if ours && ok && !isFence(&r) {
					t.add(&owner{Owner: &model.Owner{Ref: ref}}, host)
				}
			}
		}
		return t
	}
	was, is := tableOf(before), tableOf(after)
	for _, host := range slices.Sorted(maps.Keys(is.holders)) {
		taker := is.holders[host][0]
		if was.holds(taker.Namespace, host) {
			continue
		}
		for _, held := range was.overlapping(host) {
			giver := was.holders[held][0]
			pair := [2]events.Ref{giver.Ref, taker.Ref}
			if giver.Namespace != taker.Namespace && !is.holds(giver.Namespace, held) {
				pairs = append(pairs, pair)
			}
		}
	}
	return pairs
}
