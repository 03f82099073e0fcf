package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/edgesync/edgesync/internal/install"
	"github.com/edgesync/edgesync/internal/source/kube"
	"github.com/edgesync/edgesync/internal/source/rights"
)

type manifestsFlags struct {
	run runFlags
	// settings has run's flags. all also has the command's own.
	settings, all *pflag.FlagSet

	in               install.Installation
	rbacOnly         bool
	release, storage string
	webhook, backend bool
}

func newManifests() *cobra.Command {
	var f manifestsFlags
	cmd := &cobra.Command{
		Use:   "manifests --image IMAGE | --rbac-only",
		Short: "Print an installation for a cluster, or just its RBAC",
		Long: `Print the manifests that run edgesync in a cluster, with the least rights that
its settings need, and its IngressClass. It takes every flag, variable and key of
run, and hands them on to the pods.

No credential is printed, and no file of one is read. A setting that names a file
becomes a key of a Secret, and the first lines say how to create that.`,
		Example: `  edgesync manifests --image IMAGE --kubernetes-version 1.19 --kubernetes-cluster-framework-name dev/kubernetes01
  edgesync manifests --config config.yaml --rbac-only | kubectl apply -f -`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := fillFlags(f.settings, f.settings); err != nil {
				return err
			}
			return f.print(cmd.Context(), cmd.OutOrStdout())
		},
	}
	f.settings = f.run.registerHidden(cmd, "config", "kubernetes-cluster-framework-name")
	f.all = cmd.Flags()
	f.all.StringVar(&f.in.Name, "name", "edgesync", "`name` of the objects")
	f.all.StringVarP(&f.in.Namespace, "namespace", "n", "kube-system", "`namespace` to install into")
	f.all.BoolVar(&f.rbacOnly, "rbac-only", false, "print only what a daemon outside the cluster needs")
	f.all.StringVar(&f.in.User, "user", "", "with --rbac-only, the `user` who gets the rights in place of a new ServiceAccount")

	f.all.StringVar(&f.in.Image, "image", "", "`image` built from edgesync's Dockerfile (required)")
	f.all.StringVar(&f.release, "kubernetes-version", "", "the cluster's `version`, such as 1.19 (default: ask the server of --kubeconfig; with --rbac-only, print no IngressClass)")
	f.all.Int32Var(&f.in.Replicas, "replicas", 2, "`number` of pods")
	f.all.StringVar(&f.storage, "storage-size", "5Gi", "`size` of each replica's volume")
	f.all.StringVar(&f.in.StorageClass, "storage-class", "", "`class` of the volumes (default: the cluster's)")
	f.all.BoolVar(&f.in.PodMonitor, "pod-monitor", false, "add a PodMonitor for the Prometheus Operator")
	f.all.BoolVar(&f.webhook, "webhook", false, "add the admission webhook; needs --admission-tls-ca-bundle")
	f.all.BoolVar(&f.backend, "default-backend-service", false, "add a Service through which the pods answer requests that match no route, as dklb's did")
	return cmd
}

func (f *manifestsFlags) print(ctx context.Context, w io.Writer) error {
	in := &f.in
	userIsValid := f.rbacOnly && strings.TrimSpace(in.User) != ""
	switch {
	case len(validation.IsDNS1035Label(in.Name)) > 0 || len(in.Name) > install.MaxName:
		return fmt.Errorf("--name %q must be at most %d lower-case letters, digits and dashes, starting with a letter", in.Name, install.MaxName)
	case len(validation.IsDNS1123Label(in.Namespace)) > 0:
		return fmt.Errorf("--namespace %q cannot name a namespace; write one such as kube-system", in.Namespace)
	case f.run.cluster.manifests != "":
		return errors.New("--manifests is a source that needs nothing in a cluster; leave it out")
	case f.all.Changed("user") && !userIsValid:
		return errors.New("--user takes a name, and goes with --rbac-only: pods have a ServiceAccount")
	}
	if f.rbacOnly {
		return f.printRights(ctx, w)
	}
	if err := f.checkWorkload(); err != nil {
		return err
	}
	features, err := f.fitToPod()
	if err != nil {
		return err
	}
	if in.Minor, err = f.minor(ctx); err != nil {
		return err
	}
	in.Rights = rights.For(features)
	in.Class = f.class()
	return in.Write(w)
}

