package web

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/inspect/routes"
	"github.com/edgesync/edgesync/internal/text/display"
)

// trunk is a frontend in the picture of routes, with those that are shown.
type trunk struct {
	routes.Frontend
	// Listener is the protocol with the ports.
	Listener string
	Details  []string
	Branches []branch
}

// branch is a route in the picture: which requests it takes, and where it leads.
type branch struct {
	Requests string
	// Why leads to the explanation of one of them.
	Why string
	// Owner is zero for what is unmanaged, and for what no one object asks for.
	Owner     events.Ref
	Unmanaged bool
	Target    string
	Details   []string
	// Warnings qualify the rest, and IsDead says that no server takes the requests.
	Warnings []string
	IsDead   bool
}

func trunkOf(f routes.Frontend, ports []int) trunk {
	var texts []string
	for _, port := range ports {
		texts = append(texts, ":"+strconv.Itoa(port))
	}
	if len(ports) == 0 {
		texts = []string{"any port"}
	}
	return trunk{Frontend: f, Listener: fmt.Sprintf("%s %s", f.Protocol, strings.Join(texts, " "))}
}

func branchOf(requests string, d *routes.Destination) branch {
	b := branch{Requests: requests, Unmanaged: !d.Managed && d.Step != ""}
	if d.Managed {
		b.Owner = d.Owner
	}
	switch {
	case d.Outcome == routing.Redirected:
		b.Target = "Redirect"
		b.Details = []string{strings.TrimPrefix(d.PlainVerdict(), "is redirected ")}
	case d.Outcome == routing.Denied, d.Outcome == routing.Misdirected, d.Backend == "", d.Maintenance:
		b.Target = d.PlainVerdict()
		b.IsDead = true
	default:
		b.Target = targetOf(&d.Route)
		b.Details = detailsOf(&d.Route)
		b.IsDead = d.Disabled
	}
	return b
}

func targetOf(r *routes.Route) string {
	var shares []string
	for _, s := range r.Split {
		share := fmt.Sprintf("%g%%", s.Percent)
		if s.Disabled {
			share = "off"
		}
		shares = append(shares, fmt.Sprintf("%s/%s %s", s.Service.Namespace, s.Service.Name, share))
	}
	switch {
	case len(shares) > 0:
		return strings.Join(shares, ", ")
	case r.Service.Name == "":
		return r.Backend
	}
	return strings.TrimSuffix(r.Service.Namespace+"/"+r.Service.Name+":"+r.ServicePort, ":")
}

func detailsOf(r *routes.Route) (details []string) {
	add := func(format string, args ...any) { details = append(details, fmt.Sprintf(format, args...)) }
	switch {
	case r.Disabled:
		add("no server enabled")
	case len(r.Split) > 0:
		add("split of %s:%s", r.Service.Name, r.ServicePort)
	case r.NodePort == 0:
		details = append(details, r.Servers...)
	case r.Ordinal != nil:
		add("pod %d, node port %d", *r.Ordinal, r.NodePort)
	default:
		add("node port %d", r.NodePort)
	}
	if r.Companion.Name != "" {
		add("through %s", r.Companion.Name)
	}
	if r.InPlaceOf.Name != "" {
		add("in place of %s", r.InPlaceOf.Name)
	}
	if c := r.Canary; c != nil {
		when := "by weight"
		if match := c.String(); match != "" {
			when = "if " + match + ", and by weight"
		}
		add("canary %s sends to %s %s", c.Ingress, c.Service, when)
	}
	if len(r.Sources) > 0 {
		add("only from %s", r.Sources)
	}
	if r.RestrictedBy.Name != "" {
		add("where %s restricts it", r.RestrictedBy)
	}
	return append(details, r.Policy...)
}

// addOutage takes nil for a backend that had a healthy server.
func (b *branch) addOutage(o *moment.Outage) {
	switch {
	case o == nil:
	case o.Doubt == "":
		b.IsDead = true
		b.Warnings = append(b.Warnings, "no healthy server since "+clock(o.Since))
	default:
		b.Warnings = append(b.Warnings, "perhaps no healthy server"+display.Aside(o.Doubt))
	}
}

func (b *branch) markIdle(why routes.Idleness) {
	switch why {
	case routes.Hidden:
		b.Warnings = append(b.Warnings, "hidden by earlier rules")
	case routes.Unevaluated:
		b.Warnings = append(b.Warnings, "unsure: its requests cannot be told")
	case routes.Refused:
		b.IsDead = true
	}
}

// requestsOf joins the host and path of a rule, as in a URL where it can.
func requestsOf(host, path string) string {
	switch {
	case host == "":
		return "every connection"
	case path == "":
		return host
	case strings.HasPrefix(path, "/") && !strings.Contains(host, " "):
		return host + path
	}
	return host + ", " + path
}
