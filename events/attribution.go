package events

import "time"

// ObjectAttributed sets Attribution, and Object to the identity of the object
// that was changed. It does not show that a daemon was running.
const ObjectAttributed Type = "object.attributed"

// Mutation is the one request to Kubernetes whose result an object's event
// records. An event has none if it may sum up several requests, or if the
// object did not change but only came to bear on routing.
type Mutation struct {
	// ResourceVersion is the object's, as the request left it.
	ResourceVersion string `json:"resourceVersion"`
	// Creation says that the request created the object.
	Creation bool `json:"creation,omitempty"`
}

// Attribution is what Kubernetes audit logs say of a logged change. It replaces
// any earlier one for the same change.
type Attribution struct {
	// Seq is the event that recorded the change.
	Seq Seq `json:"seq"`
	// Requests are those that fit the change, the best match first.
	Requests []Request `json:"requests"`
	// More says that further requests fit.
	More bool `json:"more,omitempty"`
	// NamespaceDeletion, for a deletion, is the request that had deleted the
	// object's namespace.
	NamespaceDeletion *Request `json:"namespaceDeletion,omitempty"`
}

// Request is a successful request in a Kubernetes audit log.
type Request struct {
	AuditID string `json:"auditID"`
	// User is who authenticated, and Impersonated whom they acted as.
	User         string `json:"user"`
	Impersonated string `json:"impersonated,omitempty"`
	Verb         string `json:"verb"`
	// Code is the response's HTTP status.
	Code int `json:"code"`
	// Received and Completed are by the API server's clock, in UTC.
	Received  time.Time `json:"received"`
	Completed time.Time `json:"completed"`
	Match     Match     `json:"match"`
}

// Match says what ties a request to a change.
type Match string

const (
	// MatchExact is a request whose response shows that it made the change.
	MatchExact Match = "exact"
	// MatchVersion is a request that returned the changed version. So does a later
	// request that changes nothing.
	MatchVersion Match = "version"
	// MatchTime is a request that could have made the change, at about its time.
	MatchTime Match = "time"
)
