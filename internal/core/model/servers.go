package model

import (
	"fmt"
	"regexp"
	"strconv"
)

// Server is one Service's part in a backend: a port on every node.
type Server struct {
	// Service is a name in the owner's namespace. It is set only in a split.
	Service  string `json:"service,omitempty"`
	NodePort int    `json:"nodePort"`
	// Port is the Service's, if the backend's name has another.
	Port int `json:"port,omitempty"`
	// HealthPort is where a node says whether it has a ready pod, or 0.
	HealthPort int        `json:"healthPort,omitempty"`
	TLS        BackendTLS `json:"tls,omitempty"`
	// Weight is from 0, for no traffic, to MaxWeight.
	Weight int `json:"weight,omitempty"`
}

// MaxWeight is the most that HAProxy gives a server.
const MaxWeight = 256

// Servers returns what a backend sends to, whether it is split or not.
func (b Backend) Servers() []Server {
	if len(b.Split) > 0 {
		return b.Split
	}
	return []Server{{NodePort: b.NodePort, HealthPort: b.HealthPort, TLS: b.TLS, Weight: 1}}
}

// ServerNote returns the comment that ends the line of a server in a split. A
// backend's name tells only the main Service, so once the backend is merely
// carried over, this is the record of whose node port the server has.
func ServerNote(s Server, totalWeight int) string {
	note := fmt.Sprintf("# edgesync share=%s service=%s", Percent(s.Weight, totalWeight), s.Service)
	if s.Port != 0 {
		note += fmt.Sprintf(" port=%d", s.Port)
	}
	return note
}

var serverNote = regexp.MustCompile(`# edgesync share=(\S+) service=(\S+)(?: port=([0-9]+))?`)

// ReadServerNote undoes ServerNote, given a server's whole line.
func ReadServerNote(line string) (service, share string, found bool) {
	parts := serverNote.FindStringSubmatch(Respace(line))
	if parts == nil {
		return "", "", false
	}
	return parts[2], parts[1], true
}

// NotedPort returns the Port that a server's line notes, or 0.
func NotedPort(line string) (port int) {
	if parts := serverNote.FindStringSubmatch(Respace(line)); parts != nil {
		port, _ = strconv.Atoi(parts[3]) // it may be empty
	}
	return port
}

// Percent writes a share to three digits.
func Percent(part, total int) string {
	return fmt.Sprintf("%.3g%%", 100*float64(part)/float64(max(1, total)))
}
