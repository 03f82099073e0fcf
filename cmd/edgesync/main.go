// Command edgesync keeps DC/OS Edge-LB pools in step with a Kubernetes cluster,
// and answers questions about what it has done.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/internal/text/display"
	"github.com/edgesync/edgesync/migrations"
	"github.com/edgesync/edgesync/store"
)

func main() {
	hideTokenFromPS()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(execute(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// errDifferences ends a command that worked, and found differences.
var errDifferences = errors.New("differences found")

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) (exitCode int) {
	root := newRoot()
	root.SetArgs(asDklbTakesThem(root, args))
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errDifferences):
		return 2
	}
	for i, line := range strings.Split(strings.TrimSpace(withoutToken(err.Error())), "\n") {
		if i == 0 {
			line = "edgesync: " + line
		}
		display.Linef(stderr, "%s", strings.ReplaceAll(line, "\t", "  "))
	}
	if hint := hintFor(err); hint != "" {
		display.Linef(stderr, "hint: %s", hint)
	}
	return 1
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "edgesync",
		Short:         "Keep Edge-LB pools in step with Kubernetes, and remember every step",
		Version:       releaseName(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %q", err, cmd.CommandPath()+" --help")
	})
	root.AddCommand(
		newRun(),
		newPlan(),
		newStatus(),
		newLog(),
		newShow(),
		newDiff(),
		newHistory(),
		newWhy(),
		newRollback(),
		newResume(),
		newRetry(),
		newApprove(),
		newPrune(),
		newRelease(),
		newReplay(),
		newVerify(),
		newExport(),
		newBackup(),
		newRestore(),
		newCompact(),
		newDoctor(),
		newManifests(),
		newVersion(),
	)
	return root
}

// asDklbTakesThem lets dklb's arguments work unchanged: it had no commands, and
// took a long flag after one dash too.
func asDklbTakesThem(root *cobra.Command, args []string) []string {
	run, _, _ := root.Find([]string{"run"}) // newRoot adds it
	isRunFlag := func(arg string) bool {
		name, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		return strings.HasPrefix(arg, "-") && run.Flags().Lookup(name) != nil
	}
	args = slices.Clone(args)
	if len(args) > 0 && isRunFlag(args[0]) {
		if cmd, _, err := root.Find(args); err != nil || cmd == root {
			args = slices.Insert(args, 0, "run")
		}
	}
	for i, arg := range args {
		if args[0] == "run" && isRunFlag(arg) && !strings.HasPrefix(arg, "--") {
			args[i] = "-" + arg
		}
	}
	return args
}

// hintFor gives the next step for the errors of packages that know no flags.
func hintFor(err error) string {
	switch {
	case errors.Is(err, store.ErrInUse):
		return "another edgesync is running on this folder; stop it, or give this one its own --data-dir"
	case errors.Is(err, store.ErrNoStore):
		return "give --data-dir the folder that \"edgesync run\" uses"
	case errors.Is(err, store.ErrOtherCluster):
		return "check --kubeconfig and --kubernetes-cluster-framework-name; a new cluster needs a new --data-dir"
	case errors.Is(err, store.ErrDamaged):
		return "restore a backup, or move the file aside and start again: the daemon then lists the cluster afresh and keeps what the pools hold"
	case errors.Is(err, store.ErrInDoubt):
		return "start the daemon again, which needs no backup and loses nothing; the kernel's log says what the disk did"
	case errors.Is(err, store.ErrUnmapped):
		return "start the daemon again, which needs no backup and loses nothing; raise any limit on its address space (ulimit -v, LimitAS=), or compact the log"
	case errors.Is(err, store.ErrCompacted):
		return "for an earlier moment, give --data-dir a backup from before the compaction"
	case errors.Is(err, store.ErrReplaced):
		return "a backup has been restored, or the store started afresh; run the command again"
	case errors.Is(err, migrations.ErrNewer):
		return "run the release that wrote it, or a later one; or go back to the copy that the upgrade left beside it"
	case errors.Is(err, migrations.ErrForeign):
		return "give --data-dir a folder of edgesync's own"
	case errors.Is(err, os.ErrPermission):
		return "run as the user that owns the file, or choose another path"
	}
	return store.DiskAdvice(err)
}
