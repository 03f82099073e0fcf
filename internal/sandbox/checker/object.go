package checker

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The annotations that the checker reads. It reads the first only as JSON, with
// the keys of [Config].
const (
	ConfigKey = "kubernetes.dcos.io/dklb-config"
	PausedKey = "kubernetes.dcos.io/dklb-paused"
	RetainKey = "edgesync.dcos.io/reclaim-policy"
	// LoginKey is a guard of another controller's, which edgesync cannot apply.
	LoginKey = "nginx.ingress.kubernetes.io/auth-url"
)

// Words in a host that make a valid Ingress one that a pool does not take.
const (
	RefusedByEdgeLB  = "refused"
	RefusedByHAProxy = "unloadable"
)

// UnofferedPort is one that no agent has, though the daemon cannot know that.
const UnofferedPort = 25000

// Ref names an object.
type Ref struct{ Kind, Namespace, Name string }

func (r Ref) String() string { return r.Kind + "/" + r.Namespace + "/" + r.Name }

// Compare orders by namespace, name and kind.
func (r Ref) Compare(o Ref) int {
	return cmp.Or(cmp.Compare(r.Namespace, o.Namespace), cmp.Compare(r.Name, o.Name), cmp.Compare(r.Kind, o.Kind))
}

// Object is a Kubernetes object. Its fields are named as the log names them.
type Object struct {
	Ref
	UID         string
	Created     time.Time
	Terminating bool
	Annotations map[string]string
	Ingress     *Ingress
	Service     *Service

	// These are not in the log. Foreign is an Ingress of another class, and
	// Certificate the PEM of a Secret whose pair can be served.
	Foreign     bool   `json:"-"`
	Certificate string `json:"-"`
}

// Ingress is the spec of one.
type Ingress struct {
	Default *Backend
	Rules   []HostRule
	TLS     []TLS
}

// HostRule has the paths of one host, or of any.
type HostRule struct {
	Host  string
	Paths []Path
}

// Path is a path of an Ingress.
type Path struct {
	Path, Type string
	Backend    Backend
}

// Backend is a port of a Service.
type Backend struct {
	Service string
	Port    struct{ Number int }
}

// TLS names a Secret.
type TLS struct{ Secret string }

// Service is the spec of one.
type Service struct {
	Type  string
	Ports []ServicePort
}

// ServicePort is a TCP port.
type ServicePort struct{ Port, NodePort int }

// Config is what an object asks of its pool.
type Config struct {
	Name      string `json:"name,omitempty"`
	Frontends *struct {
		HTTP struct {
			Port int    `json:"port,omitempty"`
			Mode string `json:"mode,omitempty"`
		} `json:"http"`
	} `json:"frontends,omitempty"`
}

// owns reports whether the object, which may be nil, is edgesync's to serve.
func (o *Object) owns() bool {
	return o.isOurs() && !o.Terminating
}

func (o *Object) isOurs() bool {
	return o != nil && (o.Ingress != nil && !o.Foreign || o.Service != nil && o.Service.Type == "LoadBalancer")
}

// wishes is the same for two versions that ask for the same, and empty for what
// is not edgesync's.
func (o *Object) wishes() string {
	if !o.owns() {
		return ""
	}
	text := fmt.Sprint(o.UID, o.Annotations[ConfigKey], o.Annotations[PausedKey], o.Annotations[RetainKey], o.Annotations[ShareKey],
		o.guarded(), o.restricted(), o.Service)
	if o.Ingress != nil {
		text += fmt.Sprint(o.Ingress.Default, o.Ingress.Rules, o.Ingress.TLS)
	}
	return text
}

var (
	poolName = regexp.MustCompile(`^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$`)
	hostName = regexp.MustCompile(`^((\*\.)?[a-z0-9]+(\.[a-z0-9]+)*)?$`)
)