// class returns the IngressClass of the checked flags. A dry run gets none, since
// it is to change nothing in the cluster.
func (f *manifestsFlags) class() *install.Class {
	if f.run.options.DryRun {
		return nil
	}
	return install.ClassFor(f.run.options.Settings.Scope)
}

func (f *manifestsFlags) printRights(ctx context.Context, w io.Writer) error {
	for _, name := range []string{"image", "replicas", "storage-size", "storage-class", "pod-monitor", "webhook", "default-backend-service"} {
		if f.all.Changed(name) {
			return fmt.Errorf("--%s is about pods, and --rbac-only prints none; leave out one of the two", name)
		}
	}
	// No right depends on these.
	f.run.cluster.framework = cmp.Or(f.run.cluster.framework, "any")
	if err := f.settings.Set("policy", ""); err != nil {
		return err
	}
	features, err := f.features()
	if err != nil {
		return err
	}
	// The server is not asked: the settings' kubeconfig may not exist before this
	// has been applied.
	if f.release != "" {
		if f.in.Minor, err = f.minor(ctx); err != nil {
			return err
		}
	}
	f.in.Rights = rights.For(features)
	f.in.Class = f.class()
	return f.in.Identity.Write(w)
}

// features checks run's flags without opening the files that they name, which
// may be on another machine.
func (f *manifestsFlags) features() (rights.Features, error) {
	dcos, dklb := &f.run.dcos, &f.run.dklb
	gates, err := parseGates(dklb.featureGates)
	if err != nil {
		return rights.Features{}, fmt.Errorf("--feature-gates: %w", err)
	}
	tls := dcos.account() != nil
	registers := gates.register && dklb.certFile != "" && dklb.admissionListen != "" && dklb.caBundle != ""

	savedDCOS, savedDklb := *dcos, *dklb
	defer func() { *dcos, *dklb = savedDCOS, savedDklb }()
	dcos.accountFile = ""
	dcos.caFile = ""
	dcos.bearerTokenFile = ""
	dklb.certFile = ""
	dklb.keyFile = ""
	if err := f.run.check(f.settings, zerolog.Nop()); err != nil {
		return rights.Features{}, err
	}
	features := f.run.features()
	features.TLS, features.Registration = tls, registers
	return features, nil
}

func (f *manifestsFlags) checkWorkload() (err error) {
	in := &f.in
	in.Storage, err = resource.ParseQuantity(f.storage)
	unprintable := func(r rune) bool { return r <= ' ' || r > unicode.MaxASCII }
	switch {
	case in.Image == "":
		return errors.New("--image is required: build one from edgesync's Dockerfile and push it to your registry; for a daemon on a master, give --rbac-only")
	case strings.ContainsFunc(in.Image, unprintable) || strings.Contains(in.Image, "://"):
		return errors.New("--image must be NAME[:TAG][@DIGEST], with no space and no scheme")
	case in.Replicas < 1:
		return fmt.Errorf("--replicas is %d; it must be at least 1", in.Replicas)
	case err != nil || in.Storage.Cmp(resource.MustParse("100Mi")) < 0:
		return fmt.Errorf("--storage-size is %q; write 100Mi or more, such as 5Gi", f.storage)
	case in.StorageClass != "" && len(validation.IsDNS1123Subdomain(in.StorageClass)) > 0:
		return fmt.Errorf(`--storage-class %q cannot name a class; "kubectl get storageclass" lists them`, in.StorageClass)
	}
	return nil
}

func (f *manifestsFlags) minor(ctx context.Context) (int, error) {
	release, err := utilversion.ParseGeneric(f.release)
	switch {
	case f.release != "" && err != nil:
		return 0, fmt.Errorf("--kubernetes-version is %q; write one such as 1.19", f.release)
	case f.release == "" && f.run.cluster.kubeconfig == "":
		return 0, errors.New("the manifests depend on the cluster's version; give --kubernetes-version, such as 1.19, or --kubeconfig")
	case f.release == "":
		client, err := kube.Connect(f.run.cluster.kubeconfig, "edgesync/"+releaseName())
		if err == nil {
			release, err = client.Version(ctx)
		}
		if err != nil {
			return 0, fmt.Errorf("ask the cluster for its version, for lack of --kubernetes-version: %w", err)
		}
	}
	if release.Major() != 1 || release.Minor() < kube.OldestMinor {
		return 0, fmt.Errorf("the cluster's version is %s; edgesync needs Kubernetes 1.%d or a later 1.x", release, kube.OldestMinor)
	}
	return int(release.Minor()), nil
}
