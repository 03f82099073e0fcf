package routes

import "testing"

func TestPercentIsANumberThatJSONCanHold(t *testing.T) {
	for share, want := range map[string]float64{"80%": 80, "33.3%": 33.3, "0%": 0, "NaN%": 0, "Inf%": 0, "most": 0} {
		if got := readPercent(share); got != want {
			t.Errorf("%q gives %v, want %v", share, got, want)
		}
	}
}
