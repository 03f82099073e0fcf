package why

import (
	"fmt"
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/status"
)

// overrides are the reasons why a pool's entries differ from what its objects
// ask for.
type overrides struct {
	// pinOf returns the pin that decides an owner's entries, or nil.
	pinOf func(events.Ref) *status.Pin
	kept  []status.Kept
}

func (in *inquiry) overridesOf(pool string) overrides {
	g, known := in.overrides[pool]
	if !known {
		st := status.Safeguards(in.Moment, pool)
		g = overrides{st.PinOf, st.Kept()}
		in.overrides[pool] = g
	}
	return g
}

// keptOwner returns nil for an owner that is not kept.
func (g overrides) keptOwner(owner events.Ref) *status.Kept {
	if i := slices.IndexFunc(g.kept, func(s status.Kept) bool { return s.Owner == owner }); i >= 0 {
		return &g.kept[i]
	}
	return nil
}

// lostToLeftover is for a claim in conflict with the route's owner. It returns
// "" unless that owner is gone.
func (t *tracer) lostToLeftover(a *Answer) (Loss, string) {
	if a.Kept == nil {
		return "", ""
	}
	loss := map[status.KeptKind]Loss{status.KeptHeld: Held, status.KeptRetained: Retained}[a.Kept.Kind]
	return loss, fmt.Sprintf("%s is gone, but has the route until %q", a.Owner, a.Kept.Command)
}

func (a *Answer) keptFacts() (facts []Fact) {
	if a.Pin != nil {
		facts = append(facts, Fact{Label: "pinned", Text: a.Pin.Explain(a.Pool), Warning: true})
	}
	if a.Kept != nil {
		facts = append(facts, Fact{Label: "kept", Text: a.Kept.String(), Warning: true})
	}
	return facts
}
