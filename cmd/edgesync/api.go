package main

import (
	"context"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/check"
	"github.com/edgesync/edgesync/internal/inspect/impact"
	"github.com/edgesync/edgesync/internal/inspect/routes"
	"github.com/edgesync/edgesync/internal/inspect/why"
	"github.com/edgesync/edgesync/internal/serve/api"
)

// servedCommands make the commands that --listen serves, and that take --server.
func servedCommands() []func() *cobra.Command {
	return []func() *cobra.Command{newStatus, newWhy, newHistory, newShow, newDiff, newRoutes, newImpact, newCheck, newLog, newExport}
}

// answerTypes has the types of each served command's JSON.
var answerTypes = map[string][]reflect.Type{
	"status":  {reflect.TypeFor[presentStatus](), reflect.TypeFor[pastStatus](), reflect.TypeFor[waitResult]()},
	"why":     {reflect.TypeFor[why.Explanation]()},
	"history": {reflect.TypeFor[poolHistory](), reflect.TypeFor[poolHistories]()},
	"show":    {reflect.TypeFor[edgelbclient.Pool]()},
	"diff":    {reflect.TypeFor[poolDiff](), reflect.TypeFor[poolDiffs]()},
	"routes":  {reflect.TypeFor[routes.Report]()},
	"impact":  {reflect.TypeFor[impact.Report]()},
	"check":   {reflect.TypeFor[check.Report]()},
	"log":     {reflect.TypeFor[events.Event]()},
	"export":  {reflect.TypeFor[exportLine]()},
}

// exportLine describes what exportJSON writes.
type exportLine struct {
	events.Event
	Hash string `json:"hash"`
}

// servedFlags are those that a request may set. None names a file of the daemon's.
var servedFlags = []string{
	"applied", "at", "from", "last", "object", "output", "pool", "public", "since", "timeout", "to", "until", "wait",
}

// apiCommands returns the served commands, which read the store in dataDir.
func apiCommands(dataDir string) (all []api.Command) {
	for _, newCommand := range servedCommands() {
		c := describeCommand(newCommand())
		c.Run = func(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
			root := &cobra.Command{Use: "edgesync", SilenceErrors: true, SilenceUsage: true}
			root.AddCommand(newCommand())
			root.SetIn(stdin)
			return runCommand(ctx, root, append([]string{c.Name, "--data-dir=" + dataDir}, args...), stdout, stderr)
		}
		all = append(all, c)
	}
	return all
}

func describeCommand(cmd *cobra.Command) api.Command {
	c := api.Command{Name: cmd.Name(), Summary: cmd.Short, Prints: answerTypes[cmd.Name()]}
	c.PrintsLines = c.Name == "log" || c.Name == "export"
	if words := strings.Fields(cmd.Use); len(words) > 1 {
		c.Argument = strings.ToLower(strings.Trim(words[1], "[]"))
	}
	if c.Argument == "file" {
		c.Argument, c.ReadsFile = "", true
	}
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if slices.Contains(servedFlags, f.Name) {
			_, usage := pflag.UnquoteUsage(f)
			c.Flags = append(c.Flags, api.Flag{Name: f.Name, Usage: usage, IsSwitch: f.NoOptDefVal != ""})
		}
	})
	return c
}
