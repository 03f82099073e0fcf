package migrations

import (
	"slices"
	"testing"

	bolt "go.etcd.io/bbolt"
)

// AddStep makes this a later release until the test ends, which must not be a
// parallel one.
func AddStep(t *testing.T, step func(*bolt.Tx) error) {
	released := steps
	steps = append(slices.Clone(steps), step)
	t.Cleanup(func() { steps = released })
}
