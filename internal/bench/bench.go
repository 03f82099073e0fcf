// Package bench is the frame of "make bench": suites that measure, and the
// table that they fill. It is never linked into edgesync.
package bench

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
)

// A Suite measures the rows that share one setup.
type Suite struct {
	// Name selects the suite in --only.
	Name string
	// Run leaves no process and no file behind. A missed target is a row, not
	// an error; a wrong result is an error.
	Run func(context.Context, Options) ([]Row, error)
}

// Options are the same for every suite.
type Options struct {
	// Binary is the path of edgesync.
	Binary string
	// Runs is how many samples a median is taken from, at least 1. A suite whose
	// runs are long may take fewer.
	Runs int
	// Progress is told what is going on. It may be nil.
	Progress io.Writer
}

// Say writes a line of progress.
func (o Options) Say(format string, args ...any) {
	if o.Progress != nil {
		fmt.Fprintf(o.Progress, format+"\n", args...)
	}
}

// Select returns the suites with these names, in their own order. No names
// means all.
func Select(suites []Suite, only []string) ([]Suite, error) {
	var names []string
	var chosen []Suite
	for _, s := range suites {
		names = append(names, s.Name)
		if len(only) == 0 || slices.Contains(only, s.Name) {
			chosen = append(chosen, s)
		}
	}
	for _, name := range only {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("there is no benchmark %q\nhint: choose from %s", name, strings.Join(names, ", "))
		}
	}
	return chosen, nil
}

// Run runs the suites one after another. With an error it also returns the
// rows so far.
func Run(ctx context.Context, suites []Suite, o Options) ([]Row, error) {
	var rows []Row
	for _, s := range suites {
		o.Say("==> %s", s.Name)
		more, err := s.Run(ctx, o)
		rows = append(rows, more...)
		if err != nil {
			return rows, fmt.Errorf("benchmark %s: %w", s.Name, err)
		}
	}
	return rows, nil
}
