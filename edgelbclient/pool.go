package edgelbclient

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// Pool is an Edge-LB V2 pool document.
//
// Edge-LB replaces a whole pool on every write, so each struct of a decoded
// pool remembers the JSON that it came from. Encoding gives back every member
// that was not changed, in its place and with its spelling, whether or not
// these types have a field for it. A copy of a struct remembers the same.
//
// A zero field is left out, and Edge-LB then fills in its default. Pointers
// are for the fields whose zero differs from their default.
type Pool struct {
	origin
	APIVersion           string            `json:"apiVersion" default:"V2"`
	Name                 string            `json:"name"`
	Namespace            *string           `json:"namespace"`
	Role                 string            `json:"role" default:"slave_public"`
	Constraints          *string           `json:"constraints" default:"hostname:UNIQUE"`
	Count                *int              `json:"count" default:"1"`
	CPUs                 float64           `json:"cpus" default:"0.9"`
	Mem                  int               `json:"mem" default:"992"`
	Ports                []int             `json:"ports"`
	Secrets              []PoolSecret      `json:"secrets"`
	EnvironmentVariables map[string]string `json:"environmentVariables"`
	VirtualNetworks      []VirtualNetwork  `json:"virtualNetworks"`
	CloudProvider        CloudProvider     `json:"cloudProvider"`
	HAProxy              HAProxy           `json:"haproxy"`
}

// PoolSecret hands a DC/OS secret to the pool's instances as $SECRETS/File.
type PoolSecret struct {
	origin
	Secret string `json:"secret"`
	File   string `json:"file"`
}

// VirtualNetwork is a network that the pool's instances join.
type VirtualNetwork struct {
	origin
	Name string `json:"name"`
}

// HAProxy is the part of a pool from which haproxy.cfg is rendered.
type HAProxy struct {
	origin
	Stats     Stats      `json:"stats"`
	Frontends []Frontend `json:"frontends"`
	Backends  []Backend  `json:"backends"`
}

// Stats is where each instance serves HAProxy's statistics.
type Stats struct {
	origin
	// BindPort points to 0 for any free port.
	BindPort *int `json:"bindPort" default:"9090"`
}

// Port returns BindPort, or its default.
func (s Stats) Port() int {
	if s.BindPort == nil {
		return 9090
	}
	return *s.BindPort
}

// Protocol is what a frontend or a backend speaks.
type Protocol string

// The protocols. TLS is passed through, not terminated.
const (
	HTTP  Protocol = "HTTP"
	HTTPS Protocol = "HTTPS"
	TCP   Protocol = "TCP"
	TLS   Protocol = "TLS"
)

// Frontend is a listening port and its rules.
type Frontend struct {
	origin
	Name        string `json:"name"`
	BindAddress string `json:"bindAddress" default:"0.0.0.0"`
	// BindPort points to 0 for any free port.
	BindPort        *int        `json:"bindPort" default:"0"`
	Protocol        Protocol    `json:"protocol"`
	Certificates    []string    `json:"certificates"`
	RedirectToHTTPS *Redirect   `json:"redirectToHttps"`
	MiscStrs        []string    `json:"miscStrs"`
	LinkBackend     LinkBackend `json:"linkBackend"`
}

// Port returns BindPort, or its default.
func (f *Frontend) Port() int {
	if f.BindPort == nil {
		return 0
	}
	return *f.BindPort
}

// BindModifier returns the options that a decoded frontend adds to its bind line.
func (f *Frontend) BindModifier() string { return gjson.Get(f.text, "bindModifier").Str }

// EffectiveName returns Name, or what Edge-LB calls a frontend that has none.
func (f *Frontend) EffectiveName() string {
	if f.Name != "" {
		return f.Name
	}
	address := cmp.Or(f.BindAddress, "0.0.0.0")
	return "frontend_" + address + "_" + strconv.Itoa(f.Port())
}

// Redirect sends all of a frontend's requests to HTTPS, but for those that an
// exception matches.
type Redirect struct {
	origin
	Except []RedirectException `json:"except"`
}

// RedirectException matches a request if each of its set fields does.
type RedirectException struct {
	origin
	Host    string `json:"host"`
	PathBeg string `json:"pathBeg"`
}

// LinkBackend picks a backend: the first rule that matches, else the default.
type LinkBackend struct {
	origin
	DefaultBackend string `json:"defaultBackend"`
	Map            []Rule `json:"map"`
}

