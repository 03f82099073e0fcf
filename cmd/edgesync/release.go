package main

import (
	"cmp"
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/source/kube"
	"github.com/edgesync/edgesync/internal/text/display"
)

type releaseFlags struct {
	confirmFlags
	kubeconfig string
	namespaces namespaceFlags
	output     outputFormat
}

// released is the JSON form of what release has done, or would.
type released struct {
	Removed bool         `json:"removed"`
	Objects []events.Ref `json:"objects"`
}

func newRelease() *cobra.Command {
	var f releaseFlags
	cmd := &cobra.Command{
		Use:   "release",
		Short: "Remove edgesync's finalizer from every object, for an uninstall",
		Long: `List the objects that have the finalizer ` + kube.Finalizer + `, ask, and
then remove it. Other finalizers and the pools stay as they are. It needs no
daemon; one that runs with --finalizers puts them back, so stop that first.`,
		Example: `  edgesync release --kubeconfig admin.conf --dry-run
  edgesync release --kubeconfig admin.conf --yes`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			result, err := f.release(cmd)
			if err != nil || f.output != jsonOutput {
				return err
			}
			return display.JSON(cmd.OutOrStdout(), result)
		},
	}
	f.register(cmd)
	f.output.register(cmd)
	f.namespaces.register(cmd.Flags())
	cmd.Flags().Lookup("namespaces").Usage = "`names` and globs, with commas, of the only namespaces to release (default: all)"
	cmd.Flags().Lookup("exclude-namespaces").Usage = "`names` and globs, with commas, of namespaces to leave alone"
	cmd.Flags().StringVar(&f.kubeconfig, "kubeconfig", "", "kubeconfig `file` of the cluster (default $EDGESYNC_KUBECONFIG, else the cluster that this runs in)")
	return cmd
}

func (f *releaseFlags) release(cmd *cobra.Command) (released, error) {
	result := released{Objects: []events.Ref{}}
	kubeconfig := cmp.Or(f.kubeconfig, os.Getenv(variableFor("kubeconfig")))
	if kubeconfig == "" && os.Getenv("KUBERNETES_SERVICE_HOST") == "" {
		return result, errors.New("--kubeconfig is required outside a pod")
	}
	scope, err := f.namespaces.scope()
	if err != nil {
		return result, err
	}
	client, err := kube.Connect(kubeconfig, "edgesync/"+releaseName())
	if err != nil {
		return result, err
	}
	items, err := client.Finalized(cmd.Context())
	if err != nil {
		return result, err
	}
	items = slices.DeleteFunc(items, func(item kube.Item) bool { return !model.InScope(scope, item.Object.Namespace) })
	text := f.previewWriter(cmd, f.output)
	if len(items) == 0 {
		display.Linef(text, "No object has the finalizer %s.", kube.Finalizer)
		return result, nil
	}
	display.Linef(text, "Remove the finalizer %s from %s:", kube.Finalizer, display.Count(len(items), "object"))
	for _, item := range items {
		result.Objects = append(result.Objects, item.Object.Ref)
		if item.Terminating {
			display.Linef(text, "- %s, which is being deleted; its entries may still be in a pool", item.Object.Ref)
		} else {
			display.Linef(text, "- %s", item.Object.Ref)
		}
	}
	if f.dryRun {
		return result, nil
	}
	if err := f.confirm(cmd); err != nil {
		return result, err
	}
	var failures []error
	for _, item := range items {
		failures = append(failures, client.Release(cmd.Context(), item))
		if cmd.Context().Err() != nil {
			break
		}
	}
	if err := errors.Join(failures...); err != nil {
		return result, err
	}
	result.Removed = true
	display.Linef(text, "Removed.")
	return result, nil
}
