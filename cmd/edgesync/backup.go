package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/edgesync/edgesync/internal/text/display"
	"github.com/edgesync/edgesync/store"
)

// backupReport is the output of backup.
type backupReport struct {
	File string     `json:"file"`
	Head store.Head `json:"head"`
}

func newBackup() *cobra.Command {
	var f readFlags
	var force bool
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the store to a file, whether or not the daemon runs",
		Long: `Copy the store, as of one commit, to FILE, or to stdout for "-". The file has mode
0600 and appears whole or not at all. The daemon never waits for it. Every command
that reads takes it as --data-dir.

For stdout the copy is first made in $TMPDIR, and the report goes to stderr.`,
		Example: `  edgesync backup /backups/monday.db
  edgesync backup - | gzip > monday.db.gz`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			log, err := f.open()
			if err != nil {
				return err
			}
			report := backupReport{File: args[0]}
			out := cmd.OutOrStdout()
			switch file, isFile := out.(*os.File); {
			case report.File == "":
				return errors.New(`the backup has no name; name a file, or "-" for stdout`)
			case report.File != "-":
				report.Head, err = log.Backup(cmd.Context(), report.File, force)
			case isFile && term.IsTerminal(int(file.Fd())):
				return errors.New("stdout is a terminal, and a backup is not text; redirect it, or name a file")
			default:
				report.Head, err = log.BackupTo(cmd.Context(), out)
				out = cmd.ErrOrStderr()
			}
			switch {
			case errors.Is(err, fs.ErrExist):
				return fmt.Errorf("%w; choose another name, or replace it with --force", err)
			case err != nil:
				return err
			case f.output == jsonOutput:
				return display.JSON(out, report)
			}
			display.Linef(out, "copied the store, up to sequence %d, to %s", report.Head.Seq, report.File)
			display.Linef(out, "head %s", report.Head)
			return nil
		},
	}
	f.register(cmd)
	cmd.Flag("data-dir").Usage = "the daemon's data `folder`, or a backup file (default $EDGESYNC_DATA_DIR, else " + defaultDataDir + ")"
	cmd.Flags().BoolVar(&force, "force", false, "replace FILE if it exists")
	return cmd
}
