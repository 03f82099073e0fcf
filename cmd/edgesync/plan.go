package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/check"
	"github.com/edgesync/edgesync/internal/inspect/preview"
	"github.com/edgesync/edgesync/internal/source/kube"
	"github.com/edgesync/edgesync/internal/source/manifest"
	"github.com/edgesync/edgesync/internal/source/rights"
	"github.com/edgesync/edgesync/internal/source/watch"
	"github.com/edgesync/edgesync/internal/text/display"
)

type planFlags struct {
	cluster   clusterFlags
	dcos      dcosFlags
	decisions decisionsFlag
	files     []string
	checks    string
	offline   bool
	output    outputFormat
}

func newPlan() *cobra.Command {
	var f planFlags
	cmd := &cobra.Command{
		Use:   "plan [-f FILE|DIR|-]... [--offline]",
		Short: "Show what the daemon would change, and write nothing",
		Long: `Read the cluster and Edge-LB, and show what "edgesync run" would change in each
pool. It needs no store. Flags, variables and --config are those of run.

The exit code is 0 for no change, 2 for changes, and 1 for an error, which
includes an object in the files that is invalid or would not be served in full, and
a check that would not be known to hold.`,
		Example: `  edgesync plan --kubeconfig admin.conf --kubernetes-cluster-framework-name dev/kubernetes01
  edgesync plan --config /etc/edgesync.yaml -f shop.yaml
  helm template shop | edgesync plan --offline -f -`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return withUsage(cmd, fmt.Errorf("plan takes no argument, and got %q; put -f before each file or folder", args[0]))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			// A config file that is shared with the daemon may well name checks.
			if f.offline && cmd.Flags().Changed("check") {
				return errors.New("--check needs the pools, which --offline does not read; remove one of the two")
			}
			if err := fillFlags(cmd.Flags(), newRun().Flags()); err != nil {
				return err
			}
			result, err := f.preview(cmd.Context(), cmd.InOrStdin(), cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			return f.report(cmd.OutOrStdout(), result)
		},
	}
	f.cluster.register(cmd.Flags())
	f.dcos.register(cmd.Flags())
	f.decisions.register(cmd.Flags())
	f.output.register(cmd)
	cmd.Flags().StringArrayVarP(&f.files, "filename", "f", nil, "manifest `file` or folder to lay over the cluster, or - for standard input; may be repeated")
	cmd.Flags().StringVar(&f.checks, "check", "", "`file` of checks, as for \"edgesync check\", that must hold afterwards")
	cmd.Flags().BoolVar(&f.offline, "offline", false, "only validate the files, with no cluster and no Edge-LB")
	return cmd
}

func (f *planFlags) preview(ctx context.Context, stdin io.Reader, stderr io.Writer) (_ *preview.Result, err error) {
	if f.offline {
		if len(f.files) == 0 && f.cluster.manifests != "" {
			f.files = []string{f.cluster.manifests}
		}
		if len(f.files) == 0 {
			return nil, errors.New("--offline has nothing to validate; name a file or folder with -f")
		}
		f.cluster.framework = cmp.Or(f.cluster.framework, "offline")
	}
	in := preview.Input{Now: time.Now()}
	if in.Settings, err = f.cluster.settings(); err != nil {
		return nil, err
	}
	if in.Files, err = readManifests(f.files, stdin); err != nil {
		return nil, err
	}
	if f.offline {
		in.Settings.CompanionServices = f.cluster.companions // the files are meant for a cluster
		return preview.Validate(in.Settings, in.Files, in.Now)
	}

	if f.checks != "" {
		if in.Checks, err = readChecks(f.checks, nil); err != nil {
			return nil, err
		}
	}
	if in.EdgeLB, in.Secrets, err = f.dcos.clients(); err != nil {
		return nil, err
	}
	in.Settings.SecretStore = in.Secrets != nil
	if f.cluster.manifests != "" {
		in.Objects, err = readFolder(f.cluster.manifests)
	} else {
		err = f.readCluster(ctx, &in, stderr)
	}
	if err != nil {
		return nil, err
	}
	return preview.Make(ctx, in)
}

