package main

import (
	"slices"

	"github.com/edgesync/edgesync/internal/bench"
)

// benchSuites returns the benchmarks in the order of the table.
func benchSuites() []bench.Suite {
	return slices.Concat[[]bench.Suite]()
}
