package model

// PoolSpec is what an owner's annotation states about its pool. A field that
// is not stated is nil or empty.
type PoolSpec struct {
	Role string `json:"role,omitempty"`
	// Network points to "" for the host's network.
	Network     *string `json:"network,omitempty"`
	Constraints *string `json:"constraints,omitempty"`
	// CPUs and Memory point to 0 for Edge-LB's own default.
	CPUs   *float64 `json:"cpus,omitempty"`
	Memory *int     `json:"memory,omitempty"`
	Size   *int     `json:"size,omitempty"`
	// Cloud is a valid cloudProvider object of Edge-LB, as compact JSON with
	// no null and no empty list in it.
	Cloud string `json:"cloud,omitempty"`
}

// What a new pool gets where its owners state nothing.
const (
	PublicRole     = "slave_public"
	DefaultNetwork = "dcos"
	DefaultCPUs    = 0.1
	DefaultMemory  = 128
)

// Edge-LB's own defaults, which also replace a zero.
const (
	ServerCPUs   = 0.9
	ServerMemory = 992
)

// Placement returns the role and the virtual network, "" for none, of a pool
// that is created from the spec.
func (s PoolSpec) Placement() (role, network string) {
	role = s.Role
	if role == "" {
		role = PublicRole
	}
	switch {
	case role == PublicRole || s.Cloud != "":
		return role, ""
	case s.Network != nil && *s.Network != "":
		return role, *s.Network
	}
	return role, DefaultNetwork
}

// Creation says when an owner may have its pool created.
type Creation string

// The creation strategies. The zero value stands for IfNotPresent.
const (
	IfNotPresent Creation = "IfNotPresent"
	Once         Creation = "Once"
	Never        Creation = "Never"
)

// BackendTLS says whether HAProxy speaks TLS to a Service.
type BackendTLS string

// The choices. With TLSAsLive, a backend keeps TLS that no setting turned on, and a
// new one is plain. TLSProbed is TLSOn by a probe's word, and outlasts that.
const (
	TLSAsLive BackendTLS = ""
	TLSOn     BackendTLS = "on"
	TLSOff    BackendTLS = "off"
	TLSProbed BackendTLS = "probed"
)

// MarshalText writes TLSProbed as TLSOn, so that the versions in older logs' taints
// stay valid.
func (t BackendTLS) MarshalText() ([]byte, error) {
	if t == TLSProbed {
		t = TLSOn
	}
	return []byte(t), nil
}
