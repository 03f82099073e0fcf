package feature

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
)

// HealthPathKey has HAProxy check each server with a request for a path.
const HealthPathKey = "edgesync.dcos.io/health-check-path"

var healthCheck = Feature{
	Key:      HealthPathKey,
	Parse:    parseHealthPath,
	Similar:  "*health*path health-check-uri check-http",
	Write:    writeHealthCheck,
	Describe: describeHealthCheck,
}

// healthPath is a request target without the characters that mean something in
// haproxy.cfg: blanks, quotes, #, $ and the backslash.
var healthPath = regexp.MustCompile(`^/([A-Za-z0-9/._~!&()*+,;=:@?-]|%[0-9A-Fa-f]{2})*$`)

const maxHealthPath = 512

func parseHealthPath(path string, s *Settings) error {
	if len(path) > maxHealthPath || !healthPath.MatchString(path) {
		return fmt.Errorf("is not a path; write one such as /healthz, of at most %d bytes, with blanks, quotes and the like as %%XX", maxHealthPath)
	}
	s.HealthPath = path
	return nil
}

func writeHealthCheck(s Settings, b *Backend) {
	path := s.HealthPath
	for i := range b.Servers {
		if port := b.Servers[i].HealthPort; port != 0 {
			// Here kube-proxy says whether its node has a ready pod. A node that
			// loses its last one drops traffic, so it has to go quickly.
			path = "/healthz"
			b.Servers[i].Check = fmt.Sprintf("port %d inter 1s fall 2", port)
		}
	}
	if path != "" {
		b.Doc.CustomCheck = &edgelbclient.CustomCheck{HTTPChk: true, HTTPChkMiscStr: "GET " + path}
	}
}

func describeHealthCheck(b *edgelbclient.Backend, _ []string) []string {
	var ports []string
	for i := range b.Services {
		if check := b.Services[i].Endpoint.Check.CustomStr; strings.HasPrefix(check, "port ") {
			ports = append(ports, firstTwoWords(check))
		}
	}
	switch {
	case len(ports) > 0:
		return []string{"only nodes with a ready pod, checked on " + strings.Join(ports, " and ")}
	case b.CustomCheck != nil && b.CustomCheck.HTTPChk:
		return []string{"health check " + b.CustomCheck.HTTPChkMiscStr}
	}
	return nil
}