// Rule matches a request if each of its set conditions does. Edge-LB writes
// them into haproxy.cfg without any escaping.
type Rule struct {
	origin
	Backend string `json:"backend"`
	HostEq  string `json:"hostEq"`
	HostReg string `json:"hostReg"`
	PathBeg string `json:"pathBeg"`
	PathEnd string `json:"pathEnd"`
	PathReg string `json:"pathReg"`
}

// Source returns the compact JSON that the pool was decoded from, without any
// later changes, or "" if the pool is nil or was not decoded. It copies
// nothing, so it is a cheap way to tell whether two reads gave the same.
func (p *Pool) Source() string {
	if p == nil {
		return ""
	}
	return p.text
}

// MarshalJSON encodes the pool compactly.
func (p *Pool) MarshalJSON() ([]byte, error) {
	return shapeOf(reflect.TypeFor[Pool]()).encode(p.buffer(), reflect.ValueOf(p).Elem(), "")
}

// buffer has room for the pool as text, unless its backends are unusually large.
func (p *Pool) buffer() []byte {
	if p == nil {
		return nil
	}
	const perBackend = 512
	return make([]byte, 0, max(len(p.text), perBackend*len(p.HAProxy.Backends))+4096)
}

// UnmarshalJSON replaces the pool with the one in data. Its strings share the
// memory of one copy of data, so clone those that are kept for long.
func (p *Pool) UnmarshalJSON(data []byte) error { return p.parse(string(data)) }

// ParsePool decodes a pool from JSON. Its strings share the memory of the text, so
// clone those that are kept for long.
func ParsePool(text string) (*Pool, error) {
	p := new(Pool)
	if err := p.parse(text); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Pool) parse(data string) error {
	text, err := compactJSON(data)
	if err != nil {
		return err
	}
	return p.decode(&scanner{text: text})
}

func (p *Pool) decode(in *scanner) error {
	*p = Pool{}
	if in.peek() != '{' {
		return errors.New("a pool must be a JSON object")
	}
	if err := in.count(1); err != nil {
		return err
	}
	rest := in.text[in.at:]
	if err := shapeOf(reflect.TypeFor[Pool]()).decode(in, reflect.ValueOf(p).Elem()); err != nil {
		return fmt.Errorf("pool %.100q: %w", gjson.Get(rest, "name").Str, err)
	}
	return nil
}

// parsePools decodes a JSON array of pools. Each gets a copy of its own text, so
// that one which is kept does not keep the others in memory.
func parsePools(data string) ([]*Pool, error) {
	text, err := compactJSON(data)
	if err != nil {
		return nil, err
	}
	in := &scanner{text: text}
	if in.peek() != '[' {
		return nil, errors.New("a list of pools must be a JSON array")
	}
	var pools []*Pool
	for in.next() {
		pool := new(Pool)
		own := &scanner{text: strings.Clone(in.value()), items: in.items}
		if err := pool.decode(own); err != nil {
			return nil, err
		}
		in.items = own.items
		pools = append(pools, pool)
	}
	return pools, nil
}

// Equal reports whether two pools, either of which may be nil, mean the same
// once Edge-LB's defaults are filled in. Null, empty and absent lists are
// alike, and members that the types have no field for are not compared.
func (p *Pool) Equal(o *Pool) bool {
	return equivalent(p, o)
}

// Digest returns a SHA-256 that is the same for pools that are [Pool.Equal].
func (p *Pool) Digest() [sha256.Size]byte {
	d := digester{sum: sha256.New()}
	d.add(shapeOf(reflect.TypeFor[*Pool]()), reflect.ValueOf(p))
	d.flush()
	return [sha256.Size]byte(d.sum.Sum(nil))
}

// Equal compares as [Pool.Equal] does.
func (f *Frontend) Equal(o *Frontend) bool {
	return equivalent(f, o)
}

// Relaunches reports whether replacing p with next restarts the pool's
// instances, which drops their connections. Other changes only reload HAProxy.
// As in [Pool.Equal], members that the types have no field for do not count.
func (p *Pool) Relaunches(next *Pool) bool {
	before, after := *p, *next
	for _, q := range []*Pool{&before, &after} {
		q.Ports = q.taskPorts()
		q.HAProxy = HAProxy{}
		q.Count = nil
		q.CloudProvider = CloudProvider{}
	}
	return !before.Equal(&after)
}

// taskPorts returns the ports that each instance asks Mesos for, in order.
func (p *Pool) taskPorts() []int {
	if len(p.Ports) > 0 {
		return slices.Clone(p.Ports)
	}
	ports := []int{p.HAProxy.Stats.Port()}
	for i := range p.HAProxy.Frontends {
		ports = append(ports, p.HAProxy.Frontends[i].Port())
	}
	return ports
}
