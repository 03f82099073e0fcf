package model

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/edgesync/edgesync/events"
)

// Reason is the reason of a Kubernetes Event. Reasons are a promise: people
// alert on them.
type Reason string

// Reasons that dklb has too.
const (
	TranslationError          Reason = "TranslationError"
	TranslationPaused         Reason = "TranslationPaused"
	InvalidBackendService     Reason = "InvalidBackendService"
	NoDefaultBackendSpecified Reason = "NoDefaultBackendSpecified"
	SecretReflectionError     Reason = "SecretReflectionError"
)

// Reasons of our own.
const (
	AnnotationWarning   Reason = "AnnotationWarning"
	CertificateHidden   Reason = "CertificateHidden"
	PathWarning         Reason = "PathWarning"
	PoolNameWarning     Reason = "PoolNameWarning"
	GuardNotApplied     Reason = "GuardNotApplied"
	NoCertificate       Reason = "NoCertificate"
	PortCaptured        Reason = "PortCaptured"
	UnsupportedProtocol Reason = "UnsupportedProtocol"
	PortConflict        Reason = "PortConflict"
	RouteConflict       Reason = "RouteConflict"
	HostConflict        Reason = "HostConflict"
	ClaimRefused        Reason = "ClaimRefused"
	RouteHidden         Reason = "RouteHidden"
	PoolMismatch        Reason = "PoolMismatch"
	Pinned              Reason = "Pinned"
	NodePortReused      Reason = "NodePortReused"
	CertificateExpiring Reason = "CertificateExpiring"
	Orphan              Reason = "Orphan"
	Tainted             Reason = "Tainted"
	RolledBack          Reason = "RolledBack"
	ImportRefused       Reason = "ImportRefused"
	UnmanagedFault      Reason = "UnmanagedFault"
	Contended           Reason = "Contended"
	BackingOut          Reason = "BackingOut"
	EmptyPool           Reason = "EmptyPool"
	MissingSecret       Reason = "MissingSecret"
	PolicyBreach        Reason = "PolicyBreach"
	NoRoom              Reason = "NoRoom"
	RelaunchPending     Reason = "RelaunchPending"
	FrequentRelaunches  Reason = "FrequentRelaunches"
	NoHealthyServer     Reason = "NoHealthyServer"
	CanaryIgnored       Reason = "CanaryIgnored"
	SeveralPools        Reason = "SeveralPools"

	SourceRangesNotApplied Reason = "SourceRangesNotApplied"
)

// Problem returns a problem of owner, or of the pool if owner is zero. Users'
// text belongs in the message under %q.
func (r Reason) Problem(owner events.Ref, format string, args ...any) events.Problem {
	return events.Problem{Owner: owner, Reason: string(r), Message: fmt.Sprintf(format, args...)}
}

// Breach is the problem of an owner that is kept because of the tenant policy.
func Breach(owner events.Ref, fault string) events.Problem {
	return PolicyBreach.Problem(owner, "%s (meanwhile nothing new is published, and any entries that it has in Edge-LB stay as they are)", fault)
}

// HealthProblem is the problem of an owner whose backend is unhealthy or flapping.
func HealthProblem(pool string, h events.BackendHealth) events.Problem {
	state := "has no healthy server"
	if h.State == events.Flapping {
		state = "keeps losing its last healthy server"
	}
	port := h.Backend[strings.LastIndex(h.Backend, ":")+1:]
	what := "backend"
	if VariantOf(h.Backend) == CanaryOnly {
		what = "canary"
	}
	return NoHealthyServer.Problem(h.Owner, "the %s for port %s of Service %q %s in pool %q; "+
		"check that a pod is ready, and that the pool can reach the node port", what, port, h.Service.Name, state, pool)
}

// IsNotice reports whether p only describes a healthy state. dklb's users
// expect the Event, but nobody has to act on it, so it is a Normal one.
func IsNotice(p events.Problem) bool { return p.Reason == string(NoDefaultBackendSpecified) }

// IsDelay reports whether p says why a change waits that the daemon will make later.
func IsDelay(p events.Problem) bool {
	return p.Reason == string(NoRoom) || p.Reason == string(RelaunchPending)
}

// ConcernsAll reports whether p is a problem of a pool that each of its objects is
// told of.
func ConcernsAll(p events.Problem) bool { return p.Reason == string(FrequentRelaunches) }

// CompareProblems orders by owner, reason and message.
func CompareProblems(a, b events.Problem) int {
	return cmp.Or(a.Owner.Compare(b.Owner), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Message, b.Message))
}

// Clip shortens users' text for a message.
func Clip(text string) string {
	const most = 80
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most]) + "..."
	}
	return text
}

// PinInDoubt is the problem of a pool whose pin is known only from a backup.
func PinInDoubt(owner events.Ref, pool string, pin *events.Pin) events.Problem {
	return RolledBack.Problem(owner, "a restored backup pins pool %q to revision %s, which may have been lifted since, so its entries "+
		"stay as they are; an operator has to run \"edgesync resume %s\", or roll back again", pool, pin.Revision, pool)
}

// ResumeCommand returns the command that lifts an object's pin or, if object is
// zero, a pool's.
func ResumeCommand(pool string, object events.Ref) string {
	if object == (events.Ref{}) {
		return "edgesync resume " + pool
	}
	return fmt.Sprintf("edgesync resume %s --object %s/%s/%s", pool, strings.ToLower(string(object.Kind)), object.Namespace, object.Name)
}
