// Package poolbench measures a built edgesync between a real API server and the
// stand-in Edge-LB, beside a bare client that does the least that the work
// allows. It needs Linux, for /proc. docs/reference/performance.md has the method.
package poolbench

import (
	"github.com/edgesync/edgesync/internal/sandbox/bench"
)

// Suites returns the benchmarks at their full size.
func Suites() []bench.Suite {
	return []bench.Suite{
		{Name: "pool", Run: shape{each: 1000, changes: 40, burst: 1000, proxies: true}.run},
		{Name: "stock", Run: stock},
		{Name: "edit", Run: edit},
		{Name: "idle", Beside: true, Run: idle},
		{Name: "record", Beside: true, Run: record},
		{Name: "churn", Run: churn},
		{Name: "foreign", Run: foreign},
		{Name: "scale", Run: scale},
		{Name: "haproxy", Run: downstream},
	}
}

// Smoke returns a suite that is too small to measure anything, but takes every
// step of "pool".
func Smoke() bench.Suite {
	return bench.Suite{Name: "smoke", Run: shape{each: 4, changes: 1, burst: 2}.run}
}
