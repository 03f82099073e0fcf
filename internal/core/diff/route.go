package diff

import "github.com/edgesync/edgesync/edgelbclient"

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
