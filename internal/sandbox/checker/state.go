package checker

import (
	"maps"
	"slices"
	"strings"
)

// state is what a log says up to some record.
type state struct {
	objects map[Ref]*Object
	// known has every owner that the log has seen, or that an operator has pruned.
	known map[Ref]bool
	// staying says why a deleted owner's entries stay: "retained" or "held".
	staying map[Ref]string
	// noted has the owners whose entries in a pool say that they are retained.
	noted map[placement]bool
	// tainted has the revision that each tainted owner was refused with.
	tainted map[Ref]string
	// asked has the ports that each owner has asked of each pool, or of "".
	asked map[placement][]listener
	// These are by pool. A pin is given by its revision.
	pinned map[string]string
	// pinnedObjects has, by pool, the objects that existed when it was pinned.
	pinnedObjects map[string][]pinnedObject
	objectPins    map[Ref]objectPin
	pruned        map[string]bool
	findings      map[string]map[finding]bool
	verdicts      map[string]string
	// last has the last version of each pool that existed.
	last  map[string]*pool
	fresh bool
}

type placement struct {
	owner Ref
	pool  string
}

func (s *Store) fold(upTo int) *state {
	st := &state{
		objects: map[Ref]*Object{}, known: map[Ref]bool{}, staying: map[Ref]string{}, tainted: map[Ref]string{},
		pinned: map[string]string{}, pinnedObjects: map[string][]pinnedObject{}, objectPins: map[Ref]objectPin{},
		pruned: map[string]bool{}, findings: map[string]map[finding]bool{},
		verdicts: map[string]string{}, asked: map[placement][]listener{}, noted: map[placement]bool{}, last: map[string]*pool{},
	}
	for _, r := range s.records[:upTo] {
		st.apply(r)
	}
	return st
}

func (st *state) apply(r *record) {
	if r.Live != nil && r.pool != nil {
		st.last[r.Pool] = r.pool
	}
	switch r.Type {
	case "daemon.started", "view.lost", "view.synced":
		st.fresh = r.Type == "view.synced"
	case "object.added", "object.changed", "object.deleted", "object.released":
		st.applyObject(r)
	case "removals.held":
		for _, ref := range r.Owners {
			if !st.objects[ref].owns() && st.staying[ref] == "" {
				st.staying[ref] = "held"
			}
		}
	case "removals.seen", "removals.retained":
		for _, ref := range r.Owners {
			if r.Type == "removals.retained" && st.known[ref] && !st.objects[ref].owns() {
				st.staying[ref] = "retained"
			}
			st.known[ref] = st.known[ref] || r.Type == "removals.seen"
		}
	case "owner.tainted":
		st.tainted[r.Object.Ref] = r.Taint.Revision
	case "taint.lifted":
		st.untaint(r.Object.Ref)
	case "rollout.checked":
		st.verdicts[r.Pool] = r.Rollout.State
	case "pool.checked":
		if st.findings[r.Pool] == nil {
			st.findings[r.Pool] = map[finding]bool{}
		}
		for _, f := range r.Findings.Cleared {
			delete(st.findings[r.Pool], f)
		}
		for _, f := range r.Findings.Raised {
			st.findings[r.Pool][f] = true
		}
	case "operator.decided":
		st.applyDecision(r)
	}
	if r.Live != nil {
		st.applyNotes(r)
	}
}

// applyNotes retains a deleted owner whose note is news to the log.
func (st *state) applyNotes(r *record) {
	for _, ref := range r.Live.Holdings.Dropped {
		delete(st.noted, placement{ref, r.Pool})
	}
	written := r.Outcome != nil && r.Outcome.Result == "applied"
	for _, h := range r.Live.Holdings.Set {
		at := placement{h.Owner, r.Pool}
		news := h.Retain && !st.noted[at] && !written && st.pinned[r.Pool] == ""
		if news && !st.objects[h.Owner].owns() {
			st.known[h.Owner] = true
			st.staying[h.Owner] = "retained"
		}
		st.noted[at] = h.Retain
	}
}

func (st *state) applyObject(r *record) {
	ref, next := r.Object.Ref, r.Object
	old := st.objects[ref]
	if r.Type == "object.deleted" || r.Type == "object.released" {
		next = nil
	}
	st.objects[ref] = next
	if old.wishes() != next.wishes() {
		st.untaint(ref)
	}
	switch {
	case next.owns():
		st.known[ref] = true
		delete(st.staying, ref)
		if config, ok := next.config(); ok {
			st.asked[placement{ref, config.Name}] = append(st.asked[placement{ref, config.Name}], next.listeners()...)
		}
	case old == nil && next.isOurs() && next.Annotations[RetainKey] != "retain":
		st.known[ref] = true // first seen while it is being deleted
	case old.owns() && old.Annotations[RetainKey] == "retain" && (r.Type == "object.deleted" || r.Object.Terminating):
		st.staying[ref] = "retained"
	}
}

// untaint ends an owner's taint, and those that came with it.
func (st *state) untaint(ref Ref) {
	if revision := st.tainted[ref]; revision != "" {
		maps.DeleteFunc(st.tainted, func(_ Ref, other string) bool { return other == revision })
	}
}

func (st *state) applyDecision(r *record) {
	d := r.Decision
	switch {
	case d.Verb == "rollback":
		st.pinned[d.Pool] = d.Pin.Revision
		st.pinnedObjects[d.Pool] = d.Pin.Objects
	case d.Verb == "resume":
		delete(st.pinned, d.Pool)
	case d.Verb == "rollback-object":
		st.objectPins[d.Owners[0]] = objectPin{d.Pool, d.Pin.Revision, d.Pin.Objects[0].UID}
	case d.Verb == "resume-object":
		delete(st.objectPins, d.Owners[0])
	case d.Verb == "prune" && len(d.Owners) == 0:
		st.pruned[d.Pool] = true
	}
	for _, ref := range d.Owners {
		switch why := st.staying[ref]; {
		case d.Verb == "retry":
			st.untaint(ref)
		case d.Verb == "approve" && why == "held", d.Verb == "prune" && why == "retained":
			delete(st.staying, ref)
		case d.Verb == "prune":
			st.known[ref] = true
		}
	}
}

// awaitsOperator reports whether the log says that a lost pool cannot return.
func (st *state) awaitsOperator(pool string) bool {
	for f := range st.findings[pool] {
		if strings.Contains(f.Message, "has vanished from Edge-LB") {
			return true
		}
	}
	return false
}

// finds reports whether the log has a problem of an owner in a pool.
func (st *state) finds(pool string, owner Ref, reasons ...string) bool {
	for f := range st.findings[pool] {
		if f.Owner == owner && slices.Contains(reasons, f.Reason) {
			return true
		}
	}
	return false
}
