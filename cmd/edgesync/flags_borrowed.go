package main

import (
	"io"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/types"

	"github.com/edgesync/edgesync/internal/source/rights"
)

// registerHidden gives a command all of run's flags, and returns them. Its help
// lists only those in shown.
func (f *runFlags) registerHidden(cmd *cobra.Command, shown ...string) *pflag.FlagSet {
	flags := pflag.NewFlagSet("run", pflag.ContinueOnError)
	f.register(flags)
	flags.VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
	for _, name := range shown {
		flags.Lookup(name).Hidden = false
	}
	cmd.Flags().AddFlagSet(flags)
	return flags
}

// check validates the flags as run does, and completes the options. Warnings go
// to log.
func (f *runFlags) check(flags *pflag.FlagSet, log zerolog.Logger) error {
	if _, err := newLogger(io.Discard, f.logLevel, f.logFormat); err != nil {
		return err
	}
	if err := f.complete(); err != nil {
		return err
	}
	return f.dklb.apply(flags, &f.options, log)
}

// features returns what the checked flags ask of Kubernetes.
func (f *runFlags) features() rights.Features {
	o := &f.options
	return rights.Features{
		Decisions:    types.NamespacedName{Namespace: o.DecisionsNamespace, Name: o.DecisionsName},
		Lease:        types.NamespacedName{Namespace: o.Lease.Namespace, Name: o.Lease.Name},
		TLS:          o.Settings.SecretStore,
		Finalizers:   o.Finalizers,
		Companions:   o.Settings.CompanionServices,
		TwinsOnly:    o.Settings.Scope.IngressClass != "",
		Registration: o.Admission.Registration != nil,
		DryRun:       o.DryRun,
	}
}
