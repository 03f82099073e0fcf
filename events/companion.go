package events

// KindStatefulSet is logged only if it is exposed, or if a Service with per-pod
// ports selects its pods.
const KindStatefulSet Kind = "StatefulSet"

// StatefulSet is the spec of a StatefulSet.
type StatefulSet struct {
	// Its pods have Replicas ordinals, from Start on.
	Replicas int `json:"replicas"`
	Start    int `json:"start,omitempty"`
	// Labels are those of its pod template, and Selector those of them that its
	// selector uses.
	Labels      map[string]string `json:"labels,omitempty"`
	Selector    map[string]string `json:"selector,omitempty"`
	ServiceName string            `json:"serviceName,omitempty"`
	// Ports are those of its pod template's containers.
	Ports []ServicePort `json:"ports,omitempty"`
}

// Pods says how a Service finds its pods. It is recorded only for companions,
// and for the Services that they can be made from.
type Pods struct {
	Selector        map[string]string `json:"selector,omitempty"`
	Headless        bool              `json:"headless,omitempty"`
	PublishNotReady bool              `json:"publishNotReady,omitempty"`
}

// Companion marks a Service that edgesync has made for another object, its
// parent, which is in the same namespace.
type Companion struct {
	Role CompanionRole `json:"role"`
	// Parent is a name. The role tells its kind.
	Parent string `json:"parent"`
	// OwnerUID is that of its owner reference to the parent, if it has one.
	OwnerUID string `json:"ownerUID,omitempty"`
	// Class is the Scope.IngressClass of the daemon that keeps it. Only a twin
	// can have one.
	Class string `json:"class,omitempty"`
}

// CompanionRole says what a companion is for.
type CompanionRole string

const (
	// CompanionTwin gives a ClusterIP Service node ports.
	CompanionTwin CompanionRole = "twin"
	// CompanionPod gives one pod of a Service node ports.
	CompanionPod CompanionRole = "pod"
	// CompanionHeadless gives a StatefulSet's pods their DNS names.
	CompanionHeadless CompanionRole = "headless"
	// CompanionClient is a StatefulSet's LoadBalancer Service.
	CompanionClient CompanionRole = "client"
)
