package diff

import "sort"

// pair is an item's index in two lists, or -1 for a list that lacks it.
type pair struct {
	before, after int
	moved         bool
}

func (p pair) placed(at Change) Change {
	if p.moved {
		at.From = p.before + 1
		at.To = p.after + 1
	}
	return at
}

// align pairs the items of two lists by the first key, those that are left by
// the next, and so on. As few pairs as possible count as moved. The result is
// in the order of after, with each removed item near where it was.
func align[T any](before, after []T, keys ...func(T) string) []pair {
	source := make([]int, len(after))
	for j := range source {
		source[j] = -1
	}
	taken := make([]bool, len(before))
	for _, key := range keys {
		free := map[string][]int{}
		for i, v := range before {
			if !taken[i] {
				k := key(v)
				free[k] = append(free[k], i)
			}
		}
		for j, v := range after {
			if source[j] >= 0 || len(free) == 0 {
				continue
			}
			if k := key(v); len(free[k]) > 0 {
				source[j], free[k] = free[k][0], free[k][1:]
				taken[source[j]] = true
			}
		}
	}

	stays := longestRun(source)
	pairs := make([]pair, 0, len(after))
	next := 0
	removals := func() {
		for ; next < len(before) && !taken[next]; next++ {
			pairs = append(pairs, pair{before: next, after: -1})
		}
	}
	skipTo := func(end int) {
		removals()
		for next < end {
			next++
			removals()
		}
	}
	removals()
	for j, i := range source {
		if stays[j] {
			skipTo(i)
		}
		pairs = append(pairs, pair{i, j, i >= 0 && !stays[j]})
		if stays[j] {
			skipTo(i + 1)
		}
	}
	skipTo(len(before))
	return pairs
}

// longestRun marks a longest rising subsequence of the values that are not
// negative.
func longestRun(values []int) []bool {
	var ends []int // ends[n] is where the best run of n+1 values ends
	previous := make([]int, len(values))
	for j, v := range values {
		if v < 0 {
			continue
		}
		n := sort.Search(len(ends), func(n int) bool { return values[ends[n]] >= v })
		previous[j] = -1
		if n > 0 {
			previous[j] = ends[n-1]
		}
		if n == len(ends) {
			ends = append(ends, j)
		}
		ends[n] = j
	}
	marked := make([]bool, len(values))
	if len(ends) > 0 {
		for j := ends[len(ends)-1]; j >= 0; j = previous[j] {
			marked[j] = true
		}
	}
	return marked
}
