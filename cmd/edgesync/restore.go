package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/archive"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/text/display"
	"github.com/edgesync/edgesync/migrations"
	"github.com/edgesync/edgesync/store"
)

// restoreReport is the output of restore.
type restoreReport struct {
	DataDir string     `json:"dataDir"`
	Head    store.Head `json:"head"`
	// Series is the one that was taken from an archive.
	Series string `json:"series,omitempty"`
	// Replaced is where the store that was there has been kept.
	Replaced string `json:"replaced,omitempty"`
}

func newRestore() *cobra.Command {
	var f readFlags
	var force bool
	var expected expectedHeads
	var keys publicKeys
	cmd := &cobra.Command{
		Use:   "restore FILE|ARCHIVE",
		Short: "Make a backup or an archive the store of a data folder",
		Long: `Verify the backup in FILE, or on stdin for "-", and make it the store in
--data-dir. No daemon may be running there. A store that is there is replaced only
with --force, and is then kept beside the new one.

An ARCHIVE is what "run --archive" wrote, or one series in that. Of several series,
the one with the latest record up to --to is taken.

A daemon that starts on an old backup lists the cluster and reads each pool afresh
before it writes anything.

` + momentHelp,
		Example: `  edgesync restore /backups/monday.db
  gunzip < monday.db.gz | edgesync restore - --force
  edgesync restore s3://audit/edgesync --key "$(cat master-1.pub)" --to "2h ago"`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var report restoreReport
			if report.DataDir, err = f.folder(); err != nil {
				return err
			}
			var backup io.ReadCloser
			switch source := args[0]; {
			case archive.Is(source):
				backup, report.Series, err = backupFromArchive(cmd, source, keys)
			case len(keys) > 0 || cmd.Flag("to").Changed:
				err = fmt.Errorf("--key and --to are for an archive, and %s has no segments; leave them out for a backup", source)
			case source == "-":
				backup = io.NopCloser(cmd.InOrStdin())
			default:
				backup, err = os.Open(source)
			}
			if err != nil {
				return err
			}
			defer backup.Close()
			var verdict *journal.Verdict
			var state *projector.State
			report.Replaced, err = store.Restore(cmd.Context(), report.DataDir, backup, force, func(s *store.Store) (err error) {
				if verdict, err = journal.Accept(cmd.Context(), s, expected...); err == nil {
					state, _, err = journal.State(s.Reader, verdict.Head.Seq)
				}
				if err == nil {
					_, err = s.Append(nil, events.Event{Type: events.StoreRestored})
				}
				return err
			})
			if err != nil {
				return restoreError(args[0], err)
			}

			for _, fault := range verdict.Faults {
				display.Linef(cmd.ErrOrStderr(), "note: %s; the daemon will make it again", fault.Reason)
			}
			warnOfPins(cmd.ErrOrStderr(), state)
			out := cmd.OutOrStdout()
			report.Head = verdict.Head
			if f.output == jsonOutput {
				return display.JSON(out, report)
			}
			display.Linef(out, "restored the store, up to sequence %d, in %s", report.Head.Seq, report.DataDir)
			if report.Replaced != "" {
				display.Linef(out, "the store that was there is now %s", report.Replaced)
			}
			display.Linef(out, "head %s", report.Head)
			return nil
		},
	}
	f.register(cmd)
	cmd.Flag("data-dir").Usage = dataFolderUsage
	expected.register(cmd)
	keys.register(cmd)
	cmd.Flags().String("to", "", "restore an archive only up to this `moment`")
	cmd.Flags().BoolVar(&force, "force", false, "replace the store that is there, and keep it beside the new one")
	return cmd
}

// warnOfPins names the rollbacks that a backup brings back. Only the ConfigMap can
// tell a daemon whether one is still in force.
func warnOfPins(w io.Writer, state *projector.State) {
	for _, name := range state.Pools() {
		if d := state.Pin(name); d != nil {
			display.Linef(w, "warning: the backup pins pool %q to revision %s; unless the cluster's ConfigMap confirms or lifts that, "+
				`the pool's entries stay as they are until "edgesync resume" or another rollback`, name, d.Pin.Revision)
		}
		for _, d := range state.ObjectPins(name) {
			display.Linef(w, "warning: the backup pins %s to revision %s; unless the cluster's ConfigMap confirms or lifts that, "+
				"its entries stay as they are until %q or another rollback", d.Object(), d.Pin.Revision, model.ResumeCommand(name, d.Object()))
		}
	}
}

// restoreError gives the next step itself where the usual hint would not fit.
func restoreError(file string, err error) error {
	var next string
	switch {
	case errors.Is(err, fs.ErrExist):
		next = "replace it with --force, which keeps it beside the new one"
	case errors.Is(err, syscall.EISDIR):
		next = "that folder has no segments; name an archive, or a backup file"
	case errors.Is(err, store.ErrInUse):
		next = "stop the daemon first"
	case errors.Is(err, store.ErrDamaged), errors.Is(err, migrations.ErrForeign):
		next = "the store was not changed; unpack the file if it is compressed, or try another backup"
	default:
		return fmt.Errorf("restore %s: %w", file, err)
	}
	return fmt.Errorf("restore %s: %s\nhint: %s", file, err.Error(), next)
}
