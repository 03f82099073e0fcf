package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// fromDklbArgs lets dklb's arguments work unchanged. dklb had no commands, and
// took a long flag after one dash too.
func fromDklbArgs(root *cobra.Command, args []string) []string {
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
