package events

// Events about replicas. Each replica has a log of its own.
const (
	// LeadTaken says that this replica is the one that writes, until it stops or
	// until LeadLeft. It sets Leader to its own name.
	LeadTaken Type = "lead.taken"
	// LeadLeft says that this replica is a standby. It sets Reason and, if it
	// knows who holds the Lease, Leader.
	LeadLeft Type = "lead.left"
	// TaintLifted sets Object, to the identity of an owner whose taint the leader
	// no longer has.
	TaintLifted Type = "taint.lifted"
	// RemovalsSeen sets Owners, which this log never knew and whose removal
	// another replica logged.
	RemovalsSeen Type = "removals.seen"
	// RemovalsRetained sets Owners, which are gone and which, by the leader's
	// log, had asked for their entries to stay.
	RemovalsRetained Type = "removals.retained"
)

// NoLeader is the Reason of a [LeadLeft] while the Lease is free.
const NoLeader = "no replica leads"
