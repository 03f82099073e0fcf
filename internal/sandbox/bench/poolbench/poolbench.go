// Package poolbench measures a built edgesync between a real API server and the
// stand-in Edge-LB, beside a bare client that does the least that the work
// allows. It needs Linux, for /proc. docs/reference/performance.md has the method.
package poolbench

import (
	"context"

	"github.com/edgesync/edgesync/internal/sandbox/bench"
)

// Suites returns the benchmarks at their full size.
func Suites() []bench.Suite {
	return []bench.Suite{
		{Name: "pool", Run: shape{pools: 1, each: 1000, changes: 100, burst: 1000, memory: 60 << 20, proxies: true}.run},
		{Name: "idle", Beside: true, Run: func(ctx context.Context, o bench.Options) ([]bench.Row, error) { return idle(ctx, o, 1000) }},
		{Name: "foreign", Run: func(ctx context.Context, o bench.Options) ([]bench.Row, error) { return foreign(ctx, o, 10_000) }},
		{Name: "large", Run: shape{pools: 100, each: 100, changes: 100, burst: 1000, memory: 200 << 20}.run},
		{Name: "haproxy", Run: func(ctx context.Context, o bench.Options) ([]bench.Row, error) { return downstream(ctx, o, 1000) }},
	}
}

// Smoke returns a suite that is too small to measure anything, but takes every
// step of "pool" and "large".
func Smoke() bench.Suite {
	return bench.Suite{Name: "smoke", Run: shape{pools: 2, each: 3, changes: 2, burst: 4}.run}
}
