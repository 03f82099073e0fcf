package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/internal/core/policy"
	"github.com/edgesync/edgesync/internal/inspect/check"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/text/display"
	"github.com/edgesync/edgesync/internal/text/textfile"
	"github.com/edgesync/edgesync/internal/text/yamldoc"
)

func newCheck() *cobra.Command {
	var f readFlags
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Find out whether statements about requests hold, or always held",
		Long: `Go through all requests that each check of a file is about, at a moment or over
a span. A breach comes with an example, its times and its cause. The exit code is
0 if all hold, 2 for a breach, and 1 for an error or if that cannot be told.
The file - is standard input. A backup or an archive is checked up to its end,
unless you give --at or --until.

  checks:
    - name: admin is internal
      requests: admin.example.com  # or a wildcard; perhaps with :PORT and /PREFIX
      onlyFrom: [10.0.0.0/8]       # or goesTo, httpsOnly, unreachable

` + momentHelp,
		Example: `  edgesync check checks.yaml
  edgesync check checks.yaml --since 2026-01-01 --until 2026-04-01`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			checks, err := readChecks(args[0], cmd.InOrStdin())
			if err != nil {
				return err
			}
			logs, err := f.openLogs(cmd.Context())
			if err != nil {
				return err
			}
			defer f.close()
			span, err := spanOf(cmd, logs)
			if err != nil {
				return err
			}
			namesEnd := cmd.Flags().Changed("at") || cmd.Flags().Changed("until")
			if !namesEnd && f.isCopy(logs) {
				if span, err = endWithLog(cmd, logs, span); err != nil {
					return err
				}
			}
			report, err := check.Over(cmd.Context(), span, checks)
			if err != nil {
				return err
			}

			if f.output == jsonOutput {
				err = display.JSON(cmd.OutOrStdout(), report)
			} else {
				report.Write(cmd.OutOrStdout(), !span.IsInstant())
			}
			switch {
			case err != nil || report.Verdict == check.Holds:
				return err
			case report.Verdict == check.Breached:
				return errDifferences
			}
			return errors.New("no breach is certain, but not every check is known to hold; the output says why")
		},
	}
	f.register(cmd)
	registerSpan(cmd)
	return cmd
}

// endWithLog moves the end of a span from now, of which a backup or an archive can
// tell nothing, to the end of its log. A span that starts after that stays.
func endWithLog(cmd *cobra.Command, logs *moment.Logs, span moment.Span) (moment.Span, error) {
	end, err := logs.End()
	switch {
	case err != nil:
		return span, err
	case !cmd.Flags().Changed("since"):
		span = logs.Instant(end)
	case span.Start.After(end):
		return span, nil
	default:
		span.End = end
	}
	display.Linef(cmd.ErrOrStderr(), "note: this is as of %s, where the log ends; nothing later is checked", moment.LocalClock(end.Time))
	return span, nil
}

// readInput reads stdin for the path "-", unless that is nil.
func readInput(path string, stdin io.Reader) ([]byte, error) {
	if path == "-" && stdin != nil {
		return textfile.Read(stdin, maxConfigSize)
	}
	return textfile.ReadFile(path, maxConfigSize)
}

func readChecks(path string, stdin io.Reader) (checks []policy.Check, err error) {
	text, err := readInput(path, stdin)
	if err != nil {
		return nil, fmt.Errorf("checks: %w", err)
	}
	parse := yamldoc.One
	if yamldoc.IsJSON(path) {
		parse = yamldoc.OneJSON
	}
	root, err := asMapping(parse(text))
	if err == nil {
		checks, err = policy.ParseChecks(root)
	}
	if err != nil {
		return nil, fmt.Errorf("checks file %s: %w", path, err)
	}
	return checks, nil
}
