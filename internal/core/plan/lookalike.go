package plan

import (
	"slices"
	"strings"
	"unicode"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/text/spelling"
)

// Lookalike returns the existing pool whose name is one typo away from that of a pool
// which is about to be created, or "".
func Lookalike(desired *model.Pool, existing []string) string {
	if model.IsGeneratedPoolName(desired.Settings, desired.Name) {
		return ""
	}
	for _, other := range slices.Sorted(slices.Values(existing)) {
		numbered := withoutDigits(other) == withoutDigits(desired.Name)
		if !numbered && spelling.Distance(desired.Name, other) == 1 {
			return other
		}
	}
	return ""
}

func withoutDigits(name string) string {
	return strings.Join(strings.FieldsFunc(name, unicode.IsDigit), "")
}

// LookalikeProblems returns a warning for each owner that names the new pool.
func LookalikeProblems(desired *model.Pool, other string) (problems []events.Problem) {
	for i := range desired.Owners {
		o := &desired.Owners[i]
		if other != "" && o.State == model.Active && !slices.Contains(desired.Joining, o.Ref) {
			problems = append(problems, model.PoolNameWarning.Problem(o.Ref,
				"pool %q is new, and has an address of its own; if you meant pool %q, correct the name", desired.Name, other))
		}
	}
	return problems
}
