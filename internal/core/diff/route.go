package diff

import (
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
)

// Route describes the requests that a rule takes, as a Change does.
func Route(r *edgelbclient.Rule) string {
	described := rule{hostEq: r.HostEq, hostReg: r.HostReg, pathReg: r.PathReg}
	if r.PathBeg != "" {
		described.rest += " (pathBeg " + r.PathBeg + ")"
	}
	if r.PathEnd != "" {
		described.rest += " (pathEnd " + r.PathEnd + ")"
	}
	return described.route()
}

// HostAndPath returns the two parts of a rule's [Route].
func HostAndPath(r *edgelbclient.Rule) (host, path string) {
	host = rule{hostEq: r.HostEq, hostReg: r.HostReg}.host()
	return host, strings.TrimLeft(strings.TrimPrefix(Route(r), host), ", ")
}
