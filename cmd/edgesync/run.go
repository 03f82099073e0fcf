package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/edgesync/edgesync/internal/archive"
	"github.com/edgesync/edgesync/internal/controller/replica"
	"github.com/edgesync/edgesync/internal/daemon"
	"github.com/edgesync/edgesync/internal/serve/web"
)

// runFlags are all the settings of the daemon.
type runFlags struct {
	cluster   clusterFlags
	dcos      dcosFlags
	dklb      dklbFlags
	lifecycle lifecycleFlags
	options   daemon.Options

	checks              string
	logLevel, logFormat string
	moveDrain           time.Duration
}

func (f *runFlags) register(flags *pflag.FlagSet) {
	f.cluster.register(flags)
	f.dcos.register(flags)
	f.dklb.register(flags)
	f.lifecycle.register(flags)
	o := &f.options
	flags.StringVar(&o.DataDir, "data-dir", defaultDataDir, "`folder` of the store")
	flags.StringVar(&o.Listen, "listen", "127.0.0.1:9747", "`address` of the read-only HTTP routes; empty for none")
	flags.StringVar(&o.PprofListen, "pprof-listen", "", "`address` of Go's profiles, such as 127.0.0.1:6060; empty for none")
	flags.StringSliceVar(&o.PageHosts, "page-hosts", nil, "host `names`, with commas, that the page answers to besides localhost, addresses and that of --listen")
	flags.DurationVar(&o.Resync, "resync-period", 2*time.Minute, "time between full reads of the cluster and of Edge-LB")
	flags.DurationVar(&o.MinWriteInterval, "min-write-interval", 500*time.Millisecond, "least time between two writes to one pool")
	flags.DurationVar(&o.MinRelaunchInterval, "min-relaunch-interval", time.Minute, "least time between two relaunches of one pool; 0 relaunches for every change at once")
	flags.DurationVar(&f.moveDrain, "move-drain", 5*time.Minute, "how long an object that has moved is still served in its old pool")
	flags.DurationVar(&o.SecretGrace, "secret-grace", 10*time.Minute, "how long a certificate stays in the DC/OS store after its last use")
	flags.Var((*retention)(&o.Retention), "retention", "remove records older than this, such as 90d; 0 keeps them all")
	flags.StringVar(&o.Archive, "archive", "", "ship the log, signed, to this `location`: a folder, or s3://BUCKET/PREFIX")
	flags.StringVar(&o.SigningKeyFile, signingKeyFlag, "", "`file` of the key that signs the archive, made if there is none (default: "+archive.KeyFileName+" in --data-dir)")
	flags.StringVar(&o.NotifyURLFile, "notify-url-file", "", "`file` with the URL of a Slack or Mattermost webhook, which is told of taints, drift, failovers and more")
	flags.IntVar(&o.RemovalLimit.Percent, "hold-removals-percent", 50, "hold the removals that a list finds if they are more than this `share` of all objects; 100 never holds")
	flags.IntVar(&o.RemovalLimit.Count, "hold-removals-count", 10, "hold such removals only if there are at least this `many`")
	flags.DurationVar(&o.ReloadGrace, "reload-grace", 15*time.Second, "how long a pool's instances may take to load a config; 0 for never asking them")
	flags.Int64Var(&o.PoolsSizeLimit, "pools-size-limit", 1<<20, "`bytes` that ZooKeeper allows all pools in Edge-LB, for a warning from 80%; 0 for none")
	flags.StringVar(&f.checks, "check", "", "`file` of checks, as for \"edgesync check\", whose breaches are logged and counted")
	flags.BoolVar(&o.DryRun, "dry-run", false, "record and plan, but write nothing to Edge-LB, DC/OS or Kubernetes")
	flags.BoolVar(&o.RecordOnly, "record-only", false, "only record Edge-LB's pools: write nothing, and need no Kubernetes")
	flags.StringVar(&f.logLevel, "log-level", "info", "`level`: debug, info, warn or error")
	flags.StringVar(&f.logFormat, "log-format", "auto", "`format`: json, text, or auto for text on a terminal")
}

