package main

import (
	"fmt"
	"io"
	"math"
	"os"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/internal/controller/admin"
	"github.com/edgesync/edgesync/internal/inspect/attribution"
	"github.com/edgesync/edgesync/internal/source/auditlog"
	"github.com/edgesync/edgesync/internal/text/display"
)

// attributeReport is the output of attribute.
type attributeReport struct {
	AuditEvents int `json:"auditEvents"`
	attribution.Totals
	// Appended counts the attributions that are new or, in a dry run, would be.
	Appended int  `json:"appended"`
	DryRun   bool `json:"dryRun"`
}

func newAttribute() *cobra.Command {
	var f readFlags
	var report attributeReport
	cmd := &cobra.Command{
		Use:   "attribute FILE...",
		Short: "Name the user behind each change, from Kubernetes audit logs",
		Long: `Read Kubernetes audit logs, and append to the log who made each of its changes,
whether or not the daemon runs. A file may be gzipped, and - is stdin. Give the
files of every API server. They can come in any order, and more than once.
Nothing of a request's body is kept.`,
		Example: `  edgesync attribute /var/log/kubernetes/audit*.log*
  ssh control-1 cat /var/log/kubernetes/audit.log | edgesync attribute -`,
		Args: takes(1, math.MaxInt),
		RunE: func(cmd *cobra.Command, files []string) error {
			dir, err := f.folder()
			if err != nil {
				return err
			}
			log, err := f.open()
			if err != nil {
				return err
			}
			matcher, err := attribution.NewMatcher(cmd.Context(), log)
			if err != nil {
				return err
			}
			for _, name := range files {
				lines, err := readAuditLog(cmd, name, matcher.Add)
				if err != nil {
					return err
				}
				report.AuditEvents += lines
			}
			batch, totals := matcher.Result()
			report.Totals = totals
			report.Appended = len(batch)
			if !report.DryRun {
				if report.Appended, err = admin.Attribute(cmd.Context(), dir, batch); err != nil {
					return err
				}
			}
			if f.output == jsonOutput {
				return display.JSON(cmd.OutOrStdout(), report)
			}
			report.print(cmd.OutOrStdout())
			return nil
		},
	}
	f.register(cmd)
	cmd.Flag("data-dir").Usage = dataFolderUsage
	cmd.Flags().BoolVar(&report.DryRun, "dry-run", false, "count what would be appended, and change nothing")
	return cmd
}

func readAuditLog(cmd *cobra.Command, name string, visit func(auditlog.Write)) (lines int, err error) {
	source := cmd.InOrStdin()
	if name == "-" {
		name = "stdin"
	} else {
		file, err := os.Open(name)
		if err != nil {
			return 0, err
		}
		defer file.Close()
		source = file
	}
	totals, err := auditlog.Read(cmd.Context(), source, visit)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", name, err)
	}
	if totals.CutShort {
		display.Linef(cmd.ErrOrStderr(), "note: the last line of %s is incomplete, and is left out", name)
	}
	return totals.Lines, nil
}

func (r attributeReport) print(w io.Writer) {
	verb := "appended"
	if r.DryRun {
		verb = "would append"
	}
	display.Linef(w, "read %s, and %s %s", display.Count(r.AuditEvents, "audit event"), verb, display.Count(r.Appended, "attribution"))
	display.Linef(w, "of %s in the log: %d exact, %d probable, %d that several requests fit, %d that none fits",
		display.Count(r.Changes, "change"), r.Exact, r.Probable, r.Several, r.Unmatched)
}
