// Package logbench measures the log: appends, its size on disk, and the commands
// that read it, at two lengths. It is never linked into edgesync.
package logbench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/bench"
	"github.com/edgesync/edgesync/internal/sandbox/world"
)

// Suites returns the benchmarks of the log.
func Suites() []bench.Suite {
	full := sizes{sites: 1000, short: 100_000, long: 1_000_000}
	return []bench.Suite{{Name: "append", Run: full.runAppend}, {Name: "log", Run: full.runLog}}
}

// sizes are those of the cluster, and of the two logs that are compared.
type sizes struct {
	sites       int
	short, long events.Seq
}

// subject is a log in the data folder of a sandbox.
type subject struct {
	*Log
	*world.World
}

func newSubject(ctx context.Context, o bench.Options, sites int, length events.Seq) (*subject, error) {
	o.Say("writing a log of %s events", bench.Count(int(length)))
	w, err := world.Start(world.Options{Binary: o.Binary, Framework: cluster})
	if err != nil {
		return nil, err
	}
	log, err := Write(ctx, w.DataDir(), sites, length)
	if err != nil {
		w.Close()
		return nil, err
	}
	return &subject{log, w}, nil
}

func (z sizes) runLog(ctx context.Context, o bench.Options) (rows []bench.Row, err error) {
	short, err := newSubject(ctx, o, z.sites, z.short)
	if err != nil {
		return nil, err
	}
	defer short.Close()
	long, err := newSubject(ctx, o, z.sites, z.long)
	if err != nil {
		return nil, err
	}
	defer long.Close()

	c := comparison{o, short, long, bench.Count(int(z.short)), bench.Count(int(z.long))}
	// A restart adds to the log, so it comes last.
	for _, measure := range []func(context.Context) ([]bench.Row, error){c.disk, c.queries, c.passes, c.impact, c.restarts} {
		more, err := measure(ctx)
		rows = append(rows, more...)
		if err != nil {
			return rows, err
		}
	}
	return rows, nil
}

// comparison is of a long log with a short one.
type comparison struct {
	bench.Options
	short, long         *subject
	shortName, longName string
}

func (c comparison) disk(context.Context) ([]bench.Row, error) {
	size, err := storeSize(c.long.DataDir())
	each := size / int64(c.long.Head)
	return []bench.Row{bench.AtMost(fmt.Sprintf("Disk for each of %s events", c.longName), int(each), 1000, " B")}, err
}

func storeSize(dir string) (int64, error) {
	info, err := os.Stat(filepath.Join(dir, "edgesync.db"))
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// inScratch runs f in a folder that is then removed.
func inScratch(f func(dir string) error) error {
	dir, err := os.MkdirTemp("", "edgesync-bench-")
	if err != nil {
		return err
	}
	return errors.Join(f(dir), os.RemoveAll(dir))
}
