package main

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/edgesync/edgesync/events"
)

// clusterFlags say where the objects come from, and what is made of them.
type clusterFlags struct {
	kubeconfig, manifests string
	framework             string
	poolGroup             string
	poolSize              int
	agentPorts            string
	defaultBackend        string
	allowImport           bool
	companions            bool
	companionsFlag        *pflag.Flag
	tenants               tenantFlags
	routing               routingFlags
}

func (f *clusterFlags) register(flags *pflag.FlagSet) {
	flags.String("config", "", "YAML `file` whose keys are the names of run's flags")
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "kubeconfig `file` of the cluster (default: the cluster that edgesync runs in)")
	flags.StringVar(&f.manifests, "manifests", "", "`folder` of YAML or JSON manifests to use instead of a cluster")
	flags.StringVar(&f.framework, "kubernetes-cluster-framework-name", "", "Mesos framework `name` of the cluster (required)")
	flags.StringVar(&f.poolGroup, "edgelb-pool-group", "dcos-edgelb/pools", "DC/OS `group` in which pools are created")
	flags.IntVar(&f.poolSize, "edgelb-default-pool-size", 1, "instances of a new pool whose objects state no size")
	flags.StringVar(&f.agentPorts, "agent-ports", "",
		"ports that agents offer, as `ROLE=RANGES` with spaces between roles, such as slave_public=80,1025-60000 (default: DC/OS's)")
	flags.StringVar(&f.defaultBackend, "default-backend", "kube-system/dklb:80",
		"`NAMESPACE/NAME:PORT` of the Service for unmatched requests; if it is missing or empty, HAProxy answers 503")
	flags.BoolVar(&f.allowImport, "allow-import", false, "let objects take over hand-made entries with the annotation edgesync.dcos.io/import")
	flags.BoolVar(&f.companions, "companion-services", true,
		"make the Services that ClusterIP backends, per-pod ports and exposed StatefulSets need, in a cluster whose RBAC allows it")
	f.companionsFlag = flags.Lookup("companion-services")
	f.tenants.register(flags)
	f.routing.register(flags)
}

var (
	// The framework name goes into HAProxy names, which allow only these.
	frameworkName  = regexp.MustCompile(`^/?[A-Za-z0-9][A-Za-z0-9._/-]*$`)
	poolGroup      = regexp.MustCompile(`^([a-z0-9]([a-z0-9-]*[a-z0-9])?(/[a-z0-9]([a-z0-9-]*[a-z0-9])?)*)?$`)
	defaultBackend = regexp.MustCompile(`^([a-z0-9-]+)/([a-z0-9-]+):([a-z0-9-]+)$`)
)

// requiresCompanions reports whether --companion-services was set explicitly.
func (f *clusterFlags) requiresCompanions() bool { return f.companions && f.companionsFlag.Changed }

func (f *clusterFlags) settings() (events.Settings, error) {
	s := events.Settings{Cluster: strings.TrimSpace(f.framework), PoolGroup: strings.Trim(f.poolGroup, "/"), PoolSize: f.poolSize, AllowImport: f.allowImport}
	onByDefault := f.companions && f.manifests == ""
	s.CompanionServices = onByDefault || f.requiresCompanions()
	if err := f.tenants.apply(&s); err != nil {
		return s, err
	}
	switch {
	case f.kubeconfig != "" && f.manifests != "":
		return s, errors.New("--kubeconfig and --manifests are both set; choose one source")
	case s.Cluster == "":
		return s, errors.New("--kubernetes-cluster-framework-name is required; on MKE it is CLUSTER_NAME in ConfigMap kube-system/mke-cluster-info")
	case !frameworkName.MatchString(s.Cluster):
		return s, fmt.Errorf("--kubernetes-cluster-framework-name %q may hold only letters, digits and . _ - /", s.Cluster)
	case !poolGroup.MatchString(s.PoolGroup):
		return s, fmt.Errorf("--edgelb-pool-group %q must be lower-case names joined by slashes, such as dcos-edgelb/pools", f.poolGroup)
	case s.PoolSize < 1:
		return s, fmt.Errorf("--edgelb-default-pool-size is %d; it must be at least 1", s.PoolSize)
	}
	if err := f.routing.apply(&s); err != nil {
		return s, err
	}
	agentPorts, err := parseAgentPorts(f.agentPorts)
	if err != nil {
		return s, err
	}
	s.AgentPorts = agentPorts
	if f.defaultBackend == "" {
		return s, nil
	}

	parts := defaultBackend.FindStringSubmatch(f.defaultBackend)
	if parts == nil {
		return s, fmt.Errorf("--default-backend %q must be NAMESPACE/NAME:PORT, such as kube-system/dklb:80", f.defaultBackend)
	}
	s.DefaultBackend.Service = events.Ref{Kind: events.KindService, Namespace: parts[1], Name: parts[2]}
	switch number, err := strconv.Atoi(parts[3]); {
	case errors.Is(err, strconv.ErrSyntax):
		s.DefaultBackend.Port.Name = parts[3]
	case number < 1 || number > 65535:
		return s, fmt.Errorf("--default-backend %q: the port must be a name, or a number from 1 to 65535", f.defaultBackend)
	default:
		s.DefaultBackend.Port.Number = number
	}
	return s, nil
}
