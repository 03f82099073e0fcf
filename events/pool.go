package events

import "time"

// Version is one version of a pool's document, with a summary of edgesync's
// entries in it.
type Version struct {
	// Document is nil if the pool does not exist.
	Document *Document `json:"document,omitempty"`
	// Revision identifies the pool by its content, however that is spelt. It is
	// empty if the pool does not exist.
	Revision string   `json:"revision,omitempty"`
	Holdings Holdings `json:"holdings,omitzero"`
	// Reroutes is nil if the routing of any request may have changed since the
	// last live version.
	Reroutes *Reroutes `json:"reroutes,omitempty"`
	// Unchanged, if set, is when a listing last showed the pool as it was before
	// this version, or absent.
	Unchanged time.Time `json:"unchanged,omitzero"`
}

// Reroutes lists the hosts whose routing may have changed since the last live
// version. It lets a route's last change be found without reading every
// version.
type Reroutes struct {
	// Hosts are in lower case. A star stands for one label.
	Hosts []string `json:"hosts,omitempty"`
}

// Holdings says how edgesync's entries in a version differ from those in the
// last live one. It lets the log be folded without parsing pool documents.
type Holdings struct {
	Set     []Holding `json:"set,omitempty"`
	Dropped []Ref     `json:"dropped,omitempty"`
	// SecretsAdded and SecretsDropped are paths of DC/OS secrets of ours.
	SecretsAdded   []string `json:"secretsAdded,omitempty"`
	SecretsDropped []string `json:"secretsDropped,omitempty"`
}

// Holding summarises one owner's entries in a pool. A frontend that has
// outlived its creator's routes gives a Holding with nothing but Owner.
type Holding struct {
	Owner Ref `json:"owner"`
	// Frontends are those on which the owner is served.
	Frontends []string `json:"frontends,omitempty"`
	// NodePorts are those to which its backends send.
	NodePorts []int `json:"nodePorts,omitempty"`
	// Retain says that its backends are noted as outliving it.
	Retain bool `json:"retain,omitempty"`
}

// Action is what a write does to a pool.
type Action string

// The writes that Edge-LB takes.
const (
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
)

// Intent is a write that is about to be sent. A pool has at most one that is
// not yet settled.
type Intent struct {
	Action Action `json:"action"`
	// Basis is the sequence of the desired state that the write carries out.
	Basis Seq `json:"basis"`
	// Leader is the replica that writes. It is empty if there is no election.
	Leader string `json:"leader,omitempty"`
	// Causes are the owners whose entries the write changes.
	Causes []Cause `json:"causes,omitempty"`
	// Relaunch says that the write restarts the pool's instances.
	Relaunch bool `json:"relaunch,omitempty"`
	// Probe says that the write is a trial: it leaves some changes out, to find
	// which of them is being refused.
	Probe bool `json:"probe,omitempty"`
	// Document is nil, and Revision empty, for a deletion.
	Revision string    `json:"revision,omitempty"`
	Document *Document `json:"document,omitempty"`
}

// Cause is an owner, and the last event that affected it. Seq is 0 for an owner
// that the log never knew.
type Cause struct {
	Owner Ref `json:"owner"`
	Seq   Seq `json:"seq,omitempty"`
	// BackedOut says that the write undoes the owner's change.
	BackedOut bool `json:"backedOut,omitempty"`
}

// Result is how a write ended.
type Result string

const (
	// Applied means that Edge-LB stored the write, whatever it answered.
	Applied Result = "applied"
	// Refused means that Edge-LB turned the document down.
	Refused Result = "refused"
	// NotApplied means that the write was not sent, or that it failed and a
	// fresh read did not show it.
	NotApplied Result = "not-applied"
)

// Outcome settles an [Intent].
type Outcome struct {
	Intent Seq    `json:"intent"`
	Result Result `json:"result"`
	// Acknowledged is when Edge-LB confirmed the write. If it is zero for an
	// applied write, that took effect at some time since the intent.
	Acknowledged time.Time `json:"acknowledged,omitzero"`
	Error        string    `json:"error,omitempty"`
}

// Addresses says where a pool can be reached.
type Addresses struct {
	Frontends []FrontendAddresses `json:"frontends,omitempty"`
}

// FrontendAddresses says where one frontend can be reached. Each list is
// sorted and has no repeats.
type FrontendAddresses struct {
	Name  string `json:"name"`
	Ports []int  `json:"ports,omitempty"`
	// Hostnames are those of the cloud load balancers that listen for it.
	Hostnames []string `json:"hostnames,omitempty"`
	Private   []string `json:"private,omitempty"`
	Public    []string `json:"public,omitempty"`
	// Cloud says that a cloud load balancer is to listen for it, whether or not
	// that has a host name yet.
	Cloud bool `json:"cloud,omitempty"`
	// PoolRole is the pool's Mesos role, which tells a public pool from a private
	// one. It is empty in older logs.
	PoolRole string `json:"poolRole,omitempty"`
}

// Findings is a change in a pool's problems.
type Findings struct {
	Raised  []Problem `json:"raised,omitempty"`
	Cleared []Problem `json:"cleared,omitempty"`
}

// Problem is something that a person should know or fix.
type Problem struct {
	// Owner is zero for a problem of the pool itself.
	Owner Ref `json:"owner,omitzero"`
	// Reason is one word, as in a Kubernetes Event.
	Reason string `json:"reason"`
	// Message gives the cause and the next step.
	Message string `json:"message"`
}

// StoredSecret is a certificate in the DC/OS secret store.
type StoredSecret struct {
	Path string `json:"path"`
	// Digest is that of the key pair which was uploaded, or compared with it.
	Digest string `json:"digest,omitempty"`
	// Matches is the result of a comparison.
	Matches bool `json:"matches,omitempty"`
}

// Probe says whether a port of a Service answered a TLS handshake.
type Probe struct {
	Port int  `json:"port"`
	TLS  bool `json:"tls"`
}
