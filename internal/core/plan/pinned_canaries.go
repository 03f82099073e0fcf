package plan

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// canaryIn returns the canary that a backend of ours has, and its Ingress.
func canaryIn(names model.Names, b *edgelbclient.Backend) (*model.Canary, events.Ref) {
	ref, _, ours := names.BackendOwner(b.Name)
	canary := model.CanaryIn(b.MiscStrs)
	if !ours || canary == nil {
		return nil, events.Ref{}
	}
	ref.Name = canary.Ingress
	return canary, ref
}

// weightAndNote matches what weightOptions writes, and the share in the note after it.
var weightAndNote = regexp.MustCompile(`weight +([0-9]+)(?: +cookie +;)? +# +edgesync +share=\S+`)

// withoutDeletedCanaries returns a pin's entries, less the canaries that have been
// deleted since. Their share goes to the main Ingress's servers.
func (p *planner) withoutDeletedCanaries(entries *edgelbclient.Pool) *edgelbclient.Pool {
	doc := *entries
	doc.HAProxy.Backends = slices.Clone(doc.HAProxy.Backends)
	for i := range doc.HAProxy.Backends {
		b := &doc.HAProxy.Backends[i]
		canary, ref := canaryIn(p.names, b)
		if canary == nil || !p.desired.Unpinned[ref] {
			continue
		}
		b.MiscStrs = slices.DeleteFunc(slices.Clone(b.MiscStrs), func(line string) bool { return model.CanaryIn([]string{line}) != nil })
		_, main, _ := p.names.BackendOwner(b.Name)
		rest := slices.DeleteFunc(slices.Clone(b.Services), func(s edgelbclient.Service) bool { return serviceOf(&s, main).Name == canary.Service })
		if len(rest) == 0 || canary.Service == main.Name {
			continue
		}
		b.Services = rest
		reweigh(rest)
	}
	return &doc
}

// reweigh has some servers of a split share all requests, evenly if they had none.
func reweigh(servers []edgelbclient.Service) {
	weights := make([]int, len(servers))
	total := 0
	for i := range servers {
		if parts := weightAndNote.FindStringSubmatch(servers[i].Endpoint.MiscStr); parts != nil {
			weights[i], _ = strconv.Atoi(parts[1]) // it is digits
		}
		total += weights[i]
	}
	if total == 0 {
		weights = slices.Repeat([]int{1}, len(servers))
		total = len(servers)
	}
	for i := range servers {
		if weights[i] > 0 {
			end := &servers[i].Endpoint
			text := fmt.Sprintf("weight %d # edgesync share=%s", weights[i], model.Percent(weights[i], total))
			end.MiscStr = weightAndNote.ReplaceAllLiteralString(end.MiscStr, text)
		}
	}
}
