package replica

import (
	"slices"
	"testing"
	"time"
)

// FuzzAdopt requires that any note leads to events that the log takes, and to no
// more of them at the second look.
func FuzzAdopt(f *testing.F) {
	newStandby := func() log {
		l := newLog()
		l.put("a", "first", "81")
		l.put("b", "second", "82")
		l.taint("b")
		return l
	}
	leader, now := newStandby(), time.Date(2026, 3, 1, 14, 5, 0, 0, time.UTC)
	leader.taint("a")
	n := leader.note()
	f.Add(format(n))
	n.Held, n.Retained = append(n.Held, ingress("c")), append(n.Retained, ingress("d"))
	f.Add(format(n))
	f.Add(format(&removals{Made: now, Owners: n.Held}))
	// A taint without its pool, and two for one object.
	n.Taints[0].Pool = ""
	f.Add(format(n))
	n.Taints = slices.Repeat(leader.note().Taints, 2)
	n.Taints[0].Version = "other"
	f.Add(format(n))

	f.Fuzz(func(t *testing.T, value string) {
		l := newStandby()
		batch := AdoptRemovals(l.State, map[string]string{removalsKey + "x": value}, now)
		n := parse[note](value)
		if n != nil {
			batch = append(batch, n.adopt(l.State, false)...)
		}
		for _, e := range batch {
			if err := e.Validate(); err != nil {
				t.Fatalf("the log would refuse %+v: %v", e, err)
			}
		}
		l.add(batch...)
		if n != nil {
			if again := n.adopt(l.State, false); len(again) > 0 {
				t.Errorf("adopting it again gives %+v", again)
			}
		}
	})
}
