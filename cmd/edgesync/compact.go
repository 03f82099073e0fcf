package main

import (
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/text/display"
	"github.com/edgesync/edgesync/store"
)

// compactReport is the output of compact.
type compactReport struct {
	store.Compaction
	DryRun bool `json:"dryRun"`
}

// bareMinutes matches "6m ago", which may be meant as six months and would
// delete nearly the whole log.
var bareMinutes = regexp.MustCompile(`(?i)^\s*[\d.]+\s*m\s+ago\s*$`)

func newCompact() *cobra.Command {
	var f readFlags
	var report compactReport
	cmd := &cobra.Command{
		Use:   "compact --before MOMENT",
		Short: "Remove old records, and give their disk space back",
		Long: `Replace the records before a moment by a checkpoint, whether or not the daemon
runs. That moment and every later one can still be asked for, and their records
keep their hashes. What is removed cannot be brought back: take a backup first.
What a daemon has yet to ship to its archive stays.

The store is written to a new file, so there must be room for what stays.

` + momentHelp,
		Example: `  edgesync compact --before "90 days ago" --dry-run
  edgesync compact --before 120000`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !cmd.Flag("before").Changed {
				return errors.New(`say what to keep, as in --before "90 days ago"`)
			}
			if bareMinutes.MatchString(cmd.Flag("before").Value.String()) {
				return errors.New(`--before: "m" is minutes, not months; write it out, as in "180 days ago" or "6 minutes ago"`)
			}
			dir, err := f.folder()
			if err != nil {
				return err
			}
			log, err := f.open()
			if err != nil {
				return err
			}
			before, err := oldestToKeep(cmd, log)
			if err != nil {
				return err
			}
			archived, err := log.ArchiveMark()
			if err != nil {
				return err
			}
			if keep := archived.Keep(before); keep < before {
				display.Linef(cmd.ErrOrStderr(), "note: the records from %d on stay until the daemon has shipped them to its archive, or runs without one", keep)
				before = keep
			}
			var cut store.Cut
			if report.DryRun {
				report.Compaction, err = log.PreviewCompaction(cmd.Context(), before)
			} else if cut, err = journal.Cut(cmd.Context(), log, before); err == nil {
				report.Compaction, err = store.CompactDir(cmd.Context(), dir, cut)
			}
			if err != nil {
				return err
			}
			if f.output == jsonOutput {
				return display.JSON(cmd.OutOrStdout(), report)
			}
			display.Linef(cmd.OutOrStdout(), "%s", report.summary())
			return nil
		},
	}
	f.register(cmd)
	cmd.Flag("data-dir").Usage = dataFolderUsage
	cmd.Flags().String("before", "", "the oldest `moment` to keep")
	cmd.Flags().BoolVar(&report.DryRun, "dry-run", false, "say what would be removed, and change nothing")
	return cmd
}

// oldestToKeep returns the event that was in force at --before. A moment before
// the first record is no error, so that a schedule can repeat the command.
func oldestToKeep(cmd *cobra.Command, log *store.Reader) (events.Seq, error) {
	point, err := resolveFlag(cmd, "before", func(text string, now time.Time) (moment.Point, error) {
		return moment.ResolveStart(log, text, now)
	})
	if err != nil || point.Time.IsZero() {
		return point.Seq, err
	}
	seq, earlier, err := log.SeqAt(point.Time)
	if len(earlier) > 0 && err == nil {
		return 0, fmt.Errorf("--before: the daemon's clock stepped back, so that time is after sequence %d and again after %d; give a sequence", earlier[0], seq)
	}
	return seq, err
}

func (r compactReport) summary() string {
	removed := display.Count(int(r.Removed), "record")
	switch {
	case r.Removed == 0:
		return "nothing to remove"
	case r.DryRun:
		return fmt.Sprintf("would remove %s before sequence %d; the file would go from %s to about %s", removed, r.First, fileSize(r.SizeBefore), fileSize(r.SizeAfter))
	}
	return fmt.Sprintf("removed %s before sequence %d; the file went from %s to %s", removed, r.First, fileSize(r.SizeBefore), fileSize(r.SizeAfter))
}

func fileSize(bytes int64) string {
	if bytes < 1<<20 {
		return fmt.Sprintf("%d KiB", (bytes+1023)>>10)
	}
	return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
}
