package moment

import (
	"fmt"
	"time"
)

// When is a time, or the span in which it lies if the log cannot tell exactly.
type When struct {
	// Earliest and Latest are the same for what was seen as it happened.
	// Earliest is zero if the log gives no bound.
	Earliest time.Time `json:"earliest,omitzero"`
	Latest   time.Time `json:"latest"`
	// Blind says why they differ, and is empty if they do not.
	Blind string `json:"blind,omitempty"`
}

// Exactly returns the When of something that was seen as it happened.
func Exactly(t time.Time) When { return When{Earliest: t, Latest: t} }

// String writes the time in the local zone, to follow a verb.
func (w When) String() string {
	switch {
	case w.Blind == "":
		return "at " + LocalClock(w.Latest)
	case w.Earliest.IsZero():
		return fmt.Sprintf("at some time before %s (%s)", LocalClock(w.Latest), w.Blind)
	case LocalClock(w.Earliest) == LocalClock(w.Latest):
		return fmt.Sprintf("around %s (%s)", LocalClock(w.Latest), w.Blind)
	}
	return fmt.Sprintf("between %s and %s (%s)", LocalClock(w.Earliest), LocalClock(w.Latest), w.Blind)
}

// LocalClock is [Clock] in the local zone.
func LocalClock(t time.Time) string { return Clock(t.Local()) }
