package preview

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/diff"
	"github.com/edgesync/edgesync/internal/inspect/impact"
)

// A node port that the API server has yet to allocate is a number from
// firstPlaceholder to lastPlaceholder, and is shown as Placeholder. No real port
// can be one of those, nor can the number in the name of a pod's backend.
const (
	firstPlaceholder = 900_070_000
	lastPlaceholder  = 900_099_999
	Placeholder      = "<new node port>"
)

var placeholder = regexp.MustCompile(`\b9000[7-9]\d{4}\b`)

func showPlaceholders(changes []diff.Change, classes []impact.Class) {
	for i := range classes {
		if to := &classes[i].After; to.NodePort > math.MaxUint16 {
			to.NodePort = 0
		}
	}
	for i := range changes {
		if c := &changes[i]; c.Part == diff.Backend {
			c.After = placeholder.ReplaceAllLiteralString(c.After, Placeholder)
		}
	}
}

// latest returns the last object of each name, in order.
func latest(objects []events.Object) []events.Object {
	objects = slices.Clone(objects)
	slices.Reverse(objects)
	slices.SortStableFunc(objects, func(a, b events.Object) int { return a.Compare(b.Ref) })
	return slices.CompactFunc(objects, func(a, b events.Object) bool { return a.Ref == b.Ref })
}

// overlay returns the files' objects as the API server would have them after
// "kubectl apply".
func overlay(live, files []events.Object, now time.Time) ([]events.Object, error) {
	byRef := make(map[events.Ref]events.Object, len(live))
	for _, obj := range live {
		byRef[obj.Ref] = obj
		if !obj.Created.Before(now) {
			now = obj.Created.Add(time.Second) // the server's clock is ahead
		}
	}
	applied := latest(files)
	next := firstPlaceholder
	for i := range applied {
		obj := &applied[i]
		old, exists := byRef[obj.Ref]
		obj.UID = old.UID
		obj.Created = old.Created
		obj.Addressed = old.Addressed
		if !exists {
			obj.Created = now.UTC()
		}
		if obj.Service == nil || !exposed(obj.Service) {
			continue
		}
		obj.Service = new(*obj.Service)
		obj.Service.Ports = slices.Clone(obj.Service.Ports)
		for j := range obj.Service.Ports {
			if port := &obj.Service.Ports[j]; port.NodePort == 0 && !keepNodePort(port, obj.Service, old.Service) {
				port.NodePort = next
				next++
			}
		}
	}
	return applied, checkNodePorts(live, applied)
}

func exposed(s *events.Service) bool { return s.Type == "NodePort" || s.Type == "LoadBalancer" }

// keepNodePort gives a port the node port that it had under its number or its name.
func keepNodePort(port *events.ServicePort, next, old *events.Service) bool {
	if old == nil || !exposed(old) {
		return false
	}
	at := slices.IndexFunc(old.Ports, func(p events.ServicePort) bool { return p.Port == port.Port && p.Protocol == port.Protocol })
	if at < 0 {
		at = slices.IndexFunc(old.Ports, func(p events.ServicePort) bool {
			return p.Name == port.Name && !slices.ContainsFunc(next.Ports, func(n events.ServicePort) bool { return n.Port == p.Port })
		})
	}
	if at >= 0 {
		port.NodePort = old.Ports[at].NodePort
	}
	return at >= 0
}

// checkNodePorts refuses what the API server would: a node port that is taken.
func checkNodePorts(live, applied []events.Object) error {
	replaced := make(map[events.Ref]bool, len(applied))
	for _, obj := range applied {
		replaced[obj.Ref] = true
	}
	holders := map[int]events.Ref{}
	for i, obj := range slices.Concat(live, applied) {
		isLive := i < len(live)
		superseded := isLive && replaced[obj.Ref]
		if obj.Service == nil || superseded {
			continue
		}
		for _, port := range obj.Service.Ports {
			holder, taken := holders[port.NodePort]
			takenByAnother := taken && holder != obj.Ref && port.NodePort != 0
			if takenByAnother && !isLive {
				return fmt.Errorf("%s: %s: node port %d belongs to %s; choose another, or leave it out", obj.File, obj.Ref, port.NodePort, holder)
			}
			holders[port.NodePort] = obj.Ref
		}
	}
	return nil
}
