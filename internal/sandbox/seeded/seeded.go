// Package seeded makes property tests repeatable. They try the same cases at
// every run, unless -rapid.seed gives another seed, or 0 for a random one.
package seeded

import (
	"flag"
	"testing"

	"pgregory.net/rapid"
)

// The command line is parsed later, and wins.
func init() {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
}

// Check is rapid.Check, with the seed that this package has set.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	rapid.Check(t, property)
}
