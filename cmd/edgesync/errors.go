package main

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/migrations"
	"github.com/edgesync/edgesync/store"
)

// takes checks the number of a command's arguments.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return withUsage(cmd, errors.New("an argument is missing"))
		case len(args) > most:
			return withUsage(cmd, fmt.Errorf("unexpected argument %q", args[most]))
		}
		return nil
	}
}

// withUsage adds to the error of a wrong call how to call the command.
func withUsage(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nusage: %s\nhint: see %q", err, cmd.UseLine(), cmd.CommandPath()+" --help")
}

func isClosedStdout(err error) bool {
	failed, isFile := errors.AsType[*os.PathError](err)
	return isFile && failed.Path == os.Stdout.Name() && errors.Is(err, syscall.EPIPE)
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
		return "restore a backup, or move the file aside and start again: the daemon then lists the cluster afresh and keeps the pools' entries"
	case errors.Is(err, store.ErrInDoubt):
		return "start the daemon again, which needs no backup and loses nothing; the kernel's log says what the disk did"
	case errors.Is(err, store.ErrUnmapped):
		return "start the daemon again, which needs no backup and loses nothing; raise any limit on its address space (ulimit -v, LimitAS=), or compact the log"
	case errors.Is(err, store.ErrCompacted):
		return "for an earlier moment, give --data-dir the archive, or a backup from before the compaction"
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
