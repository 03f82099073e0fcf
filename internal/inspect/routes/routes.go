// Package routes describes the entries of a pool in Kubernetes' terms: whose each
// one is, and to which Service it leads.
package routes

import (
	"fmt"
	"slices"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/routing"
)

// Frontend names a frontend of a pool.
type Frontend struct {
	Name     string                `json:"name"`
	Protocol edgelbclient.Protocol `json:"protocol"`
	// Port is 0 for any free port.
	Port    int  `json:"port"`
	Managed bool `json:"managed"`
}

// Route is an entry of a frontend, and where it leads.
type Route struct {
	Step routing.Step `json:"step,omitempty"`
	// Rule is a rule's place in the frontend's map, counted from 1.
	Rule int `json:"rule,omitempty"`
	// Match says which requests it takes, or is the line itself.
	Match   string `json:"match,omitempty"`
	Managed bool   `json:"managed"`
	// Owner is the Ingress or Service whose name the line or backend bears.
	Owner   events.Ref `json:"owner,omitzero"`
	Backend string     `json:"backend,omitempty"`
	// Service is the one that gets the requests, and ServicePort its port as the
	// owner wrote it.
	Service     events.Ref `json:"service,omitzero"`
	ServicePort string     `json:"servicePort,omitempty"`
	// Ordinal is that of the one pod that gets them, on a per-pod port.
	Ordinal *int `json:"ordinal,omitempty"`
	// Companion is the Service of edgesync's own that has the node port, if one does.
	Companion events.Ref `json:"companion,omitzero"`
	// InPlaceOf is the Service that the owner names, if another gets the requests.
	InPlaceOf events.Ref `json:"inPlaceOf,omitzero"`
	NodePort  int        `json:"nodePort,omitempty"`
	// Servers describes what an unmanaged backend selects.
	Servers []string `json:"servers,omitempty"`
	// Disabled says that no server of the backend takes requests.
	Disabled bool `json:"disabled,omitempty"`
	// Split, if it is not empty, shares out the requests for Service.
	Split []Share `json:"split,omitempty"`
	// Canary, if set, is in Split, and also gets the requests that ask for it.
	Canary *model.Canary `json:"canary,omitempty"`
	// Sources, if there are any, are the only clients that get through.
	Sources model.Sources `json:"sources,omitempty"`
	// RestrictedBy is another Ingress of the Service, which restricts this request.
	RestrictedBy events.Ref `json:"restrictedBy,omitzero"`
	// Policy says in words how servers are chosen, checked and spoken to.
	Policy []string `json:"policy,omitempty"`
	// Visible is the part of Policy that clients or Services notice: headers and limits.
	Visible []string `json:"-"`
}

// Objects returns those that own the route, are its canary, or get its requests.
func (r Route) Objects() []events.Ref {
	refs := []events.Ref{r.Owner, r.Service, r.Companion}
	if r.Canary != nil {
		refs = append(refs, events.Ref{Kind: events.KindIngress, Namespace: r.Owner.Namespace, Name: r.Canary.Ingress})
	}
	for _, share := range r.Split {
		refs = append(refs, share.Service)
	}
	return slices.DeleteFunc(refs, func(ref events.Ref) bool { return ref.Name == "" })
}

// Target names what the route leads to, or returns "" if it has no backend.
func (r Route) Target() string {
	switch {
	case r.Backend == "":
		return ""
	case len(r.Split) > 0:
		return r.splitTarget() + r.canaryTarget()
	case r.Service == events.Ref{}:
		return fmt.Sprintf("backend %q", r.Backend)
	case r.ServicePort == "":
		return r.Service.String()
	case r.Ordinal != nil:
		return fmt.Sprintf("pod %d of %s port %s", *r.Ordinal, r.Service, r.ServicePort)
	}
	return r.Service.String() + " port " + r.ServicePort
}
