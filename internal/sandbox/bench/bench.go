// Package bench is the frame of "make bench": suites that measure, and the
// table that they fill. It is never linked into edgesync.
package bench

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// A Suite measures the rows that share one setup.
type Suite struct {
	// Name selects the suite in --only.
	Name string
	// Run leaves no process and no file behind. A missed target is a row, not
	// an error; a wrong result is an error.
	Run func(context.Context, Options) ([]Row, error)
	// Beside is for a suite that mostly waits. The next ones do not wait for it.
	Beside bool
}

// Options are the same for every suite.
type Options struct {
	// Binary is the path of edgesync.
	Binary string
	// Baseline, if set, is the path of the last release's edgesync.
	Baseline string
	// Runs is how many samples a median is taken from, at least 1. A suite whose
	// runs are long may take fewer.
	Runs int
	// Flags are given to each daemon, which otherwise has its defaults.
	Flags []string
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

// Run runs the suites in order, up to the first error. With an error it also
// returns the rows so far.
func Run(ctx context.Context, suites []Suite, o Options) ([]Row, error) {
	rows := make([][]Row, len(suites))
	group, ctx := errgroup.WithContext(ctx)
	for i, s := range suites {
		o.Say("==> %s", s.Name)
		succeeded := make(chan struct{})
		group.Go(func() (err error) {
			if rows[i], err = s.Run(ctx, o); err != nil {
				return fmt.Errorf("benchmark %s: %w", s.Name, err)
			}
			close(succeeded)
			return nil
		})
		if !s.Beside {
			select {
			case <-succeeded:
			case <-ctx.Done():
			}
		}
		if ctx.Err() != nil {
			break
		}
	}
	err := group.Wait()
	return slices.Concat(rows...), err
}
