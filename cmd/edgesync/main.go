// Command edgesync keeps DC/OS Edge-LB pools in step with a Kubernetes cluster,
// and answers questions about what it has done.
package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/internal/text/display"
)

func main() {
	hideTokenFromPS()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(execute(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// errDifferences makes a command exit with 2: it worked, and found differences.
var errDifferences = errors.New("differences found")

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) (exitCode int) {
	root := newRoot()
	return runCommand(ctx, root, fromDklbArgs(root, args), stdout, stderr)
}

func runCommand(ctx context.Context, root *cobra.Command, args []string, stdout, stderr io.Writer) (exitCode int) {
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errDifferences):
		return 2
	case errors.Is(err, errFailedRemotely):
		return 1
	case isClosedStdout(err):
		return 1 // as with "| head", which is nothing to report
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
	root.SetFlagErrorFunc(withUsage)
	addGroup := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	addGroup("Install and run", newRun(), newManifests(), newDoctor(), newRelease())
	addGroup("Check a change", newPlan(), newStatus())
	addGroup("Find out what happened", newWhy(), newHistory(), newShow(), newDiff(), newRoutes(), newImpact(), newCheck(), newLog(), newExport(), newAttribute())
	addGroup("Repair a pool", newRollback(), newResume(), newRetry(), newApprove(), newPrune())
	addGroup("Maintain the store", newBackup(), newRestore(), newVerify(), newReplay(), newCompact(), newKey())
	root.AddCommand(newVersion())
	for _, newCommand := range servedCommands() {
		served, _, _ := root.Find([]string{newCommand().Name()}) // it is in a group above
		addServerFlags(served)
	}
	return root
}
