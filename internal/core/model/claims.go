package model

import (
	"fmt"

	"github.com/edgesync/edgesync/events"
)

// Listed are the names that a namespace's rule of the tenant policy spells out.
// It may use them even where another namespace does.
type Listed struct {
	// Hosts has "" if the rule covers rules with no host.
	Hosts            []string
	CertificateNames []string
}

// HostClaim starts the message of a HostConflict over a host, which may be "".
func HostClaim(host string) string {
	if host == "" {
		return "a rule with no host"
	}
	return fmt.Sprintf("host %q", host)
}

// CertificateClaim starts the message of a HostConflict over a certificate.
func CertificateClaim(secret events.Ref) string {
	return fmt.Sprintf("the certificate in Secret %q", secret.Name)
}
