package edgelbclient

// Backend is a set of servers and how HAProxy speaks to them.
type Backend struct {
	origin
	Name        string       `json:"name"`
	Protocol    Protocol     `json:"protocol"`
	Balance     string       `json:"balance" default:"roundrobin"`
	CustomCheck *CustomCheck `json:"customCheck"`
	RewriteHTTP RewriteHTTP  `json:"rewriteHttp"`
	MiscStrs    []string     `json:"miscStrs"`
	Services    []Service    `json:"services"`
}

// Equal compares as [Pool.Equal] does.
func (b *Backend) Equal(o *Backend) bool {
	return equivalent(b, o)
}

// CustomCheck replaces the TCP health check of a backend's servers.
type CustomCheck struct {
	origin
	HTTPChk        bool   `json:"httpchk"`
	HTTPChkMiscStr string `json:"httpchkMiscStr"`
	SSLHelloChk    bool   `json:"sslHelloChk"`
	MiscStr        string `json:"miscStr"`
}

// RewriteHTTP says how requests and responses are changed on their way.
type RewriteHTTP struct {
	origin
	Host     string          `json:"host"`
	Path     *RewritePath    `json:"path"`
	Sticky   *Sticky         `json:"sticky"`
	Request  RewriteRequest  `json:"request"`
	Response RewriteResponse `json:"response"`
}

// RewritePath replaces the start of a request's path.
type RewritePath struct {
	origin
	FromPath *string `json:"fromPath" default:""`
	ToPath   *string `json:"toPath" default:""`
}

// Sticky keeps a client on one server by a cookie.
type Sticky struct {
	origin
	Enabled   *bool  `json:"enabled" default:"true"`
	CustomStr string `json:"customStr"`
}

// RewriteRequest holds the switches for requests. Each is on by default.
type RewriteRequest struct {
	origin
	ForwardFor                *bool `json:"forwardfor" default:"true"`
	XForwardedPort            *bool `json:"xForwardedPort" default:"true"`
	XForwardedProtoHTTPSIfTLS *bool `json:"xForwardedProtoHttpsIfTls" default:"true"`
	SetHostHeader             *bool `json:"setHostHeader" default:"true"`
	RewritePath               *bool `json:"rewritePath" default:"true"`
}

// RewriteResponse holds the switch for responses, which is on by default.
type RewriteResponse struct {
	origin
	RewriteLocation *bool `json:"rewriteLocation" default:"true"`
}

// Service selects tasks, each of which becomes a server.
type Service struct {
	origin
	Marathon MarathonSelector `json:"marathon"`
	Mesos    MesosSelector    `json:"mesos"`
	Endpoint Endpoint         `json:"endpoint"`
}

// MarathonSelector selects the tasks of Marathon apps or pods.
type MarathonSelector struct {
	origin
	ServiceID            string `json:"serviceID"`
	ServiceIDPattern     string `json:"serviceIDPattern"`
	ContainerName        string `json:"containerName"`
	ContainerNamePattern string `json:"containerNamePattern"`
}

// MesosSelector selects the tasks of any framework.
type MesosSelector struct {
	origin
	FrameworkName        string `json:"frameworkName"`
	FrameworkNamePattern string `json:"frameworkNamePattern"`
	FrameworkID          string `json:"frameworkID"`
	FrameworkIDPattern   string `json:"frameworkIDPattern"`
	TaskName             string `json:"taskName"`
	TaskNamePattern      string `json:"taskNamePattern"`
	TaskID               string `json:"taskID"`
	TaskIDPattern        string `json:"taskIDPattern"`
}

// EndpointType says which of a task's addresses is used.
type EndpointType string

// The endpoint types. With FixedAddress no task is selected.
const (
	AutoIP       EndpointType = "AUTO_IP"
	AgentIP      EndpointType = "AGENT_IP"
	ContainerIP  EndpointType = "CONTAINER_IP"
	FixedAddress EndpointType = "ADDRESS"
)

// Endpoint says at which address and port a selected task is reached.
type Endpoint struct {
	origin
	Type     EndpointType `json:"type" default:"AUTO_IP"`
	Address  string       `json:"address"`
	Port     int          `json:"port" default:"-1"`
	PortName string       `json:"portName"`
	AllPorts bool         `json:"allPorts"`
	// MiscStr ends each server's line in haproxy.cfg.
	MiscStr string `json:"miscStr"`
	Check   Check  `json:"check"`
}

// Check is the health check of each server.
type Check struct {
	origin
	Enabled   *bool  `json:"enabled" default:"true"`
	CustomStr string `json:"customStr"`
}
