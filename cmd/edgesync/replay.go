package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/internal/core/redact"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/text/display"
)

// replayReport is the output of replay.
type replayReport struct {
	*journal.Rebuilt
	Files []poolFile `json:"files,omitempty"`
}

// poolFile is a pool that --out has written.
type poolFile struct {
	Pool string `json:"pool"`
	Path string `json:"path"`
	// Redacted counts the values that have to be put back by hand.
	Redacted int `json:"redacted,omitempty"`
}

func newReplay() *cobra.Command {
	var f readFlags
	var out string
	cmd := &cobra.Command{
		Use:   "replay",
		Short: "Rebuild desired state from the log alone, and compare it with what is stored",
		Long: `Fold the log from its start, with no snapshot's help, and compare the result with
the stored desired pools. The store is not changed. The exit code is 0 if they
agree, 2 if they differ, and 1 for an error.

--out writes each pool as POOL.json, an Edge-LB V2 document. The log has no
credentials, so a pool that had some is written as POOL.json.redacted, which
Edge-LB does not take until they have been put back.

` + momentHelp,
		Example: `  edgesync replay
  edgesync replay --data-dir monday.db --to "2026-03-01 14:05" --out pools`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			relaxGC()
			logs, err := f.openLogs(cmd.Context())
			if err != nil {
				return err
			}
			defer f.close()
			to, err := pointOf(cmd, logs, "to")
			if err == nil && cmd.Flag("out").Changed {
				err = checkEmptyFolder(out)
			}
			if err != nil {
				return err
			}
			if !cmd.Flag("to").Changed {
				to.Seq = 0 // the end, wherever a running daemon has taken that by then
			}
			var report replayReport
			if report.Rebuilt, err = journal.Rebuild(cmd.Context(), to.Replica.Log, to.Seq); err != nil {
				return err
			}
			if out != "" {
				if report.Files, err = writePools(report.Rebuilt, out); err != nil {
					return fmt.Errorf("--out: %w", err)
				}
			}

			if len(report.Files) > 0 && report.Settings().EarlierRules() {
				display.Linef(cmd.ErrOrStderr(), "note: an earlier release ran then. The files are by today's rules; \"edgesync show\" has what that release desired")
			}
			for _, file := range report.Files {
				if file.Redacted > 0 {
					display.Linef(cmd.ErrOrStderr(), "warning: pool %q has %s; put the real ones into %s before use",
						file.Pool, display.Count(file.Redacted, "redacted value"), file.Path)
				}
			}
			if f.output == jsonOutput {
				err = display.JSON(cmd.OutOrStdout(), report)
			} else {
				printReplay(cmd.OutOrStdout(), report)
			}
			if err == nil && len(report.Differences) > 0 {
				display.Linef(cmd.ErrOrStderr(), "hint: the daemon goes by the log, and stores desired pools afresh when it starts")
				return errDifferences
			}
			return err
		},
	}
	f.register(cmd)
	cmd.Flags().String("to", "", "stop at this `moment` (default the end of the log)")
	cmd.Flags().StringVar(&out, "out", "", "write the pools into this `folder`, which must be new or empty")
	return cmd
}

func printReplay(w io.Writer, r replayReport) {
	from := ""
	if r.From != 0 {
		from = fmt.Sprintf(" from the checkpoint at %d", r.From)
	}
	display.Linef(w, "replayed %s%s up to sequence %d: %s", display.Count(int(r.Seq-r.From), "event"), from, r.Seq, display.Count(len(r.Pools), "pool"))
	for _, file := range r.Files {
		display.Linef(w, "wrote %s", file.Path)
	}
	for _, d := range r.Differences {
		display.Linef(w, "~ pool %s: %s", d.Pool, d.Reason)
	}
	if r.NotCompared != "" {
		display.Linef(w, "the stored desired pools were not compared: %s", r.NotCompared)
		return
	}
	display.Linef(w, "%s from the desired pools stored at sequence %d", display.Count(len(r.Differences), "difference"), r.ComparedAt)
}

// checkEmptyFolder keeps the pools of two moments from being mixed.
func checkEmptyFolder(dir string) error {
	switch entries, err := os.ReadDir(dir); {
	case dir == "":
		return errors.New("--out is empty; name a folder")
	case err != nil && !errors.Is(err, os.ErrNotExist):
		return fmt.Errorf("--out: %w", err)
	case len(entries) > 0:
		return fmt.Errorf("--out: %s already has files; name a new or an empty folder", dir)
	}
	return nil
}

// redactedNotice starts with @, so that the file is neither JSON nor YAML.
const redactedNotice = "@ Not usable yet: replace each %s...) with its real value, then remove this line.\n"

func writePools(r *journal.Rebuilt, dir string) (files []poolFile, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	for _, name := range r.Pools {
		pool, err := r.Pool(name)
		if err != nil {
			return nil, err
		}
		if pool == nil {
			continue
		}
		var doc bytes.Buffer
		if err := display.JSON(&doc, pool); err != nil {
			return nil, err
		}
		text := doc.Bytes()
		file := poolFile{name, filepath.Join(dir, url.PathEscape(name)+".json"), bytes.Count(text, []byte(redact.Marker))}
		if file.Redacted > 0 {
			file.Path += ".redacted"
			text = append(fmt.Appendf(nil, redactedNotice, redact.Marker), text...)
		}
		if err := os.WriteFile(file.Path, text, 0o600); err != nil {
			_ = os.Remove(file.Path) // half a pool must not be taken for one
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}
