package edgelbclient

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
)

const maxMetadataReply = 8 << 20

// Metadata says where a pool can be reached. Any of its lists may be empty.
type Metadata struct {
	Name      string             `json:"name"`
	Frontends []FrontendMetadata `json:"frontends"`
	Stats     []EndpointMetadata `json:"stats"`
	AWS       AWSMetadata        `json:"aws"`
}

// FrontendMetadata says where one frontend listens. With a dynamic port, the
// pool's instances may each have an endpoint of their own.
type FrontendMetadata struct {
	Name      string             `json:"name"`
	Endpoints []EndpointMetadata `json:"endpoints"`
}

// EndpointMetadata is a port and the IP addresses on which it is open.
type EndpointMetadata struct {
	Port    int      `json:"port"`
	Private []string `json:"private"`
	Public  []string `json:"public"`
}

// AWSMetadata describes a pool's load balancers on Amazon Web Services.
type AWSMetadata struct {
	ELBs []BalancerMetadata `json:"elbs"`
}

// BalancerMetadata describes one cloud load balancer.
type BalancerMetadata struct {
	Name      string             `json:"name"`
	DNS       string             `json:"dns"`
	Listeners []ListenerMetadata `json:"listeners"`
	State     BalancerState      `json:"state"`
}

// ListenerMetadata is a cloud load balancer's port and the frontend behind it.
type ListenerMetadata struct {
	Port         int    `json:"port"`
	LinkFrontend string `json:"linkFrontend"`
}

// BalancerState says how far a cloud load balancer is.
type BalancerState struct {
	// Status is "initializing", "pending", "active" or "failed".
	Status string `json:"status"`
	Reason string `json:"reason"`
}

// Metadata returns where a pool can be reached, [ErrNotReady] while that is not
// known, or [ErrNotFound]. Releases up to 1.2 lack the route, and give a 404
// that is not ErrNotFound.
func (c *Client) Metadata(ctx context.Context, name string) (*Metadata, error) {
	req := poolRequest(http.MethodGet, "/v2/pools/", name, "/metadata")
	req.classify, req.limit = classifyMetadata, maxMetadataReply
	body, err := c.remote.fetch(ctx, req)
	if err != nil {
		return nil, err
	}
	m := new(Metadata)
	if err := json.Unmarshal([]byte(body), m); err != nil {
		return nil, c.remote.failure(req, fmt.Errorf("read JSON: %w", err))
	}
	// The API does not promise the name.
	if m.Name == "" && len(m.Frontends)+len(m.Stats) > 0 {
		m.Name = name
	}
	if err := checkName(m.Name, name); err != nil {
		return nil, c.remote.failure(req, err)
	}
	return m, nil
}

// classifyMetadata allows for this route's errors being JSON strings.
func classifyMetadata(rep *reply) error {
	var text string
	switch {
	case rep.status == http.StatusGatewayTimeout && !rep.isPage():
		return ErrNotReady
	case rep.status == http.StatusNotFound && rep.has(mediaJSON) && json.Unmarshal([]byte(rep.body), &text) == nil && text != "":
		return ErrNotFound
	}
	return classifyPool(rep)
}
