package main

import (
	"slices"

	"github.com/edgesync/edgesync/internal/sandbox/bench"
	"github.com/edgesync/edgesync/internal/sandbox/bench/logbench"
	"github.com/edgesync/edgesync/internal/sandbox/bench/poolbench"
)

// benchSuites returns the benchmarks in the order of the table.
func benchSuites() []bench.Suite {
	return slices.Concat(poolbench.Suites(), logbench.Suites())
}
