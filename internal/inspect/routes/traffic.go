package routes

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/feature"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/routing"
)

// Share is a Service's part in a split.
type Share struct {
	Service  events.Ref `json:"service"`
	NodePort int        `json:"nodePort"`
	// Percent is what the Service would get if not Disabled.
	Percent  float64 `json:"percent"`
	Disabled bool    `json:"disabled,omitempty"`
}

// String returns the Service with its share.
func (s Share) String() string {
	if s.Disabled {
		return s.Service.String() + " (none)"
	}
	return fmt.Sprintf("%s (%g%%)", s.Service, s.Percent)
}

// readPercent reads "80%", and gives 0 for a note that someone has garbled.
func readPercent(share string) float64 {
	if percent, err := strconv.ParseFloat(strings.TrimSuffix(share, "%"), 64); err == nil && percent > 0 && percent <= 100 {
		return percent
	}
	return 0
}

// describeTraffic adds what a backend of ours says of its owner's traffic policy.
func (l *Legend) describeTraffic(r *Route, b *edgelbclient.Backend) {
	r.Canary = model.CanaryIn(b.MiscStrs)
	lines := l.ownLines(b)
	r.Policy = feature.Describe(b, lines)
	r.Visible = feature.DescribeVisible(b, lines)
	for i := range b.Services {
		s := &b.Services[i]
		if name, share, noted := model.ReadServerNote(s.Endpoint.MiscStr); noted {
			service := events.Ref{Kind: events.KindService, Namespace: r.Owner.Namespace, Name: name}
			percent := readPercent(share)
			r.Split = append(r.Split, Share{service, s.Endpoint.Port, percent, routing.Disabled(s)})
		}
	}
	if len(r.Split) > 0 {
		r.Servers = nil
	}
}

// ownLines returns our lines of a backend, without their comments.
func (l *Legend) ownLines(b *edgelbclient.Backend) (lines []string) {
	for _, line := range b.MiscStrs {
		if _, text, ours := l.names.LineOwner(line); ours {
			lines = append(lines, text)
		}
	}
	return lines
}

// TrafficFingerprint changes with who may reach a backend, and with its shares.
func TrafficFingerprint(b *edgelbclient.Backend) []string {
	var parts []string
	for _, line := range b.MiscStrs {
		if text, _, _ := strings.Cut(model.Respace(line), " #"); model.IsSourceLine(text) {
			parts = append(parts, text)
		}
	}
	for i := range b.Services {
		if service, percent, noted := model.ReadServerNote(b.Services[i].Endpoint.MiscStr); noted {
			parts = append(parts, service, percent)
		}
	}
	if canary := model.CanaryIn(b.MiscStrs); canary != nil {
		parts = append(parts, canary.Note())
	}
	return parts
}

// canaryTarget follows the rest of a target, and says which requests ask for the
// canary. It is empty if none can.
func (r Route) canaryTarget() string {
	if r.Canary == nil || len(r.Canary.Overrides()) == 0 {
		return ""
	}
	service := events.Ref{Kind: events.KindService, Namespace: r.Owner.Namespace, Name: r.Canary.Service}
	return fmt.Sprintf(", or to %s if %s", service, r.Canary.CanaryMatch)
}

// splitTarget names the Services of a split that get traffic.
func (r Route) splitTarget() string {
	var parts []string
	for _, s := range r.Split {
		if !s.Disabled {
			parts = append(parts, s.String())
		}
	}
	if len(parts) == 0 {
		return "the split of " + r.Service.String()
	}
	return strings.Join(parts, " and ")
}

// shares returns the Services that get traffic, each with its share, in order.
func (r Route) shares() (all []string) {
	if len(r.Split) == 0 {
		return []string{Share{Service: r.Service, Percent: 100}.String()}
	}
	for _, s := range r.Split {
		if !s.Disabled {
			all = append(all, s.String())
		}
	}
	slices.Sort(all)
	return all
}

// sharePort is a Service's node port, and the port that has it, or else 0.
type sharePort struct{ node, own int }

// sharePorts returns those of the Services of a route.
func (l *Legend) sharePorts(r Route) map[events.Ref]sharePort {
	shares := r.Split
	if len(shares) == 0 {
		shares = []Share{{Service: r.Service, NodePort: r.NodePort}}
	}
	ports := map[events.Ref]sharePort{}
	for _, s := range shares {
		port := sharePort{node: s.NodePort}
		holder := s.Service
		if companion, found := l.companionFor(s.Service, s.NodePort); found {
			holder = companion
		}
		if o := l.object(holder); o != nil && o.Service != nil {
			for _, p := range o.Service.Ports {
				if p.NodePort == s.NodePort {
					port.own = p.Port
				}
			}
		}
		ports[s.Service] = port
	}
	return ports
}
