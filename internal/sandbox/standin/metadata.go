package standin

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"time"
)

type metadata struct {
	Name      string             `json:"name"`
	Frontends []frontendMetadata `json:"frontends"`
	Stats     []endpointMetadata `json:"stats"`
	AWS       *awsMetadata       `json:"aws,omitempty"`
}

type frontendMetadata struct {
	Name      string             `json:"name"`
	Endpoints []endpointMetadata `json:"endpoints"`
}

type endpointMetadata struct {
	Port    int          `json:"port"`
	Private []netip.Addr `json:"private"`
	Public  []netip.Addr `json:"public"`
}

type awsMetadata struct {
	ELBs []elbMetadata `json:"elbs"`
}

type elbMetadata struct {
	Name              string          `json:"name"`
	DNS               string          `json:"dns"`
	Listeners         json.RawMessage `json:"listeners"`
	AvailabilityZones []zoneMetadata  `json:"availabilityZones"`
	State             struct {
		Status string `json:"status"`
	} `json:"state"`
}

type zoneMetadata struct {
	Name string `json:"name"`
}

// readMetadata waits for the pool's scheduler, so that how late the addresses
// are depends on the metadata delay and not on the load of the machine. Unlike
// on other JSON routes, an error is a bare string.
func (s *Server) readMetadata(c *call) reply {
	asked, _ := s.snapshot(c.name)
	err := s.await(c.ctx, func() bool {
		p := s.pools[c.name]
		return p == nil || p.wake != asked.wake || p.reached >= asked.wanted
	})
	p, _ := s.snapshot(c.name)
	if p.doc == nil {
		return jsonReply(http.StatusNotFound, noSuchPool(c.name).message)
	}
	if err != nil || !p.outcome.started && len(p.outcome.placements) == 0 || time.Since(p.created) < s.options().MetadataDelay {
		return jsonReply(http.StatusGatewayTimeout, fmt.Sprintf("no metadata for pool %q yet", c.name))
	}
	return jsonReply(http.StatusOK, p.outcome.metadata())
}

func (o outcome) metadata() metadata {
	m := metadata{Name: o.doc.Name}
	for _, f := range o.doc.HAProxy.Frontends {
		m.Frontends = append(m.Frontends, frontendMetadata{Name: f.Name, Endpoints: o.endpoints(f.Name)})
	}
	m.Stats = o.endpoints(statsListener)
	for _, lb := range o.doc.CloudProvider.AWS.ELBs {
		if m.AWS == nil {
			m.AWS = &awsMetadata{}
		}
		entry := elbMetadata{
			Name: lb.Name,
			// Names under .localhost are reserved for loopback.
			DNS:               fmt.Sprintf("%s.%s.elb.localhost", dnsLabel(lb.Name), o.doc.Name),
			Listeners:         lb.Listeners,
			AvailabilityZones: []zoneMetadata{{Name: "loopback-1a"}},
		}
		entry.State.Status = "active"
		m.AWS.ELBs = append(m.AWS.ELBs, entry)
	}
	return m
}

func (o outcome) endpoints(listener string) []endpointMetadata {
	var endpoints []endpointMetadata
	for _, at := range o.placements {
		if port, ok := at.ports[listener]; ok {
			endpoints = append(endpoints, endpointMetadata{
				Port: port, Private: []netip.Addr{at.private}, Public: []netip.Addr{at.public},
			})
		}
	}
	return endpoints
}

func dnsLabel(name string) string {
	label := []byte(name)
	for i, c := range label {
		switch {
		case c >= 'A' && c <= 'Z':
			label[i] = c - 'A' + 'a'
		case (c < 'a' || c > 'z') && (c < '0' || c > '9'):
			label[i] = '-'
		}
	}
	return string(label)
}

// Addr returns the public host:port of the frontend with this bindPort, or of
// the stats listener, on the first instance that is up. It reflects the pool as
// of the last Settle or later. Frontends with port 0 are found with FrontendAddr.
func (s *Server) Addr(pool string, bindPort int) (string, bool) {
	p, _ := s.snapshot(pool)
	if p.outcome.doc == nil || bindPort == 0 {
		return "", false
	}
	for _, l := range p.outcome.doc.listeners() {
		if l.bindPort == bindPort {
			return p.outcome.addr(l.name)
		}
	}
	return "", false
}

// FrontendAddr is Addr for the frontend of this name.
func (s *Server) FrontendAddr(pool, frontend string) (string, bool) {
	p, _ := s.snapshot(pool)
	return p.outcome.addr(frontend)
}

func (o outcome) addr(listener string) (string, bool) {
	endpoints := o.endpoints(listener)
	if len(endpoints) == 0 {
		return "", false
	}
	return fmt.Sprintf("%s:%d", endpoints[0].Public[0], endpoints[0].Port), true
}
