package history

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/edgesync/edgesync/events"
)

// ObservedWrite is a write of edgesync's that the log has only as an observed
// version, as a standby's has its leader's.
type ObservedWrite struct {
	Seq    events.Seq
	Author Author
}

// observations is what an [Index] keeps of the observed versions. Finding the
// author of one takes several plans, so that is left until an object is asked for.
type observations struct {
	// versions has each pool's, oldest first.
	versions map[string][]events.Seq
	// pools has those that were seen with an owner's entries, and under a Ref with
	// only a namespace those of all its owners.
	pools map[events.Ref]map[string]bool
	// changed has the versions that gave an owner other frontends or node ports.
	changed map[events.Ref][]version
	// decisions may bring any object's write about.
	decisions []events.Seq
	// authors has those that have been found, and that later events cannot change.
	authors map[events.Seq]Author
}

type version struct {
	pool string
	seq  events.Seq
}

func newObservations() observations {
	return observations{
		versions: map[string][]events.Seq{}, pools: map[events.Ref]map[string]bool{},
		changed: map[events.Ref][]version{}, authors: map[events.Seq]Author{},
	}
}

func (o *observations) add(e *events.Event) {
	if e.Decision != nil {
		o.decisions = append(o.decisions, e.Seq)
	}
	if e.Live == nil {
		return
	}
	owners := slices.Clone(e.Live.Holdings.Dropped)
	for _, holding := range e.Live.Holdings.Set {
		owners = append(owners, holding.Owner)
	}
	for _, owner := range owners {
		for _, key := range []events.Ref{owner, {Namespace: owner.Namespace}} {
			if o.pools[key] == nil {
				o.pools[key] = map[string]bool{}
			}
			o.pools[key][e.Pool] = true
		}
	}
	if e.Type != events.PoolObserved {
		return
	}
	o.versions[e.Pool] = append(o.versions[e.Pool], e.Seq)
	for _, owner := range owners {
		o.changed[owner] = append(o.changed[owner], version{e.Pool, e.Seq})
	}
}

// searches returns lists of versions, each of which may have one write for an object.
// They lie around those of its events and of the decisions that are within a stretch.
func (o *observations) searches(ref events.Ref, own []events.Seq, from, to events.Seq) (lists [][]version) {
	for _, v := range o.changed[ref] {
		if from <= v.seq && v.seq <= to {
			lists = append(lists, []version{v})
		}
	}
	pools := o.pools[ref]
	if ref.Kind != events.KindIngress {
		pools = o.pools[events.Ref{Namespace: ref.Namespace}] // it may work through any Ingress there
	}
	for _, seq := range slices.Concat(own, o.decisions) {
		if seq < from || seq > to {
			continue
		}
		for pool := range pools {
			versions := o.versions[pool]
			next, _ := slices.BinarySearch(versions, seq)
			var list []version
			// Other writes may have been under way, or the leader saw the event first.
			for _, i := range []int{next, next + 1, next + 2, next - 1} {
				if 0 <= i && i < len(versions) {
					list = append(list, version{pool, versions[i]})
				}
			}
			lists = append(lists, list)
		}
	}
	return lists
}

// ObservedWrites returns the writes for an object that the log has only as observed
// versions, from one sequence to another, oldest first. It looks where the object's
// frontends or node ports changed, and at the versions next to its events.
func (x *Index) ObservedWrites(ctx context.Context, ref events.Ref, from, to events.Seq) (writes []ObservedWrite, err error) {
	own := x.Events(ref, to)
	// The write for the last event before the stretch may be within it.
	start, _ := slices.BinarySearch(own, from)
	searchFrom := from
	if start > 0 {
		searchFrom = own[start-1]
	}
	head, errHead := x.log.Head()
	settled, _, errSettled := x.log.SeqAt(head.Time.Add(-windowReach))
	if err := cmp.Or(errHead, errSettled); err != nil {
		return nil, err
	}
	isForIt := func(c events.Cause) bool { return c.Owner == ref || x.named[c.Seq] == ref }
	finder := authors{log: x.log}
	found := map[events.Seq]Author{}
	for _, list := range x.observed.searches(ref, own, searchFrom, to) {
		for _, v := range list {
			author, known := x.observed.authors[v.seq]
			if !known {
				if author, err = finder.of(ctx, v.pool, v.seq); err != nil {
					return nil, err
				}
				if v.seq < settled {
					x.observed.authors[v.seq] = author
				}
			}
			if slices.ContainsFunc(author.Causes, isForIt) {
				found[v.seq] = author
				break
			}
		}
	}
	for _, seq := range slices.Sorted(maps.Keys(found)) {
		if from <= seq && seq <= to {
			writes = append(writes, ObservedWrite{seq, found[seq]})
		}
	}
	return writes, nil
}
