package routes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/text/display"
)

// Destination is what one version of a pool does with a request.
type Destination struct {
	Outcome  routing.Outcome `json:"outcome"`
	Frontend Frontend        `json:"frontend,omitzero"`
	Route
	// RedirectPort is the port to which it is redirected, unless that is 443.
	RedirectPort int `json:"redirectPort,omitempty"`
	routing.Handling
	// Doubts name what may route the request otherwise. If there are any, the
	// rest is true only where none of them applies.
	Doubts []string `json:"doubts,omitempty"`

	// selects describes the servers of any backend, ours too.
	selects []string
	ports   map[events.Ref]sharePort
}

// Destination describes the decision of a frontend, which may be nil.
func (l *Legend) Destination(f *edgelbclient.Frontend, d routing.Decision) Destination {
	to := Destination{Outcome: d.Outcome, Handling: d.Handling, Doubts: d.Doubts}
	if f == nil {
		return to
	}
	to.Frontend = l.Frontend(f)
	to.Route = l.Route(f, d)
	to.RedirectPort = d.RedirectPort(f.Port())
	if d.Backend != nil {
		to.selects = Servers(d.Backend)
		slices.Sort(to.selects)
		to.ports = l.sharePorts(to.Route)
	}
	// Another Ingress's ranges may leave none of the backend's own.
	if len(d.Sources) > 0 && len(to.Sources) == 0 {
		to.Outcome = routing.Denied
	}
	return to
}

// LiveDestination is Destination, with the route that LiveRoute gives.
func (l *Legend) LiveDestination(f *edgelbclient.Frontend, d routing.Decision) Destination {
	to := l.Destination(f, d)
	l.followNodePort(&to.Route)
	return to
}

// SameTarget reports whether two destinations that forward a request send it to
// the same Services or servers, whatever their backends are called.
func (d Destination) SameTarget(other Destination) bool {
	noService := events.Ref{}
	switch {
	case d.Service == noService || other.Service == noService:
		return slices.Equal(d.selects, other.selects)
	case d.canaryTarget() != other.canaryTarget():
		return false
	case len(d.Split)+len(other.Split) > 0:
		return slices.Equal(d.shares(), other.shares()) && d.samePorts(other)
	case d.Service != other.Service:
		return false
	}
	// A port may be given by its name or its number, and may get a new node port.
	return d.NodePort == other.NodePort || d.Target() == other.Target()
}

// samePorts is for splits. A backend's name has the port of its own Service, but
// only the node port tells that of a canary.
func (d Destination) samePorts(other Destination) bool {
	for service, mine := range d.ports {
		theirs, isInBoth := other.ports[service]
		areKnown := mine.own != 0 && theirs.own != 0
		switch {
		case !isInBoth, mine.node == theirs.node:
		case areKnown && mine.own != theirs.own, !areKnown && d.ServicePort != other.ServicePort:
			return false
		}
	}
	return true
}

// ByRulesAlone starts a verdict that has doubts.
const ByRulesAlone = "cannot be told for sure; by the rules alone it "

// Verdict says what becomes of a request, to follow its URL.
func (d Destination) Verdict() string {
	if len(d.Doubts) > 0 {
		return ByRulesAlone + d.PlainVerdict()
	}
	return d.PlainVerdict()
}

// Failure says what becomes of a request that no server takes.
func (d Destination) Failure() string {
	if d.Frontend.Protocol == edgelbclient.TCP || d.Frontend.Protocol == edgelbclient.TLS {
		return "is closed"
	}
	return "gets 503"
}

// PlainVerdict leaves the doubts out.
func (d Destination) PlainVerdict() (text string) {
	switch {
	case d.Outcome == routing.NotListening:
		text = "reaches no frontend"
	case d.Outcome == routing.WrongProtocol:
		text = "reaches a frontend that speaks " + string(d.Frontend.Protocol)
	case d.Outcome == routing.Redirected && d.Location != "":
		text = fmt.Sprintf("is redirected to %s with %d", d.Location, d.RedirectCode)
	case d.Outcome == routing.Redirected:
		text = "is redirected to HTTPS"
		if d.RedirectPort != 0 {
			text += fmt.Sprintf(" on port %d", d.RedirectPort)
		}
	case d.Outcome == routing.Denied:
		text = "gets 403"
	case d.Outcome == routing.Misdirected:
		text = "gets 421: its host has no rule for HTTPS"
	case d.Outcome == routing.Forwarded:
		text = "goes to " + d.Target() + d.asRewritten()
		if !d.Sources.Open() {
			text += ", if it comes from " + d.Sources.String()
		}
	case d.Maintenance:
		text = d.Failure() + ": " + d.Owner.String() + " is in maintenance"
	case d.Backend == "":
		text = d.Failure() + ": no rule matches, and there is no default backend"
	default:
		text = d.Failure() + ": " + d.Target() + " has no server enabled"
	}
	return text
}

// asRewritten says what the Service gets, if that is not what the client sent.
func (d Destination) asRewritten() (text string) {
	if d.ServicePath != "" {
		text = " as " + d.ServicePath
	}
	if d.ServiceHost != "" {
		text += ", with Host " + d.ServiceHost
	}
	if d.ForwardedPrefix != "" {
		text += ", with X-Forwarded-Prefix " + d.ForwardedPrefix
	}
	return text
}

// Detailed is Verdict with the node port and the owner, which tell apart two
// destinations with the same Service.
func (d Destination) Detailed() string {
	if d.Outcome != routing.Forwarded {
		return d.Verdict()
	}
	details := strings.Join(d.Servers, "; ")
	if d.NodePort != 0 {
		details = fmt.Sprintf("node port %d", d.NodePort)
	}
	if d.Owner.Kind == events.KindIngress {
		details = display.Join(details, d.Owner.String())
	}
	if details == "" {
		return d.Verdict()
	}
	return fmt.Sprintf("%s (%s)", d.Verdict(), details)
}
