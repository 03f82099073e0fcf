package events

// Scope says which of a cluster's objects are this daemon's. The zero value
// selects all that dklb would serve.
type Scope struct {
	// Namespaces, unless it is empty, and Excluded are names and globs.
	Namespaces []string `json:"namespaces,omitempty"`
	Excluded   []string `json:"excluded,omitempty"`
	// IngressClass, if set, is the one class that is served, and no Service is.
	IngressClass string `json:"ingressClass,omitempty"`
}

// Policy says what namespaces may do in pools. The first rule that matches both
// the namespace and the pool applies, and what it does not grant is refused.
type Policy struct {
	Rules []PolicyRule `json:"rules,omitempty"`
}

// PolicyRule grants some namespaces the use of some pools.
type PolicyRule struct {
	// Namespaces and Pools are names and globs.
	Namespaces []string `json:"namespaces"`
	Pools      []string `json:"pools,omitempty"`
	// GeneratedPools adds the pools whose names were made up for the namespace.
	GeneratedPools bool `json:"generatedPools,omitempty"`

	// Hosts are DNS names, "*.DOMAIN" for all below a domain, and "*" for every
	// request. CertificateNames are further names that a certificate may bear.
	Hosts            []string `json:"hosts,omitempty"`
	CertificateNames []string `json:"certificateNames,omitempty"`
	// Ports are those besides an Ingress's HTTP on 80 and HTTPS on 443.
	Ports []PortRange `json:"ports,omitempty"`

	// Create is nil if no pool may be created.
	Create *PoolCreation `json:"create,omitempty"`
	Resize PoolSizes     `json:"resize,omitzero"`
	Cloud  bool          `json:"cloud,omitempty"`
	Import bool          `json:"import,omitempty"`
	Quota  Quota         `json:"quota,omitzero"`
}

// PortRange includes both its ends.
type PortRange struct {
	From int `json:"from"`
	To   int `json:"to"`
}

// PoolCreation holds what a new pool may state.
type PoolCreation struct {
	// Roles and Networks are exact names.
	Roles    []string `json:"roles,omitempty"`
	Networks []string `json:"networks,omitempty"`
	// Constraints says whether it may have its own.
	Constraints bool `json:"constraints,omitempty"`
}

// PoolSizes are the most that an object may state. With 0 it may not change
// that value.
type PoolSizes struct {
	CPUs   float64 `json:"cpus,omitempty"`
	Memory int     `json:"memory,omitempty"`
	Size   int     `json:"size,omitempty"`
}

// Quota is the most that one namespace may have in one pool. 0 is no limit.
type Quota struct {
	Objects int `json:"objects,omitempty"`
	Routes  int `json:"routes,omitempty"`
	Ports   int `json:"ports,omitempty"`
}
