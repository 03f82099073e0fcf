package standin

import (
	"encoding/json"
	"fmt"
	"path"
	"strconv"
)

const (
	protoHTTP  = "HTTP"
	protoHTTPS = "HTTPS"
	protoTCP   = "TCP"
	protoTLS   = "TLS"

	endpointAddress   = "ADDRESS"
	endpointContainer = "CONTAINER_IP"

	anyAddress       = "0.0.0.0"
	defaultNamespace = "dcos-edgelb/pools"
)

// A document is the part of a pool that the stand-in acts on, with defaults
// filled in. It is only ever decoded, which ignores case, so it needs no tags.
// Once made it does not change.
type document struct {
	APIVersion string
	Name       string
	Namespace  string
	Type       string
	Count      int
	taskSettings
	CloudProvider struct {
		AWS struct{ ELBs []elb }
	}
	HAProxy struct {
		Stats struct {
			BindAddress string
			BindPort    int
		}
		Frontends []frontend
		Backends  []backend
	}
}

// taskSettings are what an instance is launched with.
type taskSettings struct {
	Role, Constraints           string
	CPUs, CPUsAdminOverhead     float64
	Mem, MemAdminOverhead, Disk int
	PackageName, PackageVersion string
	Principal, SecretName       string
	AutoCertificate             bool
	Ports                       []int
	Secrets                     []struct{ Secret, File string }
	EnvironmentVariables        map[string]string
	VirtualNetworks             []struct {
		Name   string
		Labels map[string]string
	}
	PoolHealthcheckGracePeriod, PoolHealthcheckInterval int
	PoolHealthcheckMaxFail, PoolHealthcheckTimeout      int
}

type elb struct {
	Name      string
	Listeners json.RawMessage
}

type frontend struct {
	Name, Protocol            string
	BindAddress, BindModifier string
	BindPort                  int
	Certificates, MiscStrs    []string
	RedirectToHTTPS           *struct {
		Except []struct{ Host, PathBeg string }
	}
	LinkBackend struct {
		DefaultBackend string
		Map            []mapEntry
	}
}

type mapEntry struct {
	Backend                   string
	HostEq, HostReg           string
	PathBeg, PathEnd, PathReg string
}

type backend struct {
	Name, Protocol, Balance string
	MiscStrs                []string
	Services                []service
	CustomCheck             struct {
		HTTPChk, SSLHelloChk    bool
		HTTPChkMiscStr, MiscStr string
	}
	RewriteHTTP rewriteHTTP
}

type rewriteHTTP struct {
	Host   string
	Path   struct{ FromPath, ToPath string }
	Sticky *struct {
		Enabled   bool
		CustomStr string
	}
	Request struct {
		ForwardFor, XForwardedPort, XForwardedProtoHTTPSIfTLS bool
		SetHostHeader, RewritePath                            bool
	}
	Response struct{ RewriteLocation bool }
}

type service struct {
	Marathon struct {
		ServiceID, ServiceIDPattern         string
		ContainerName, ContainerNamePattern string
	}
	Mesos struct {
		FrameworkName, FrameworkNamePattern string
		FrameworkID, FrameworkIDPattern     string
		TaskName, TaskNamePattern           string
		TaskID, TaskIDPattern               string
	}
	Endpoint endpoint
}

type endpoint struct {
	Type, Address, PortName, MiscStr string
	Port                             int
	AllPorts                         bool
	Check                            struct {
		Enabled   bool
		CustomStr string
	}
}

// parseDocument takes JSON that fits the schema and has no unknown fields.
func parseDocument(data []byte) *document {
	doc := &document{}
	if err := json.Unmarshal(data, doc); err != nil {
		panic(fmt.Sprintf("standin: the schema and the document type disagree: %v", err))
	}
	return doc
}

func (d *document) serviceID() string { return path.Join("/", d.Namespace, d.Name) }

func speaksHTTP(protocol string) bool { return protocol == protoHTTP || protocol == protoHTTPS }

// launchKey differs between two documents exactly when going from one to the
// other relaunches the pool's instances. Order counts; null, empty and absent
// are alike.
func (d *document) launchKey() string {
	var ports []string
	if len(d.Ports) == 0 {
		ports = append(ports, strconv.Itoa(d.HAProxy.Stats.BindPort))
		for _, f := range d.HAProxy.Frontends {
			if f.BindPort == 0 {
				ports = append(ports, "dynamic "+f.Name)
			} else {
				ports = append(ports, strconv.Itoa(f.BindPort))
			}
		}
	}
	// fmt prints a nil slice or map as it does an empty one, and sorts maps.
	return fmt.Sprintf("%+v %q", d.taskSettings, ports)
}
