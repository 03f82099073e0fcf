package events

import "time"

// Events that keep one change from harming others.
const (
	// RolloutChecked sets Pool and Rollout.
	RolloutChecked Type = "rollout.checked"
	// OwnerTainted sets Object, to the owner's identity, Pool and Taint.
	OwnerTainted Type = "owner.tainted"
	// RemovalsHeld sets Owners, whose removals come just before it in the log.
	// Their entries stay until an operator approves.
	RemovalsHeld Type = "removals.held"
	// OperatorDecided sets Decision and, if that is about one pool, Pool.
	OperatorDecided Type = "operator.decided"
)

// RolloutState says how far a revision is. Edge-LB takes documents that HAProxy
// then refuses, so only the pool's instances can tell.
type RolloutState string

const (
	// Published is a revision that Edge-LB has taken, and that the instances have
	// not been seen to run or to refuse.
	Published RolloutState = "published"
	// InSync is a revision that every instance runs.
	InSync RolloutState = "in-sync"
	// Tainted is a revision that Edge-LB, or every instance, refuses, or from
	// whose relaunch an instance has not returned.
	Tainted RolloutState = "tainted"
	// Partial is a revision that some instances run or refuse, but not all.
	Partial RolloutState = "partial"
	// Unreachable is a revision whose instances cannot be asked.
	Unreachable RolloutState = "unreachable"
)

// Rollout is what a pool's instances were seen to do with a revision.
type Rollout struct {
	Revision string `json:"revision"`
	// Version is the event that recorded the revision as live.
	Version Seq          `json:"version"`
	State   RolloutState `json:"state"`
	// Running and Refusing count some of the pool's Instances. The others did not
	// answer.
	Instances int `json:"instances"`
	Running   int `json:"running"`
	Refusing  int `json:"refusing,omitempty"`
	// Away counts the instances that have not returned from a relaunch.
	Away int `json:"away,omitempty"`
	// StuckAt, for a tainted revision, is the event that recorded the version
	// which the instances still run, or the newest if they differ. If some are
	// Away, it is the version that they ran before.
	StuckAt Seq    `json:"stuckAt,omitempty"`
	Reason  string `json:"reason,omitempty"`
}

// Taint is a version of an owner that a pool does not take. It is not sent
// again.
type Taint struct {
	// Version is a digest of the object and of what it resolved to.
	Version string `json:"version"`
	// Revision is the one that was refused with it.
	Revision string `json:"revision,omitempty"`
	Reason   string `json:"reason"`
}

// Verb is what an operator has decided.
type Verb string

const (
	// Rollback pins the managed part of Pool to Pin.
	Rollback Verb = "rollback"
	// Resume lifts Pool's pin.
	Resume Verb = "resume"
	// RollbackObject pins the entries in Pool of the only one of Owners to Pin, and
	// ResumeObject lifts that. They are verbs of their own, so that a release which
	// does not know them cannot take them for the whole pool's.
	RollbackObject Verb = "rollback-object"
	// ResumeObject lifts the pin of the only one of Owners.
	ResumeObject Verb = "resume-object"
	// Retry ends the taints of Owners.
	Retry Verb = "retry"
	// Approve lets the held removals of Owners go ahead.
	Approve Verb = "approve"
	// Prune removes the orphans and retained objects among Owners or, if there
	// are no Owners, Pool if it is empty.
	Prune Verb = "prune"
)

// SetsPin reports whether the verb is a rollback, of a pool or of an object.
func (v Verb) SetsPin() bool { return v == Rollback || v == RollbackObject }

// Lasts reports whether a decision stays in force until another replaces it.
func (v Verb) Lasts() bool { return v.SetsPin() || v == Resume || v == ResumeObject }

// Decision is an operator's. It names exactly what it applies to, so that it
// means the same to every replica.
type Decision struct {
	// ID is unique, and the same in each replica's log.
	ID     string    `json:"id"`
	Verb   Verb      `json:"verb"`
	Made   time.Time `json:"made"`
	By     string    `json:"by"`
	Reason string    `json:"reason,omitempty"`

	Pool   string `json:"pool,omitempty"`
	Owners []Ref  `json:"owners,omitempty"`
	Pin    *Pin   `json:"pin,omitempty"`
}

// Object returns the object whose own pin a decision sets or lifts, or zero.
func (d *Decision) Object() Ref {
	if (d.Verb == RollbackObject || d.Verb == ResumeObject) && len(d.Owners) == 1 {
		return d.Owners[0]
	}
	return Ref{}
}

// Pin is the managed part of a revision. It is self-contained, since the
// replica that applies it may never have seen that revision.
type Pin struct {
	Revision string `json:"revision"`
	// Entries is a pool document with our entries, and with the unmanaged rules
	// that came after ours, to mark their places.
	Entries string `json:"entries"`
	// NodePorts are those that the entries send to, and Secrets the paths of
	// their certificates.
	NodePorts []int    `json:"nodePorts,omitempty"`
	Secrets   []string `json:"secrets,omitempty"`
	// Scope is the daemon's scope when the pin was made. The pin does not apply
	// to entries outside it.
	Scope Scope `json:"scope,omitzero"`
	// Objects are the owners of Entries, and their canaries, that existed when the
	// pin was made. Each leaves the pin when it is deleted.
	Objects []PinnedObject `json:"objects,omitempty"`
	// Certificates, in an object's pin, say which hosts its Secrets claim.
	Certificates []PinnedCertificate `json:"certificates,omitempty"`
}

// PinnedObject tells an object from a later one of its name.
type PinnedObject struct {
	Ref
	UID string `json:"uid,omitempty"`
}

// PinnedCertificate is what a pool's certificate file holds.
type PinnedCertificate struct {
	File    string   `json:"file"`
	Digest  string   `json:"digest,omitempty"`
	Names   []string `json:"names,omitempty"`
	KeyType KeyType  `json:"keyType,omitempty"`
}
