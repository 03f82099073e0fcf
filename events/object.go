package events

import (
	"cmp"
	"strconv"
	"time"
)

// Kind is a kind of Kubernetes object.
type Kind string

// The kinds that the log holds.
const (
	KindIngress      Kind = "Ingress"
	KindIngressClass Kind = "IngressClass"
	KindService      Kind = "Service"
	KindSecret       Kind = "Secret"
)

// Controller is edgesync's name in an IngressClass's spec.controller and in a
// Service's spec.loadBalancerClass.
const Controller = "edgesync.dcos.io/controller"

// Ref names an object. An object that is deleted and created again has the
// same Ref.
type Ref struct {
	Kind      Kind   `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// String returns KIND/NAMESPACE/NAME, or KIND/NAME without a namespace.
func (r Ref) String() string {
	if r.Namespace == "" {
		return string(r.Kind) + "/" + r.Name
	}
	return string(r.Kind) + "/" + r.Namespace + "/" + r.Name
}

// Compare orders by namespace, then name, then kind.
func (r Ref) Compare(o Ref) int {
	if r.Namespace != o.Namespace {
		return cmp.Compare(r.Namespace, o.Namespace)
	}
	if r.Name != o.Name {
		return cmp.Compare(r.Name, o.Name)
	}
	return cmp.Compare(r.Kind, o.Kind)
}

// Object is the part of a Kubernetes object that bears on routing, the same
// for every API version. Of its last five fields, the one for its kind is set,
// unless only its identity is recorded. A logged Object is never modified.
type Object struct {
	Ref
	UID string `json:"uid,omitempty"`
	// Created is in UTC. It is zero for a manifest that gives none.
	Created time.Time `json:"created,omitzero"`
	// Manager is the field manager that made the event's Mutation, where that is
	// proven. In an event with no Mutation, an earlier release has logged the newest
	// manager, who may not have made the change.
	Manager string `json:"manager,omitempty"`
	// File is the manifest that holds the object, relative to the watched
	// folder.
	File string `json:"file,omitempty"`
	// Addressed says that the status held an address when this version was
	// seen. A change to it alone is not an event.
	Addressed bool `json:"addressed,omitempty"`
	// Terminating says that an Ingress or a Service has been deleted, and exists
	// only until its finalizers are done.
	Terminating bool `json:"terminating,omitempty"`
	// Annotations holds only those that edgesync reads. Where it needs only to know
	// that another controller's key is set, the value is "(not logged)".
	Annotations map[string]string `json:"annotations,omitempty"`

	Ingress *Ingress      `json:"ingress,omitempty"`
	Service *Service      `json:"service,omitempty"`
	Class   *IngressClass `json:"class,omitempty"`
	Secret  *Secret       `json:"secret,omitempty"`

	StatefulSet *StatefulSet `json:"statefulSet,omitempty"`
}

// Ingress is the spec of an Ingress. The log holds only Ingresses of our
// class, but their text is as the user wrote it: old API servers check little.
type Ingress struct {
	ClassName string   `json:"className,omitempty"`
	Default   *Backend `json:"default,omitempty"`
	Rules     []Rule   `json:"rules,omitempty"`
	TLS       []TLS    `json:"tls,omitempty"`
}

// Rule gives the paths of one host, or of any host if Host is empty.
type Rule struct {
	Host  string `json:"host,omitempty"`
	Paths []Path `json:"paths,omitempty"`
}

// PathType says how a path is matched.
type PathType string

// The path types. A path that has none is ImplementationSpecific.
const (
	Exact                  PathType = "Exact"
	Prefix                 PathType = "Prefix"
	ImplementationSpecific PathType = "ImplementationSpecific"
)

// Path sends matching requests to a backend.
type Path struct {
	Path    string   `json:"path,omitempty"`
	Type    PathType `json:"type"`
	Backend Backend  `json:"backend"`
}

// Backend names a port of a Service in the Ingress's namespace or, in its
// place, a resource as KIND/NAME.
type Backend struct {
	Service  string  `json:"service,omitempty"`
	Port     PortRef `json:"port,omitzero"`
	Resource string  `json:"resource,omitempty"`
}

// PortRef picks a Service's port by name or, if Name is empty, by number.
type PortRef struct {
	Name   string `json:"name,omitempty"`
	Number int    `json:"number,omitempty"`
}

// String returns the port as it was written.
func (p PortRef) String() string {
	if p.Name != "" {
		return p.Name
	}
	return strconv.Itoa(p.Number)
}

// TLS names the Secret that holds the certificate for some hosts.
type TLS struct {
	Hosts  []string `json:"hosts,omitempty"`
	Secret string   `json:"secret,omitempty"`
}

// Service is the spec of a Service.
type Service struct {
	Type              string        `json:"type"`
	LoadBalancerClass string        `json:"loadBalancerClass,omitempty"`
	Ports             []ServicePort `json:"ports,omitempty"`

	// SourceRanges is spec.loadBalancerSourceRanges, as it was written.
	SourceRanges []string `json:"sourceRanges,omitempty"`
	// Local says that externalTrafficPolicy is Local. Only a LoadBalancer then
	// has a HealthCheckNodePort.
	Local               bool `json:"local,omitempty"`
	HealthCheckNodePort int  `json:"healthCheckNodePort,omitempty"`
	// ClientIPAffinity says that sessionAffinity is ClientIP.
	ClientIPAffinity bool `json:"clientIPAffinity,omitempty"`

	// The next three are set only where edgesync is the load balancer, and only
	// cause a warning.
	LoadBalancerIP string `json:"loadBalancerIP,omitempty"`
	// NeedsIPv6 says that IPv6 is its first family, or that it requires both.
	NeedsIPv6 bool `json:"needsIPv6,omitempty"`
	// AffinitySeconds is the time-out of ClientIP affinity, unless it is the default.
	AffinitySeconds int `json:"affinitySeconds,omitempty"`

	Pods      *Pods      `json:"pods,omitempty"`
	Companion *Companion `json:"companion,omitempty"`
}

// Ours reports whether edgesync is the Service's load balancer.
func (s *Service) Ours() bool {
	ourClass := s.LoadBalancerClass == "" || s.LoadBalancerClass == Controller
	return s.Type == "LoadBalancer" && ourClass
}

// ServicePort is one port of a Service. Protocol is never empty.
type ServicePort struct {
	Name        string `json:"name,omitempty"`
	Protocol    string `json:"protocol"`
	AppProtocol string `json:"appProtocol,omitempty"`
	Port        int    `json:"port"`
	NodePort    int    `json:"nodePort,omitempty"`
	// Target is the pods' port. It is set only where the Service's Pods is.
	Target PortRef `json:"target,omitzero"`
}

// IngressClass is the spec of an IngressClass.
type IngressClass struct {
	Controller string `json:"controller"`
	Default    bool   `json:"default,omitempty"`
}

// Secret describes the key pair in a Secret without revealing the key.
type Secret struct {
	// Invalid says why the pair cannot be served. The other fields are then
	// empty.
	Invalid string `json:"invalid,omitempty"`
	// Digest is the hex SHA-256 of the PEM bundle that would be uploaded.
	Digest string `json:"digest,omitempty"`
	// DklbDigest is the same for the value that dklb uploads, tls.crt followed
	// directly by tls.key. It is empty if HAProxy could not load that value.
	DklbDigest string `json:"dklbDigest,omitempty"`
	// DklbCurrent says that dklb's note on the Secret of what it last uploaded
	// matches the pair.
	DklbCurrent bool `json:"dklbCurrent,omitempty"`

	Subject   string    `json:"subject,omitempty"`
	Issuer    string    `json:"issuer,omitempty"`
	DNSNames  []string  `json:"dnsNames,omitempty"`
	NotBefore time.Time `json:"notBefore,omitzero"`
	NotAfter  time.Time `json:"notAfter,omitzero"`
	// CommonNames are those of the subject that are not among DNSNames. HAProxy
	// picks a certificate by them too.
	CommonNames []string `json:"commonNames,omitempty"`
	// KeyType bears on that choice as well. Older logs lack it.
	KeyType KeyType `json:"keyType,omitempty"`
}

// KeyType is the algorithm of a certificate's key.
type KeyType string

// The key types that can be served.
const (
	RSA   KeyType = "RSA"
	ECDSA KeyType = "ECDSA"
)
