package projector

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// A pool that changes without notice is neither planned nor stored again.
func TestEveryChangeToADesiredPoolIsAnnounced(t *testing.T) {
	t.Parallel()
	types := declaredTypes(t)
	for seed := range uint64(100) {
		g := &eventSource{rand.New(rand.NewPCG(seed, 1)), types, 0, time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)}
		s, known := New(), map[string]string{}
		for range 100 {
			e := g.next()
			s.Apply(e)
			announced := s.TakeChanges().Pools
			for _, name := range s.Pools() {
				var now string
				if desired := s.Desired(name); len(desired.Owners) > 0 {
					text, _ := json.Marshal([]any{desired, desired.Elsewhere})
					now = string(text)
				}
				if now != known[name] && !slices.Contains(announced, name) {
					t.Fatalf("seed %d: %s took pool %q in silence from\n%s\nto\n%s", seed, e.Type, name, known[name], now)
				}
				known[name] = now
			}
			for _, name := range announced {
				if !s.Knows(name) {
					delete(known, name)
				}
			}
		}
	}
}
