package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/internal/text/display"
	"github.com/edgesync/edgesync/migrations"
)

// version is set by the linker.
var version string

func releaseName() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}

func newVersion() *cobra.Command {
	var output outputFormat
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the release, and the store format that it writes",
		Args:  takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			v := struct {
				Version     string `json:"version"`
				StoreFormat int    `json:"storeFormat"`
				Go          string `json:"go"`
			}{releaseName(), migrations.Current(), runtime.Version()}
			if output == jsonOutput {
				return display.JSON(cmd.OutOrStdout(), v)
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "edgesync %s (store format %d, %s)\n", v.Version, v.StoreFormat, v.Go)
			return err
		},
	}
	output.register(cmd)
	return cmd
}
