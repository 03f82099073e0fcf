package rollout

import (
	"slices"
	"strings"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// canary is the canary Ingress of a live backend. Its servers stand among the main
// Ingress's, so that backend can be healthy while the canary is not.
type canary struct {
	*model.Canary
	// weighted is the name of that backend.
	weighted string
	// servers names its servers in that backend, or is "" if they have no share.
	servers string
}

func canaryIn(b *backendSketch) (_ canary, found bool) {
	if !strings.Contains(b.lines, "canary") {
		return canary{}, false // most backends are spared the split
	}
	c := canary{Canary: model.CanaryIn(strings.Split(b.lines, "\n")), weighted: b.name}
	if c.Canary == nil {
		return canary{}, false
	}
	for line := range strings.Lines(b.services) {
		options, port, _ := strings.Cut(line, "\t")
		if service, share, _ := model.ReadServerNote(options); service == c.Service && share != "0%" {
			c.servers = serversOn(b.name, strings.Trim(port, ": \n"))
		}
	}
	return c, true
}

// ownBackend names the backend for the requests that ask for the canary. It exists
// only if they can.
func (c canary) ownBackend() string { return c.Backend(c.weighted, model.CanaryOnly) }

// claim makes the canary the owner of what its own backend lacks.
func (c canary) claim(lacking []events.BackendHealth) {
	own := c.ownBackend()
	if at := slices.IndexFunc(lacking, func(h events.BackendHealth) bool { return h.Backend == own }); at >= 0 {
		lacking[at].Owner.Name = c.Ingress
		lacking[at].Service.Name = c.Service
	}
}
