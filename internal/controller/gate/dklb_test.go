package gate

import (
	"fmt"
	"testing"
	"time"
)

func TestDklbsLockCountsForAsLongAsItIsRenewed(t *testing.T) {
	start := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	record := func(holder string, renewed time.Duration) string {
		return fmt.Sprintf(`{"holderIdentity":%q,"leaseDurationSeconds":15,"renewTime":%q}`, holder, start.Add(renewed).Format(time.RFC3339))
	}
	type look struct {
		at     time.Duration
		record string
		held   bool
	}
	const s = time.Second
	for name, looks := range map[string][]look{
		"none":             {{0, "", false}},
		"released":         {{0, record("", 0), false}},
		"abandoned":        {{0, record("a", -time.Hour), false}},
		"stops":            {{0, record("a", 0), true}, {14 * s, record("a", 0), true}, {15 * s, record("a", 0), false}},
		"starts later":     {{0, "", false}, {2 * s, record("a", 2*s), true}},
		"its clock is out": {{0, record("a", -60*s), true}, {2 * s, record("a", -58*s), true}, {16 * s, record("a", -58*s), true}},
		"from the future":  {{0, record("a", time.Hour), true}, {15 * s, record("a", time.Hour), false}},
	} {
		var lock DklbLock
		for _, l := range looks {
			if reason := lock.Observe(l.record, start.Add(l.at)); (reason != "") != l.held {
				t.Errorf("%s: after %s the hold is %q", name, l.at, reason)
			}
		}
	}
}
