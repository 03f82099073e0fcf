package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/internal/inspect/doctor"
	"github.com/edgesync/edgesync/internal/source/kube"
	"github.com/edgesync/edgesync/internal/text/display"
)

func newDoctor() *cobra.Command {
	var f runFlags
	var output outputFormat
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check everything that the daemon depends on",
		Long: `Check the cluster, each right in it, Edge-LB, DC/OS, the clocks and the store,
and say how to mend what is wrong. Give it the daemon's settings: it takes every
flag, variable and key of run. The daemon may be running.

It changes nothing, with one exception. With a service account it creates a secret
named GROUP/edgesync-doctor/probe-... and deletes it again, having first made sure
that it may delete. --dry-run leaves that out.

The exit code is 0 if no check fails, 2 if one does, and 1 for bad settings.`,
		Example: `  edgesync doctor --config /etc/edgesync/config.yaml
  kubectl -n kube-system exec edgesync-0 -- edgesync doctor -o json`,
		Args: takes(0, 0),
	}
	settings := f.registerHidden(cmd, "config", "kubeconfig", "data-dir")
	output.register(cmd)
	cmd.Flags().DurationVar(&timeout, "timeout", 20*time.Second, "how long each check may take")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if timeout <= 0 {
			return fmt.Errorf("--timeout is %s; give a time such as 20s", timeout)
		}
		if err := fillFlags(settings, settings); err != nil {
			return err
		}
		log, _ := newLogger(cmd.ErrOrStderr(), "warn", "text") // both are valid
		if err := f.check(settings, log); err != nil {
			return err
		}
		config, err := f.doctorConfig(timeout)
		if err != nil {
			return err
		}

		report := doctor.Run(cmd.Context(), config)
		if output == jsonOutput {
			err = display.JSON(cmd.OutOrStdout(), report)
		} else {
			err = report.Write(cmd.OutOrStdout())
		}
		if err == nil && !report.OK {
			return errDifferences
		}
		return err
	}
	return cmd
}

func (f *runFlags) doctorConfig(timeout time.Duration) (doctor.Config, error) {
	o := &f.options
	base, err := f.dcos.edgeLBURL()
	if err != nil {
		return doctor.Config{}, err
	}
	client, _, err := f.dcos.httpClients()
	if err != nil {
		return doctor.Config{}, err
	}
	return doctor.Config{
		Settings: o.Settings, Features: f.features(), DataDir: o.DataDir, Manifests: o.Manifests,
		RequiresCompanions: f.cluster.requiresCompanions(),
		Connect:            func() (*kube.Client, error) { return kube.Connect(o.Kubeconfig, "edgesync/"+o.Version) },
		ServesWebhook:      o.Admission.Listen != "",
		EdgeLB:             o.EdgeLB, EdgeLBURL: base.String(), EdgeLBTransport: client.Transport,
		PoolsSizeLimit: o.PoolsSizeLimit, AsksInstances: o.ReloadGrace > 0, Secrets: o.Secrets, Timeout: timeout,
	}, nil
}
