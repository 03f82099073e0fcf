package spelling

import "testing"

func TestASwapOfNeighboursIsOneSlip(t *testing.T) {
	for word, want := range map[string]int{"web": 0, "wbe": 1, "we": 1, "webs": 1, "wab": 1, "bew": 2} {
		if got := Distance(word, "web"); got != want {
			t.Errorf("%q is %d slips from web, want %d", word, got, want)
		}
	}
}
