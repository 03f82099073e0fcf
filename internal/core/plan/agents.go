package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// A relaunch ends an instance before it looks for an offer, so one that asks for
// what no agent can give never returns. What a pool has live is not questioned.

// These are the least that Mesos gives a container.
const (
	leastCPUs   = 0.01
	leastMemory = 32
)

// keepUndersized keeps the owners that would leave the instances too little to
// run on.
func (e *exclusions) keepUndersized(desired *model.Pool, live *edgelbclient.Pool) {
	if desired.Pin != nil {
		return // a pinned pool ignores every spec
	}
	if live == nil {
		live = new(edgelbclient.Pool)
	}
	for i := range desired.Owners {
		o := &desired.Owners[i]
		if !o.FollowsSpec() {
			continue
		}
		fault := cmp.Or(belowFloor("cpus", o.Spec.CPUs, live.CPUs, leastCPUs), belowFloor("memory", o.Spec.Memory, live.Mem, leastMemory))
		if fault != "" {
			e.keep(model.TranslationError.Problem(o.Ref, "%s", fault))
		}
	}
}

func belowFloor[T int | float64](key string, stated *T, live, least T) string {
	if stated == nil || *stated == 0 || *stated == live || *stated >= least {
		return ""
	}
	return fmt.Sprintf("it states %s %v, on which the pool's instances cannot run; state at least %v, or leave %[1]s out", key, *stated, least)
}

// unoffered says why the pool's agents cannot give it a new port, or returns "".
func (p *planner) unoffered(port int) string {
	hasOwnAddress := len(p.live.VirtualNetworks) > 0
	if hasOwnAddress || slices.Contains(p.live.Ports, port) {
		return ""
	}
	byRole := p.desired.Settings.AgentPorts
	offered, known := byRole[cmp.Or(p.live.Role, model.PublicRole)]
	if !known {
		offered, known = byRole[model.AnyRole]
	}
	if !known || slices.ContainsFunc(offered, func(r events.PortRange) bool { return r.From <= port && port <= r.To }) {
		return ""
	}
	var ranges []string
	for _, r := range offered {
		ranges = append(ranges, fmt.Sprintf("%d-%d", r.From, r.To))
	}
	return fmt.Sprintf("its agents offer only %s (--agent-ports)", strings.Join(ranges, ", "))
}
