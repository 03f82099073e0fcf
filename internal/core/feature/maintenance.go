package feature

import (
	"errors"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
)

// MaintenanceKey has HAProxy answer an Ingress's requests with 503.
const MaintenanceKey = "edgesync.dcos.io/maintenance"

// MaintenanceLine leaves the servers up, so that they serve as soon as it goes.
const MaintenanceLine = "http-request deny deny_status 503 if " + notChallenge

var maintenance = Feature{
	Key:           MaintenanceKey,
	Parse:         parseMaintenance,
	ServiceAdvice: "scale its pods down",
	Write:         writeMaintenance,
	Describe:      describeMaintenance,
}

func parseMaintenance(text string, s *Settings) error {
	switch strings.ToLower(text) {
	case "true":
		s.Maintenance = true
	case "false":
	default:
		return errors.New(`is neither true nor false; write "true", or remove the annotation`)
	}
	return nil
}

func writeMaintenance(s Settings, b *Backend) {
	if s.Maintenance {
		b.Lines = append(b.Lines, MaintenanceLine)
	}
}

func describeMaintenance(_ *edgelbclient.Backend, lines []string) []string {
	if slices.Contains(lines, MaintenanceLine) {
		return []string{"in maintenance"}
	}
	return nil
}
