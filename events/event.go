package events

import (
	"time"
)

// Seq is an event's position in the log. The first is 1 and there are no gaps.
type Seq uint64

// Type says what happened, and which of an [Event]'s fields are set.
type Type string

// Events about the daemon and its view of the cluster.
const (
	// DaemonStarted sets Version. The daemon was not watching since LastAlive or,
	// if that is zero, since the previous event.
	DaemonStarted Type = "daemon.started"
	// DaemonStopped marks a clean stop.
	DaemonStopped Type = "daemon.stopped"
	// SettingsChanged sets Settings.
	SettingsChanged Type = "settings.changed"
	// ViewLost sets Reason. No pool is written until the next ViewSynced.
	ViewLost Type = "view.lost"
	// ViewSynced says that every kind has been listed afresh into the log.
	ViewSynced Type = "view.synced"
	// WritesHeld sets Reason to why the daemon writes nothing, until it stops
	// or until WritesResumed.
	WritesHeld Type = "writes.held"
	// WritesResumed ends a WritesHeld.
	WritesResumed Type = "writes.resumed"
)

// Events about the store itself. They do not show that a daemon was running.
const (
	// StoreRestored follows the last record of a backup. What was logged after
	// that backup, writes and decisions included, is lost.
	StoreRestored Type = "store.restored"
	// LogCompacted sets Checkpoint.
	LogCompacted Type = "log.compacted"
)

// Events about Kubernetes objects. Each sets Object and Via, and may set Mutation.
const (
	// ObjectAdded carries an object that is new to the log.
	ObjectAdded Type = "object.added"
	// ObjectChanged carries the whole of an object's next version.
	ObjectChanged Type = "object.changed"
	// ObjectDeleted carries only the identity of an object that is gone.
	ObjectDeleted Type = "object.deleted"
	// ObjectReleased carries only the identity of an object that still exists
	// but no longer bears on routing. It sets Reason.
	ObjectReleased Type = "object.released"
)

// Events about an owner that moves between pools. Each sets Object, to the
// owner's identity, and Pool, to the pool that it moves to.
const (
	// MoveArrived says that the owner's status carries the new addresses.
	MoveArrived Type = "move.arrived"
	// MoveDrained says that the owner may now leave its other pools.
	MoveDrained Type = "move.drained"
)

// Events about Edge-LB pools. Each sets Pool.
const (
	// PoolObserved sets Live to a version of the pool that we did not write.
	PoolObserved Type = "pool.observed"
	// PoolRecorded sets Live to a version of a pool that is someone else's, and is
	// only recorded. It sets APIVersion for a V1 pool.
	PoolRecorded Type = "pool.recorded"
	// WriteIntended sets Intent, before the write is sent.
	WriteIntended Type = "write.intended"
	// WriteSettled sets Outcome, and Live to the pool as the write left it.
	WriteSettled Type = "write.settled"
	// PoolAddressed sets Addresses to all that Edge-LB reports for the pool.
	PoolAddressed Type = "pool.addressed"
	// PoolChecked sets Findings: how the problems that only show beside the
	// live pool have changed.
	PoolChecked Type = "pool.checked"
	// PoolFailing sets Reason to why the pool cannot be synced.
	PoolFailing Type = "pool.failing"
	// PoolRecovered ends a PoolFailing.
	PoolRecovered Type = "pool.recovered"
)

// Events about certificates in the DC/OS secret store. Each sets Pool and
// Stored.
const (
	// SecretUploading comes before an upload, which may then fail.
	SecretUploading Type = "secret.uploading"
	// SecretCompared says whether a secret that dklb uploaded can stay.
	SecretCompared Type = "secret.compared"
	// SecretForgotten says that a secret which no pool names has been deleted
	// or, if it sets Reason, is left to the operator.
	SecretForgotten Type = "secret.forgotten"
)

// Events about the checks of "run --check". Each sets Pool, Check to the check's
// name, and Reason to a sentence that names it too.
const (
	// CheckBreached says that what a pool serves has begun to break a check.
	CheckBreached Type = "check.breached"
	// CheckRestored ends a CheckBreached.
	CheckRestored Type = "check.restored"
)

// PoolsUnread sets APIVersion, and Reason to why others' pools of that version
// cannot be recorded. Without a Reason, it says that they can again.
const PoolsUnread Type = "pools.unread"

// BackendProbed sets Object, to a Service's identity, and Probe.
const BackendProbed Type = "backend.probed"

// Via says how a change to an object was learnt.
type Via string

const (
	// ViaWatch is a change that was seen as it happened.
	ViaWatch Via = "watch"
	// ViaReplay is a change that the API server replayed from a stored cursor.
	// It happened while the daemon was not watching.
	ViaReplay Via = "replay"
	// ViaList is a difference between a fresh list and the log.
	ViaList Via = "list"
)

// Event is one record of the log. The store assigns Seq and Time.
type Event struct {
	Seq  Seq       `json:"seq"`
	Time time.Time `json:"time"`
	Type Type      `json:"type"`

	Object *Object `json:"object,omitempty"`
	Via    Via     `json:"via,omitempty"`
	Pool   string  `json:"pool,omitempty"`
	Reason string  `json:"reason,omitempty"`
	Check  string  `json:"check,omitempty"`

	Version   string          `json:"version,omitempty"`
	LastAlive time.Time       `json:"lastAlive,omitzero"`
	Leader    string          `json:"leader,omitempty"`
	Settings  *Settings       `json:"settings,omitempty"`
	Intent    *Intent         `json:"intent,omitempty"`
	Outcome   *Outcome        `json:"outcome,omitempty"`
	Live      *Version        `json:"live,omitempty"`
	Addresses *Addresses      `json:"addresses,omitempty"`
	Findings  *Findings       `json:"findings,omitempty"`
	Stored    *StoredSecret   `json:"stored,omitempty"`
	Probe     *Probe          `json:"probe,omitempty"`
	Rollout   *Rollout        `json:"rollout,omitempty"`
	Health    []BackendHealth `json:"health,omitempty"`
	Taint     *Taint          `json:"taint,omitempty"`
	Owners    []Ref           `json:"owners,omitempty"`
	Decision  *Decision       `json:"decision,omitempty"`

	APIVersion string      `json:"apiVersion,omitempty"`
	Checkpoint *Checkpoint `json:"checkpoint,omitempty"`

	Mutation    *Mutation    `json:"mutation,omitempty"`
	Attribution *Attribution `json:"attribution,omitempty"`
}

// Checkpoint names what a compaction has put in the place of the log's start.
type Checkpoint struct {
	// Seq is the last record that was removed.
	Seq Seq `json:"seq"`
	// Digest is the checkpoint's, in hex.
	Digest string `json:"digest"`
}

// Cursors holds, for each kind, the resource version from which its watch
// resumes. A version is opaque: nothing is ordered by it.
type Cursors map[Kind]string