func (o *Object) config() (c Config, ok bool) {
	text, stated := o.Annotations[ConfigKey]
	if !stated {
		return c, true
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	ok = decoder.Decode(&c) == nil
	return c, ok && poolName.MatchString(c.Name)
}

// fault returns the reason of the Event that an invalid or paused owner gets, or "".
func (o *Object) fault() string {
	if o.Annotations[PausedKey] == "true" {
		return "TranslationPaused"
	}
	_, valid := o.config()
	valid = valid && !o.guarded()
	if o.Ingress != nil {
		for _, rule := range o.Ingress.Rules {
			valid = valid && hostName.MatchString(rule.Host)
			for _, p := range rule.Paths {
				valid = valid && p.valid()
			}
		}
	}
	if !valid {
		return "TranslationError"
	}
	if slices.Contains(o.listeners(), listener{ForbiddenPort, "HTTP"}) {
		return "PolicyBreach"
	}
	return ""
}

// guarded reports whether the owner asks for a login. The log lacks the value.
func (o *Object) guarded() bool { return o.Annotations[LoginKey] != "" }

// refused reports whether Edge-LB or HAProxy would turn the owner's rules down,
// or no agent would have its port.
func (o *Object) refused() bool {
	if o.owns() && o.Service != nil {
		return slices.ContainsFunc(o.Service.Ports, func(p ServicePort) bool { return p.Port == UnofferedPort })
	}
	return o.owns() && o.Ingress != nil && slices.ContainsFunc(o.Ingress.Rules, func(r HostRule) bool {
		return strings.Contains(r.Host, RefusedByEdgeLB) || strings.Contains(r.Host, RefusedByHAProxy)
	})
}

func (p Path) isExpression() bool { return p.Type != "Exact" && p.Type != "Prefix" }

func (p Path) valid() bool {
	if p.Backend.Service == "" || !poolName.MatchString(p.Backend.Service) {
		return false
	}
	if p.isExpression() && (p.Path == "" || expression(p.Path) == nil) {
		return p.Path == ""
	}
	unsendable := func(r rune) bool { return r <= ' ' || r > '~' || r == '?' || r == '#' }
	return strings.HasPrefix(p.Path, "/") && !strings.ContainsFunc(p.Path, unsendable)
}

// takes reports whether a request's path matches, as the Ingress specification has it.
func (p Path) takes(path string) bool {
	switch p.Type {
	case "Exact":
		return path == p.Path
	case "Prefix":
		stem := strings.TrimRight(p.Path, "/")
		return path == stem || strings.HasPrefix(path, stem+"/")
	}
	return p.Path == "" || matches("^(?:"+p.Path+")$", path)
}

func (p Path) length() int {
	if p.Type == "Prefix" {
		return max(1, len(strings.TrimRight(p.Path, "/")))
	}
	return len(p.Path)
}

func hostTakes(host, asked string) bool {
	if rest, wildcard := strings.CutPrefix(host, "*."); wildcard {
		_, parent, _ := strings.Cut(asked, ".")
		return parent == rest
	}
	return host == "" || host == asked
}

// listener is a port of a pool, and what is spoken on it.
type listener struct {
	port     int
	protocol string
}

func (o *Object) listeners() (all []listener) {
	if o.Service != nil {
		for _, p := range o.Service.Ports {
			all = append(all, listener{p.Port, "TCP"})
		}
		return all
	}
	plain := listener{80, "HTTP"}
	if c, _ := o.config(); c.Frontends != nil {
		plain.port = cmp.Or(c.Frontends.HTTP.Port, plain.port)
	}
	all = append(all, plain)
	if len(o.Ingress.TLS) > 0 {
		all = append(all, listener{443, "HTTPS"})
	}
	return all
}

// nodePort returns that of a port of the Service, which may be nil, or 0.
func (o *Object) nodePort(port int) int {
	if o == nil || o.Service == nil {
		return 0
	}
	for _, p := range o.Service.Ports {
		if p.Port == port {
			return p.NodePort
		}
	}
	return 0
}

func (o *Object) hasNodePort(port int) bool {
	return o != nil && o.Service != nil && slices.ContainsFunc(o.Service.Ports, func(p ServicePort) bool { return p.NodePort == port })
}

func byAge(a, b *Object) int { return cmp.Or(a.Created.Compare(b.Created), a.Compare(b.Ref)) }

// target is what the name of a backend of ours says.
type target struct {
	owner, service Ref
	port           int
}

// isFallback is true of the backend that only answers what no rule takes.
func (t target) isFallback() bool { return t.service.Name == "default-backend" }

func (c *Cluster) target(backend string) (t target, ours bool) {
	rest, ours := strings.CutPrefix(backend, c.prefix)
	parts := strings.Split(rest, ":")
	if !ours || len(parts) < 3 {
		return t, false
	}
	t.owner = Ref{"Ingress", parts[0], parts[1]}
	t.service = Ref{"Service", parts[0], parts[len(parts)-2]}
	t.port, _ = strconv.Atoi(parts[len(parts)-1])
	if len(parts) == 3 {
		t.owner = t.service
	}
	return t, true
}

func (c *Cluster) backendName(owner Ref, b Backend) string {
	return fmt.Sprintf("%s%s:%s:%s:%d", c.prefix, owner.Namespace, owner.Name, b.Service, b.Port.Number)
}

// maker returns the owner whose name a frontend bears.
func (c *Cluster) maker(f *frontend) (owner Ref, ours bool) {
	rest, ours := strings.CutPrefix(f.name, c.prefix)
	parts := strings.Split(rest, ":")
	if !ours || len(parts) != 3 {
		return owner, false
	}
	if strings.HasPrefix(parts[2], "http") {
		return Ref{"Ingress", parts[0], parts[1]}, true
	}
	return Ref{"Service", parts[0], parts[1]}, true
}
