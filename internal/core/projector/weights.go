package projector

import (
	"math"
	"slices"

	"github.com/edgesync/edgesync/internal/core/model"
)

// scaleWeights returns the weights within HAProxy's range whose shares are
// nearest to those wanted; only 0 becomes 0. Of equally near ones it takes the
// smallest, since round robin starts over at each reload and is exact only
// after a whole round.
func scaleWeights(wanted []int) []int {
	most := slices.Max(wanted)
	total := sum(wanted)
	if most == 0 {
		return wanted
	}
	var best []int
	least := math.Inf(1)
	for top := 1; top <= model.MaxWeight && least > 0; top++ {
		weights := stretch(wanted, most, top)
		scaled := sum(weights)
		worst := int64(0)
		for i, w := range weights {
			off := int64(w)*int64(total) - int64(wanted[i])*int64(scaled)
			worst = max(worst, off, -off)
		}
		if off := float64(worst) / float64(scaled); off < least {
			best, least = weights, off
		}
	}
	return best
}

// hashWeights returns weights that add up to about MaxWeight. A server's points
// on the hash ring go with its weight, so on a fixed scale a step in the weights
// moves only the clients that it has to.
func hashWeights(wanted []int) []int { return stretch(wanted, sum(wanted), model.MaxWeight) }

// stretch multiplies weights by to/from.
func stretch(weights []int, from, to int) []int {
	out := make([]int, len(weights))
	for i, w := range weights {
		if w > 0 {
			out[i] = max(1, (w*to+from/2)/from)
		}
	}
	return out
}

func sum(weights []int) (total int) {
	for _, w := range weights {
		total += w
	}
	return total
}
