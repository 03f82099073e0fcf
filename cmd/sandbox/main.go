// Sandbox runs edgesync against stand-ins on loopback. It is a tool for trying
// and developing edgesync, and no part of a deployment.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"
)

// interrupted is the exit code of a demo that was cut short, as a shell has it.
const interrupted = 130

func main() { os.Exit(run()) }

func run() int {
	// Each of these would otherwise end the process before it has cleaned up.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()

	root := &cobra.Command{
		Use:               "sandbox",
		Short:             "Run edgesync against stand-ins on loopback",
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.AddCommand(demoCommand(), benchCommand())
	switch err := root.ExecuteContext(ctx); {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		fmt.Fprintln(os.Stderr, "sandbox: interrupted")
		return interrupted
	default:
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		return 1
	}
}

func demoCommand() *cobra.Command {
	var o demoOptions
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Show edgesync routing requests and surviving kill -9",
		Long: `Start etcd, kube-apiserver, a stand-in Edge-LB with HAProxy, and edgesync. Apply
the examples and a stock Helm chart with HTTPS, send requests through, kill
edgesync, change things, and watch it catch up. Every answer is checked, and a
wrong one ends the demo with an error.

Without an API server, edgesync follows a folder of manifests. The chart needs
that server, and Helm. Without HAProxy, the pools are shown in place of requests.`,
		Example: "  sandbox demo\n  sandbox demo --exit",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.resolve(); err != nil {
				return err
			}
			return runDemo(cmd.Context(), o, cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&o.exit, "exit", false, "end after the tour instead of staying up")
	flags.StringVar(&o.binary, "edgesync", "", "the edgesync binary (default: the one beside this program)")
	flags.StringVar(&o.examples, "examples", "examples", "the folder of examples")
	flags.StringVar(&o.haproxy, "haproxy", "", "the HAProxy binary (default: from .tools, PATH or /usr/sbin)")
	flags.DurationVar(&o.patience, "timeout", defaultPatience, "how long to wait for each answer")
	return cmd
}

// resolve makes the paths absolute, so that printed lines work in any folder.
func (o *demoOptions) resolve() (err error) {
	if o.binary, err = findBinary(o.binary); err != nil {
		return err
	}
	o.examples, err = existing(o.examples, "run this at the top of the checkout, or give --examples")
	return err
}

// findBinary returns the given edgesync, or else the one beside this program.
func findBinary(given string) (string, error) {
	if given == "" {
		self, err := os.Executable()
		if err != nil {
			return "", err
		}
		given = filepath.Join(filepath.Dir(self), "edgesync")
	}
	return existing(given, "run make build, or give --edgesync")
}

func existing(path, hint string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
		return "", fmt.Errorf("%s does not exist\nhint: %s", path, hint)
	}
	return path, nil
}
