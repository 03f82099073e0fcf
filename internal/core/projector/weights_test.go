package projector

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/sandbox/seeded"
)

func TestWeightsAreExactAndSmallWhereTheyCanBe(t *testing.T) {
	for _, c := range [][2][]int{
		{{80, 20}, {4, 1}},
		{{0, 100}, {0, 1}},
		{{0, 0}, {0, 0}},
		{{500, 300, 200}, {5, 3, 2}},
		{{256, 255}, {256, 255}},
		{{1_000_000, 1}, {256, 1}},
		{{666_667, 333_333}, {2, 1}},
	} {
		if got := scaleWeights(c[0]); !slices.Equal(got, c[1]) {
			t.Errorf("%v become %v, want %v", c[0], got, c[1])
		}
	}
}

func TestScaledWeightsKeepEveryShare(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		wanted := rapid.SliceOfN(rapid.IntRange(0, 1_000_000), 1, 5).Draw(t, "")
		for _, got := range [][]int{scaleWeights(wanted), hashWeights(wanted)} {
			for i, w := range got {
				// Each of the others may have been rounded up to 1.
				off := float64(w)/float64(max(1, sum(got))) - float64(wanted[i])/float64(max(1, sum(wanted)))
				if (w == 0) != (wanted[i] == 0) || w > model.MaxWeight || math.Abs(off) > float64(len(got))/model.MaxWeight {
					t.Fatalf("%v become %v", wanted, got)
				}
			}
		}
	})
}
