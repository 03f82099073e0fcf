package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/edgesync/edgesync/internal/daemon"
	"github.com/edgesync/edgesync/internal/kube"
)

// lifecycleFlags say what edgesync keeps in the cluster.
type lifecycleFlags struct {
	configMap  string
	finalizers bool
}

func (f *lifecycleFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.configMap, "decisions-configmap", "kube-system/edgesync", "`NAMESPACE/NAME` of the ConfigMap through which replicas share operators' decisions")
	flags.BoolVar(&f.finalizers, "finalizers", false, "hold an object's deletion until no pool has its entries, with the finalizer "+kube.Finalizer)
}

func (f *lifecycleFlags) apply(o *daemon.Options) error {
	namespace, name, _ := strings.Cut(f.configMap, "/")
	switch {
	case len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0:
		return fmt.Errorf("--decisions-configmap %q must be NAMESPACE/NAME, such as kube-system/edgesync", f.configMap)
	case f.finalizers && o.Manifests != "":
		return errors.New("--finalizers needs a cluster; leave it out with --manifests")
	}
	o.DecisionsNamespace, o.DecisionsName, o.Finalizers = namespace, name, f.finalizers
	return nil
}
