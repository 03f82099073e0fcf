package checker

import (
	"cmp"
	"maps"
	"slices"
)

// Pinned returns how a pool that is at rest differs from the revision that the
// daemon's log pins it to, or nil. The daemon is the leader.
func (d *Daemon) Pinned() *Violation {
	defer d.lock()()
	s := &inspection{Daemon: d, log: d.fold(len(d.records))}
	for _, name := range slices.Sorted(maps.Keys(s.log.pinned)) {
		if d.pools[name] == nil && s.log.awaitsOperator(name) {
			continue
		}
		if v := s.checkPin(name, d.pools[name]); v != nil {
			return v
		}
	}
	return nil
}

// checkPin holds a version of a pinned pool against the revision as some log
// recorded it, and so does not trust the pin's own copy.
func (s *inspection) checkPin(name string, p *pool) *Violation {
	id := s.log.pinned[name]
	revision := s.revisions[id]
	if revision == nil {
		return broken(Routing, "pool %q is pinned to revision %s, which it never had", name, id)
	}
	// With an exception to the pin, fences and the fallback are made anew.
	hasLeft := func(o pinnedObject) bool { return s.leftPin(name, o.Ref) }
	hasExceptions := len(s.log.objectPins) > 0 || slices.ContainsFunc(s.log.pinnedObjects[name], hasLeft)
	exempt := func(e entry) bool { return hasExceptions && e.isFallback() || s.log.objectPin(name, e.owner) != "" }
	has := s.entries(p)
	had := s.entries(revision)
	for _, f := range p.orEmpty().frontends {
		for _, e := range s.managedOn(name, f) {
			if exempt(e) {
				continue
			}
			if !slices.Contains(had, e) {
				return broken(Routing, "pool %q has %s, which its pinned revision lacks", name, e)
			}
			if s.leftPin(name, e.owner) && s.log.known[e.owner] {
				return broken(Routing, "pinned pool %q has %s, whose object has been deleted", name, e)
			}
			want := cmp.Or(nodePortOf(s.log.objects, e.target), revision.backend(e.backend).port)
			if got := p.backend(e.backend).sendsTo(); got != 0 && got != want {
				return broken(Routing, "%s of pinned pool %q sends to node port %d, and not to %d", e.backend, name, got, want)
			}
		}
	}
	for _, f := range revision.frontends {
		someoneLeft := slices.ContainsFunc(s.managedOn(name, f), func(e entry) bool { return s.leftPin(name, e.owner) })
		if f.protocol == "HTTPS" && someoneLeft && p.frontendOn(f.port) == nil {
			continue // its last certificate went with a deleted object
		}
		for _, e := range s.managedOn(name, f) {
			if !slices.Contains(has, e) && !exempt(e) && !s.leftPin(name, e.owner) && !s.displaced(e, p) {
				return broken(Routing, "pool %q lacks %s, which its pinned revision has", name, e)
			}
		}
	}
	return nil
}

type pinnedObject struct {
	Ref
	UID string
}

type objectPin struct{ pool, revision, uid string }

// objectPin returns the revision of a pool that one object is pinned to, or "".
func (st *state) objectPin(pool string, ref Ref) string {
	pin := st.objectPins[ref]
	if o := st.objects[ref]; pin.pool != pool || !o.owns() || o.UID != pin.uid {
		return ""
	}
	return pin.revision
}

// checkObjectPin judges a new or changed entry of an object that is pinned alone.
func (w *Write) checkObjectPin(e entry, revision string) *Violation {
	then := w.revisions[revision]
	if !e.isFallback() && !slices.Contains(w.entries(then), e) && !slices.Contains(w.entries(w.from), e) {
		return broken(Routing, "%s writes %s to pool %q, which the revision that %s is pinned to lacks", w.name, e, w.pool, e.owner)
	}
	return nil
}

// leftPin reports whether an object has been deleted since its pool was pinned.
func (s *inspection) leftPin(pool string, ref Ref) bool {
	now := s.log.objects[ref]
	return s.log.staying[ref] == "" && slices.ContainsFunc(s.log.pinnedObjects[pool], func(then pinnedObject) bool {
		return then.Ref == ref && (!now.owns() || now.UID != then.UID)
	})
}

// displaced reports whether someone else has an entry's port, or its place as
// the default.
func (c *Cluster) displaced(e entry, p *pool) bool {
	f := p.frontendOn(e.on.port)
	if f == nil {
		return false
	}
	_, ours := c.maker(f)
	_, ourDefault := c.target(f.fallthru)
	return (!ours || len(c.strangersOn(p, f)) > 0) && (f.listener != e.on || e.on.protocol == "TCP") ||
		e.isDefault() && f.fallthru != "" && !ourDefault
}