func newRun() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the daemon",
		Long: `Watch a cluster, or a folder of manifests, and keep Edge-LB's pools in step.

Each flag can also be set by a variable (--data-dir by EDGESYNC_DATA_DIR), or by
a key of its name in --config. A flag wins over a variable, and that over a key.`,
		Example: `  edgesync run --kubeconfig admin.conf --kubernetes-cluster-framework-name dev/kubernetes01
  edgesync run --manifests ./routes --kubernetes-cluster-framework-name dev/kubernetes01 --data-dir ./data
  edgesync run --record-only --resync-period 10s --data-dir ./data`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := fillFlags(cmd.Flags(), cmd.Flags()); err != nil {
				return err
			}
			log, err := newLogger(cmd.ErrOrStderr(), f.logLevel, f.logFormat)
			if err != nil {
				return err
			}
			f.dcos.logTo(log)
			if err := f.complete(); err != nil {
				return err
			}
			if err := f.dklb.apply(cmd.Flags(), &f.options, log); err != nil {
				return err
			}
			daemon.TuneHeap()
			return daemon.Run(cmd.Context(), f.options, log)
		},
	}
	f.register(cmd.Flags())
	return cmd
}

// complete checks the flags, and makes the rest of the options from them.
func (f *runFlags) complete() (err error) {
	o := &f.options
	switch {
	case !o.RecordOnly:
		o.Settings, err = f.cluster.settings()
	case f.cluster.kubeconfig != "" || f.cluster.manifests != "":
		err = errors.New("--record-only reads no objects; leave out --kubeconfig and --manifests, or use --dry-run")
	}
	if err != nil {
		return err
	}
	o.Fence = new(replica.Fence)
	f.dcos.fence = o.Fence
	if o.EdgeLB, o.Secrets, err = f.dcos.clients(); err != nil {
		return err
	}
	if o.RecordOnly {
		o.DryRun = true
		o.Secrets = nil
	}
	o.SigningKeyFile = signingKeyFile(o.SigningKeyFile, o.DataDir)
	o.Version = releaseName()
	o.Settings.SecretStore = o.Secrets != nil
	o.Settings.MoveDrain = f.moveDrain
	o.Kubeconfig, o.Manifests = f.cluster.kubeconfig, f.cluster.manifests
	o.Identity, _ = os.Hostname() // Events can do without a host name
	if err := f.lifecycle.apply(o); err != nil {
		return err
	}
	if f.checks != "" {
		if o.Checks, err = readChecks(f.checks, nil); err != nil {
			return err
		}
	}
	if o.PageHosts, err = web.Hosts(o.Listen, o.PageHosts); err != nil {
		return fmt.Errorf("--page-hosts: %w", err)
	}
	o.Commands = apiCommands(o.DataDir)
	return checkRanges(o)
}

// checkRanges refuses the values that parse, but make no sense.
func checkRanges(o *daemon.Options) error {
	switch {
	case o.DataDir == "":
		return fmt.Errorf("--data-dir is empty; name a folder, such as %s", defaultDataDir)
	case o.RemovalLimit.Percent < 0 || o.RemovalLimit.Percent > 100 || o.RemovalLimit.Count < 0:
		return fmt.Errorf("--hold-removals-percent is %d and --hold-removals-count is %d; write 0 to 100, and 0 or more",
			o.RemovalLimit.Percent, o.RemovalLimit.Count)
	case o.Resync < 100*time.Millisecond:
		return fmt.Errorf("--resync-period is %s; it must be at least 100ms", o.Resync)
	case o.PoolsSizeLimit < 0:
		return fmt.Errorf("--pools-size-limit is %d; give a number of bytes, or 0 for no warning", o.PoolsSizeLimit)
	case o.ReloadGrace < 0:
		return fmt.Errorf("--reload-grace is %s; give a time such as 15s, or 0 to switch the checks off", o.ReloadGrace)
	case o.MinRelaunchInterval < 0:
		return fmt.Errorf("--min-relaunch-interval is %s; give a time such as 1m, or 0 for no wait", o.MinRelaunchInterval)
	case o.MinWriteInterval < 0 || o.Settings.MoveDrain < 0 || o.SecretGrace < 0:
		return fmt.Errorf("--min-write-interval, --move-drain and --secret-grace are %s, %s and %s; none may be negative",
			o.MinWriteInterval, o.Settings.MoveDrain, o.SecretGrace)
	}
	return nil
}
