package main

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/internal/sandbox/bench"
)

func benchCommand() *cobra.Command {
	var o bench.Options
	var only []string
	cmd := &cobra.Command{
		Use:   "bench [-- FLAGS OF EDGESYNC RUN]",
		Short: "Measure edgesync against its targets",
		Long: `Run the benchmarks and print a Markdown table of each measurement beside its
floor and its target. A missed target is marked, and is no error. Nothing else
should be running on the machine. docs/reference/performance.md has the method.`,
		Example: "  sandbox bench\n  sandbox bench --only pool --runs 9\n  sandbox bench --only scale -- --pprof-listen 127.0.0.1:6060",
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() == 0 {
				return nil
			}
			return cobra.NoArgs(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			chosen, err := bench.Select(benchSuites(), only)
			if err != nil {
				return err
			}
			if o.Runs < 1 {
				return fmt.Errorf("--runs is %d, and must be at least 1", o.Runs)
			}
			if o.Binary, err = findBinary(o.Binary); err != nil {
				return err
			}
			if o.Baseline != "" {
				if o.Baseline, err = existing(o.Baseline, "run make bench, which builds it"); err != nil {
					return err
				}
			}
			o.Flags = args
			o.Progress = cmd.ErrOrStderr()
			o.Say("%s, %s/%s, %d cores", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
			rows, err := bench.Run(cmd.Context(), chosen, o)
			if len(rows) == 0 {
				return err
			}
			return errors.Join(err, bench.Write(cmd.OutOrStdout(), rows))
		},
	}
	var names []string
	for _, s := range benchSuites() {
		names = append(names, s.Name)
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&only, "only", nil, fmt.Sprintf("run only these of %v", names))
	flags.IntVar(&o.Runs, "runs", 5, "how many runs a median is taken from")
	flags.StringVar(&o.Binary, "edgesync", "", "the edgesync binary (default: the one beside this program)")
	flags.StringVar(&o.Baseline, "baseline", "", "the last release's binary, to compare the CPU time of a change with")
	return cmd
}
