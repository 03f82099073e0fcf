package projector

import (
	"cmp"
	"slices"
	"time"
)

// A tombstone without entries in any pool is kept for a while, since a write that
// was in flight, or another replica's, may yet show up. Entries that show up after
// it has gone are orphans.
const (
	tombstoneLife = 7 * 24 * time.Hour
	// maxSpareTombstones is more than the owners that fit into Edge-LB at once.
	maxSpareTombstones = 2048
	sweepEvery         = 4096
)

// sweep forgets the tombstones that are too old, or too many.
func (s *State) sweep(now time.Time) {
	// What an open write or a lost pool holds is not known yet. Whoever was deleted
	// since may be in it.
	knownUntil := s.seq
	for _, p := range s.pools {
		knownUntil = min(knownUntil, cmp.Or(p.OpenIntent, s.seq), cmp.Or(p.Loss.Seq, s.seq))
	}
	var spare []*owner
	for ref, o := range s.owners {
		if o.present() || len(s.poolsOf[ref]) > 0 {
			continue
		}
		hasWork := o.Fate != "" || len(o.Withdraw) > 0 || s.objects[ref] != nil
		switch {
		case now.Sub(o.Left) > tombstoneLife:
			s.forget(o)
		case !hasWork && o.Cause <= knownUntil:
			spare = append(spare, o)
		}
	}
	if len(spare) <= maxSpareTombstones {
		return
	}
	slices.SortFunc(spare, func(a, b *owner) int {
		return cmp.Or(b.Left.Compare(a.Left), cmp.Compare(b.Cause, a.Cause), a.Compare(b.Ref))
	})
	for _, o := range spare[maxSpareTombstones:] {
		s.forget(o)
	}
}

func (s *State) forget(o *owner) {
	delete(s.owners, o.Ref)
	delete(s.changedOwners, o.Ref)
}