func readManifests(paths []string, stdin io.Reader) (all []events.Object, err error) {
	for i, path := range paths {
		var objects []events.Object
		var fault error
		switch {
		case path == "":
			fault = errors.New("-f is empty; name a file or a folder, or - for standard input")
		case path != "-":
			objects, fault = manifest.Read(path)
		case !slices.Contains(paths[:i], path):
			objects, fault = manifest.ReadFrom("standard input", stdin)
		}
		all = append(all, objects...)
		err = errors.Join(err, fault)
	}
	return all, err
}

func readFolder(dir string) ([]events.Object, error) {
	if _, err := os.ReadDir(dir); err != nil {
		return nil, fmt.Errorf("--manifests must name a folder: %w", err)
	}
	return manifest.Read(dir)
}

// readCluster fills in the objects and, if it may read them, the decisions.
func (f *planFlags) readCluster(ctx context.Context, in *preview.Input, stderr io.Writer) error {
	namespace, name, err := f.decisions.split()
	if err != nil {
		return err
	}
	client, err := kube.Connect(f.cluster.kubeconfig, "edgesync/"+releaseName())
	if err != nil {
		return err
	}
	twinsOnly := in.Settings.Scope.IngressClass != ""
	if in.Settings.CompanionServices && !f.cluster.requiresCompanions() {
		// An account that only reads should see what the daemon would do.
		missing, err := client.Missing(ctx, rights.ForCompanions(rights.Features{TwinsOnly: twinsOnly, DryRun: client.ReadsOnly(ctx)}))
		if errors.Is(err, kube.ErrForbidden) {
			missing = kube.ReviewRight
		} else if err != nil {
			return err
		}
		if missing != "" {
			in.Settings.CompanionServices = false
			in.Settings.MissingRights = missing
			display.Linef(stderr, "note: this plan leaves out companion Services, since it may not %s; grant it that to see them", missing)
		}
	}
	config := watch.Config{Secrets: in.Settings.SecretStore, StatefulSets: in.Settings.CompanionServices && !twinsOnly, Log: zerolog.Nop()}
	if in.Objects, err = watch.NewCluster(client, config).List(ctx); err != nil {
		return err
	}
	configMap := client.ConfigMap(namespace, name)
	in.Decisions, err = configMap.Read(ctx)
	if errors.Is(err, kube.ErrForbidden) {
		display.Linef(stderr, "note: this plan leaves out rollbacks and taints, since it may not list ConfigMap %s; grant it that to see them", configMap)
		return nil
	}
	return err
}

func (f *planFlags) report(w io.Writer, result *preview.Result) (err error) {
	switch {
	case f.output == jsonOutput:
		err = display.JSON(w, result)
	case f.offline:
		err = result.WriteVerdict(w)
	default:
		err = result.Write(w)
	}
	switch {
	case err != nil:
		return err
	case len(result.Invalid) > 0:
		return fmt.Errorf("the files hold %s: %s; mend the problems in the output",
			display.Count(len(result.Invalid), "invalid object"), joinRefs(result.Invalid))
	case len(result.Unserved) > 0:
		return fmt.Errorf("the files hold %s that would not be served in full: %s; mend the problems in the output",
			display.Count(len(result.Unserved), "object"), joinRefs(result.Unserved))
	case result.Checks != nil && result.Checks.Verdict != check.Holds:
		return errors.New("not every check would be known to hold; mend what the output names")
	case !f.offline && len(result.Pools)+len(result.Companions) > 0:
		return errDifferences
	}
	return nil
}

func joinRefs(refs []events.Ref) string {
	var names []string
	for _, ref := range refs {
		names = append(names, ref.String())
	}
	return strings.Join(names, ", ")
}
