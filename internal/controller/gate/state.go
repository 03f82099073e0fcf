package gate

import (
	"cmp"

	"github.com/edgesync/edgesync/sync"
)

// Hold is a reason not to write although the view of the cluster is fresh.
type Hold int

// The holds, in the order in which they are told.
const (
	Store Hold = iota
	DryRun
	Dklb
	Decisions
	holdCount
)

// String returns the label "reason" of the metric edgesync_writes_held.
func (h Hold) String() string {
	return [holdCount]string{Store: "store", DryRun: "dry-run", Dklb: "dklb", Decisions: "decisions"}[h]
}

// State is the gate's answer at one moment.
type State struct {
	// Fresh says that the log mirrors the cluster.
	Fresh bool
	// Listed says that the log has read all of Edge-LB's pools, since the start
	// and since this replica last took over.
	Listed bool
	// Leads says that writing is this replica's job, even if it may not write now.
	Leads bool
	// Standby says why the election keeps this replica from writing, if it does.
	Standby string
	// Holds has the reason of each hold that applies.
	Holds [holdCount]string
	// Reach is the verdict of the last few pings of Edge-LB, and Unreachable says
	// why the very last one failed, if it did.
	Reach       Reach
	Unreachable string
}

// Held returns the reason of the first hold, or "".
func (s State) Held() string { return cmp.Or(s.Holds[:]...) }

// WhyNotWriting returns why nothing may be written even with a fresh view, or "".
func (s State) WhyNotWriting() string { return cmp.Or(s.Held(), s.Standby) }

// MayWrite reports whether anything may be written: to Edge-LB, to the secret
// store or to Kubernetes.
func (s State) MayWrite() bool { return s.Fresh && s.WhyNotWriting() == "" }

// Current reports whether the log is up to date on both the objects and the pools.
func (s State) Current() bool { return s.Fresh && s.Listed }

// MayAct is MayWrite for a write that relies on what the log says of live pools.
func (s State) MayAct() bool { return s.MayWrite() && s.Listed }

// Permit says how far the pools' loops may go.
func (s State) Permit() sync.Permit {
	switch {
	case !s.Fresh:
		return sync.Nothing
	case !s.MayWrite():
		return sync.Observe
	}
	return sync.Write
}
