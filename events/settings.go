package events

import (
	"reflect"
	"time"
)

// Settings are the daemon's options that shape desired state. They are logged
// so that a replay needs nothing but the log.
type Settings struct {
	// Rules is the daemon's [CurrentRules].
	Rules int `json:"rules,omitempty"`
	// Cluster is the Mesos framework name of the Kubernetes cluster.
	Cluster string `json:"cluster"`
	// PoolGroup is the DC/OS group in which pools are created.
	PoolGroup string `json:"poolGroup"`
	// PoolSize is the size of a new pool whose owners state none.
	PoolSize int `json:"poolSize"`
	// AgentPorts has, by role, the ports that agents offer. Role "*" stands for
	// any other. If it is nil, no port is refused. It is never modified.
	AgentPorts map[string][]PortRange `json:"agentPorts,omitempty"`
	// DefaultPool takes the Ingresses that have no other. If it is empty, each
	// gets a pool of its own.
	DefaultPool string `json:"defaultPool,omitempty"`
	// MoveDrain is how long an old pool goes on serving an owner that has moved.
	MoveDrain time.Duration `json:"moveDrain,omitempty"`
	// StatusAddresses chooses the addresses in an object's status.
	StatusAddresses AddressChoice `json:"statusAddresses,omitempty"`
	// Forwarding is nil if X-Forwarded-Proto is left to Edge-LB. It is never modified.
	Forwarding *Forwarding `json:"forwarding,omitempty"`
	// DefaultBackend serves unmatched requests and missing Services. It is
	// zero if there is none.
	DefaultBackend DefaultBackend `json:"defaultBackend,omitzero"`
	// DefaultCertificate is the Secret for clients whose name no certificate has. It
	// is zero if there is none.
	DefaultCertificate Ref `json:"defaultCertificate,omitzero"`
	// SecretStore says whether certificates can be uploaded to DC/OS.
	SecretStore bool `json:"secretStore,omitempty"`
	// ProbeBackends says whether the results of probes count.
	ProbeBackends bool `json:"probeBackends,omitempty"`
	// AllowImport says whether an owner may take over unmanaged entries.
	AllowImport bool `json:"allowImport,omitempty"`
	// CompanionServices says whether edgesync makes Services of its own.
	CompanionServices bool `json:"companionServices,omitempty"`
	// MissingRights is set if CompanionServices is off only for want of rights
	// in Kubernetes. It names them, as in "create, delete services".
	MissingRights string `json:"missingRights,omitempty"`
	// Unchecked says that pools' instances are never asked what they run.
	Unchecked bool `json:"unchecked,omitempty"`

	Scope Scope `json:"scope,omitzero"`
	// Policy is nil if every namespace may do everything. It is never modified.
	Policy *Policy `json:"policy,omitempty"`
}

// CurrentRules grows with each release that desires something else of the same
// objects and settings. The first release's is 0.
const CurrentRules = 1

// EarlierRules reports whether the settings are those of a release with other rules.
func (s Settings) EarlierRules() bool { return s.Cluster != "" && s.Rules < CurrentRules }

// Equal reports whether two sets of settings say the same. An empty list in
// either must be nil, as it is when read from the log.
func (s Settings) Equal(o Settings) bool { return reflect.DeepEqual(s, o) }

// DefaultBackend names a port of a Service.
type DefaultBackend struct {
	Service Ref     `json:"service"`
	Port    PortRef `json:"port"`
}

// Forwarding says what Services are told of the client's connection.
type Forwarding struct {
	// TrustedProxies are the address ranges whose X-Forwarded-Proto is kept.
	TrustedProxies []string `json:"trustedProxies,omitempty"`
}

// AddressChoice says which of a pool's addresses go into an object's status.
type AddressChoice string

// The choices. The zero value stands for AllAddresses.
const (
	// AutoAddresses are those by which the pool is meant to be reached.
	AutoAddresses    AddressChoice = "auto"
	PublicAddresses  AddressChoice = "public"
	PrivateAddresses AddressChoice = "private"
	AllAddresses     AddressChoice = "all"
)
