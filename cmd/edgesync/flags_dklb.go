package main

import (
	"cmp"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"

	"github.com/edgesync/edgesync/internal/daemon"
)

// dklbFlags are for running in the place of dklb's Deployment.
type dklbFlags struct {
	podName, podNamespace               string
	metricsListen, defaultBackendListen string
}

func (f *dklbFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.podName, "pod-name", "", "`name` of this process in Events (default: the host name)")
	flags.StringVar(&f.podNamespace, "pod-namespace", "", "`namespace` of the pod that edgesync runs in")
	flags.StringVar(&f.metricsListen, "metrics-listen", "", "second `address` for metrics and health (default :10250 in a pod, else none)")
	flags.StringVar(&f.defaultBackendListen, "default-backend-listen", "", "`address` that answers every request with 503 (default :8080 in a pod, else none)")
}

func (f *dklbFlags) apply(flags *pflag.FlagSet, o *daemon.Options, _ zerolog.Logger) error {
	o.Identity = cmp.Or(f.podName, o.Identity)
	o.MetricsListen, o.DefaultBackendListen = f.metricsListen, f.defaultBackendListen
	// A pod has its ports to itself. On a master they are taken, and nothing
	// would send to them.
	if o.Kubeconfig == "" && o.Manifests == "" {
		if !flags.Changed("metrics-listen") {
			o.MetricsListen = ":10250"
		}
		if !flags.Changed("default-backend-listen") {
			o.DefaultBackendListen = ":8080"
		}
	}
	return nil
}
