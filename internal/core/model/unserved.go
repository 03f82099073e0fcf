package model

import "github.com/edgesync/edgesync/events"

// IsUnserved reports whether a problem means that a valid object does not get
// something that it asks for.
func IsUnserved(p events.Problem) bool {
	switch Reason(p.Reason) {
	case InvalidBackendService, SecretReflectionError, NoCertificate, UnsupportedProtocol,
		PortConflict, RouteConflict, HostConflict, RouteHidden, ImportRefused, CanaryIgnored,
		CompanionConflict, CompanionFailed, NoStatefulSet:
		return true
	}
	return false
}
