package wait

import (
	"testing"
	"time"
)

func TestTimeThatIsAheadCountsFromItsFirstSight(t *testing.T) {
	var p Past
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		name              string
		logged, now, want time.Duration
	}{
		{"a past time stands", -time.Minute, 0, -time.Minute},
		{"one ahead is now", time.Hour, 0, 0},
		{"and stays there", time.Hour, time.Minute, 0},
		{"another has its own moment", 2 * time.Hour, time.Minute, time.Minute},
		{"no wait begins again when the clock passes it", time.Hour, time.Hour + time.Second, 0},
		{"it is forgotten long after", time.Hour, 3 * memory, time.Hour},
	} {
		if got := p.Of(start.Add(c.logged), start.Add(c.now)).Sub(start); got != c.want {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}
