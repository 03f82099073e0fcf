package sim

import (
	"errors"
	"slices"
	"testing"

	"github.com/edgesync/edgesync/internal/sandbox/checker"
)

// RuleOf returns the rule that a run has broken, or 0 for any other error.
func RuleOf(err error) checker.Rule {
	if v := new(checker.Violation); errors.As(err, &v) {
		return v.Rule
	}
	return 0
}

// Shrink returns a smaller scenario that still breaks the rule which a run of s
// has broken, and its run. If the failure does not come again, that
// is s and the run that was given.
func Shrink(t *testing.T, s Scenario, failed Result) (Scenario, Result) {
	// The order of goroutines is not the seed's, so one run that passes says little.
	accept := func(candidate Scenario, tries int) bool {
		for range tries {
			if result := Run(t, candidate); result.Err != nil && RuleOf(result.Err) == RuleOf(failed.Err) {
				s, failed = candidate, result
				return true
			}
		}
		return false
	}
	if !accept(s, 20) {
		return s, failed
	}
	for _, simplify := range []func(*Scenario){
		func(s *Scenario) { s.Newcomer = false },
		func(s *Scenario) { s.Replicas = 1 },
		func(s *Scenario) { s.Clusters = 1 },
		func(s *Scenario) { s.Finalizers = false },
		func(s *Scenario) { s.Policy = false },
		func(s *Scenario) { s.HandMade = false },
	} {
		candidate := s
		simplify(&candidate)
		accept(candidate, 2)
	}
	for size := max(1, len(s.Steps)/4); size > 0; size /= 2 {
		for end := len(s.Steps); end > 0; end -= size {
			accept(s.without(max(0, end-size), end), 1)
		}
	}
	return s, failed
}

// without leaves some steps out, and the others at their times.
func (s Scenario) without(from, to int) Scenario {
	steps := slices.Clone(s.Steps)
	for i := from; i < to && to < len(steps); i++ {
		steps[to].After += steps[i].After
	}
	s.Steps = slices.Delete(steps, from, to)
	return s
}
