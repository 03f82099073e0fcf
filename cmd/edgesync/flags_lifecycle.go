package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/edgesync/edgesync/internal/controller/replica"
	"github.com/edgesync/edgesync/internal/daemon"
	"github.com/edgesync/edgesync/internal/source/kube"
)

// lifecycleFlags say what edgesync keeps in the cluster.
type lifecycleFlags struct {
	configMap  decisionsFlag
	finalizers bool

	elect         bool
	lease         string
	leaseDuration time.Duration
}

func (f *lifecycleFlags) register(flags *pflag.FlagSet) {
	f.configMap.register(flags)
	flags.BoolVar(&f.finalizers, "finalizers", false, "delay an object's deletion until no pool has its entries, with the finalizer "+kube.Finalizer)
	flags.BoolVar(&f.elect, "leader-elect", true, "with a cluster, write only while holding the Lease; turn it off only for a daemon that is alone")
	flags.StringVar(&f.lease, "lease", "", "`NAMESPACE/NAME` of the Lease by which replicas elect their leader (default: those of --decisions-configmap)")
	flags.DurationVar(&f.leaseDuration, "lease-duration", replica.DefaultDuration, "how long standbys wait for a silent leader; below 15s, its last write can land after their first")
}

func (f *lifecycleFlags) apply(o *daemon.Options) error {
	namespace, name, err := f.configMap.split()
	if err != nil {
		return err
	}
	lease := daemon.Lease{Duration: f.leaseDuration}
	lease.Namespace, lease.Name, err = namespacedName("--lease", cmp.Or(f.lease, string(f.configMap)))
	switch {
	case err != nil:
		return err
	case f.leaseDuration < time.Second || f.leaseDuration > time.Hour:
		return fmt.Errorf("--lease-duration is %s; give a time from 1s to 1h", f.leaseDuration)
	case f.finalizers && o.Settings.Scope.IngressClass != "":
		return errors.New("--finalizers is for the daemon of the default class, which would remove another's; leave it out with --ingress-class")
	case f.finalizers && o.Manifests != "":
		return errors.New("--finalizers needs a cluster; leave it out with --manifests")
	}
	o.DecisionsNamespace = namespace
	o.DecisionsName = name
	o.Finalizers = f.finalizers
	if f.elect && o.Manifests == "" {
		o.Lease = lease
	}
	return nil
}

// decisionsFlag names the ConfigMap of operators' decisions.
type decisionsFlag string

func (f *decisionsFlag) register(flags *pflag.FlagSet) {
	flags.StringVar((*string)(f), "decisions-configmap", "kube-system/edgesync", "`NAMESPACE/NAME` of the ConfigMap through which replicas share operators' decisions")
}

func (f *decisionsFlag) split() (namespace, name string, err error) {
	return namespacedName("--decisions-configmap", string(*f))
}

func namespacedName(flag, value string) (namespace, name string, err error) {
	namespace, name, _ = strings.Cut(value, "/")
	if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 {
		err = fmt.Errorf("%s %q must be NAMESPACE/NAME, such as kube-system/edgesync", flag, value)
	}
	return namespace, name, err
}
