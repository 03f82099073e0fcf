package checker

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// node is a JSON object, which may have fields that nobody knows.
type node = map[string]any

// pool is a pool's document. Nil is an absent pool.
type pool struct {
	tree      node
	frontends []*frontend
	backends  []*backend
	// secrets has the paths in order, and files each one's path by its file.
	secrets []string
	files   map[string]string
	// canonical is the same for two texts of one document, whatever the values
	// of its environment, which the log does not have.
	canonical string
}

type frontend struct {
	tree node
	name string
	listener
	rules               []rule
	fallthru            string
	lines, certificates []string
}

type rule struct {
	backend, hostEq, hostReg, pathBeg, pathReg string
	// text has every field.
	text string
}

type backend struct {
	tree  node
	name  string
	lines []string
	// These are of its first server.
	port    int
	options string
}

// sendsTo returns the node port that gets the backend's traffic, or 0.
func (b *backend) sendsTo() int {
	if b == nil || strings.HasPrefix(b.options, "disabled") {
		return 0
	}
	return b.port
}

func field[T any](n node, path ...string) T {
	for _, key := range path[:len(path)-1] {
		n, _ = n[key].(node)
	}
	value, _ := n[path[len(path)-1]].(T)
	return value
}

func list[T any](n node, path ...string) (items []T) {
	for _, item := range field[[]any](n, path...) {
		value, _ := item.(T)
		items = append(items, value)
	}
	return items
}

func number(n node, path ...string) int {
	value, _ := field[json.Number](n, path...).Int64()
	return int(value)
}

func encode(value any) string {
	text, _ := json.Marshal(value) // it was decoded from JSON
	return string(text)
}

func without(n node, keys ...string) node {
	n = maps.Clone(n)
	for _, key := range keys {
		delete(n, key)
	}
	return n
}

// parse takes a text that is no JSON object for an empty pool.
func (c *Checker) parse(text string) *pool {
	text = strings.TrimSpace(text)
	if p := c.parsed[text]; p != nil || text == "" {
		return p
	}
	p := &pool{files: map[string]string{}}
	decoder := json.NewDecoder(bytes.NewReader([]byte(text)))
	decoder.UseNumber()
	_ = decoder.Decode(&p.tree)
	for _, n := range list[node](p.tree, "haproxy", "frontends") {
		f := &frontend{
			tree: n, name: field[string](n, "name"), listener: listener{number(n, "bindPort"), field[string](n, "protocol")},
			fallthru: field[string](n, "linkBackend", "defaultBackend"), lines: list[string](n, "miscStrs"), certificates: list[string](n, "certificates"),
		}
		for _, r := range list[node](n, "linkBackend", "map") {
			f.rules = append(f.rules, rule{
				backend: field[string](r, "backend"), hostEq: field[string](r, "hostEq"), hostReg: field[string](r, "hostReg"),
				pathBeg: field[string](r, "pathBeg"), pathReg: field[string](r, "pathReg"), text: encode(r),
			})
		}
		p.frontends = append(p.frontends, f)
	}
	for _, n := range list[node](p.tree, "haproxy", "backends") {
		b := &backend{tree: n, name: field[string](n, "name"), lines: list[string](n, "miscStrs")}
		if servers := list[node](n, "services"); len(servers) > 0 {
			b.port = number(servers[0], "endpoint", "port")
			b.options = field[string](servers[0], "endpoint", "miscStr")
		}
		p.backends = append(p.backends, b)
	}
	for _, n := range list[node](p.tree, "secrets") {
		p.secrets = append(p.secrets, field[string](n, "secret"))
		p.files["$SECRETS/"+field[string](n, "file")] = field[string](n, "secret")
	}
	c.parsed[text] = p
	return p
}

// same compares two documents but for the values of their environment.
func same(a, b *pool) bool { return a == b || a != nil && b != nil && a.text() == b.text() }

func (p *pool) text() string {
	if p.canonical == "" {
		const key = "environmentVariables"
		p.canonical = encode(without(p.tree, key)) + encode(slices.Sorted(maps.Keys(field[node](p.tree, key))))
	}
	return p.canonical
}

// orEmpty lets an absent pool be walked.
func (p *pool) orEmpty() *pool {
	if p == nil {
		return new(pool)
	}
	return p
}

func (p *pool) backend(name string) *backend {
	for _, b := range p.orEmpty().backends {
		if b.name == name {
			return b
		}
	}
	return nil
}

func (p *pool) frontendOn(port int) *frontend {
	for _, f := range p.orEmpty().frontends {
		if f.port == port {
			return f
		}
	}
	return nil
}

// marked reports whether some cluster's edgesync has created the pool.
func (p *pool) marked() bool {
	return field[string](p.tree, "environmentVariables", "EDGESYNC_CREATED_FOR") != ""
}

func (r rule) takesHost(host string) bool {
	return (r.hostEq == "" || r.hostEq == host) && (r.hostReg == "" || matches(r.hostReg, host))
}

func (r rule) takesPath(path string) bool {
	return strings.HasPrefix(path, r.pathBeg) && (r.pathReg == "" || matches(r.pathReg, path))
}

// entry is a rule, or with a zero one a default backend, that is a cluster's own.
type entry struct {
	target
	on      listener
	backend string
	rule    rule
}

func (e entry) isDefault() bool { return e.rule == rule{} }

func (e entry) String() string {
	if e.isDefault() {
		return fmt.Sprintf("the default %s on port %d", e.backend, e.on.port)
	}
	return fmt.Sprintf("the rule %s on port %d", e.rule.text, e.on.port)
}

// manages reports whether a rule is the cluster's. One that an operator has
// pointed at its backend is told by pathBeg, which edgesync never writes.
func (c *Cluster) manages(r rule) bool {
	return strings.HasPrefix(r.backend, c.prefix) && r.pathBeg == ""
}

func (c *Cluster) entriesOn(f *frontend) (all []entry) {
	for _, r := range f.rules {
		if t, _ := c.target(r.backend); c.manages(r) {
			all = append(all, entry{t, f.listener, r.backend, r})
		}
	}
	if t, ours := c.target(f.fallthru); ours {
		all = append(all, entry{target: t, on: f.listener, backend: f.fallthru})
	}
	return all
}

func (c *Cluster) entries(p *pool) (all []entry) {
	for _, f := range p.orEmpty().frontends {
		all = append(all, c.entriesOn(f)...)
	}
	return all
}

// strangersOn lists what a frontend has on it that is not the cluster's.
func (c *Cluster) strangersOn(p *pool, f *frontend) (parts []string) {
	for _, r := range f.rules {
		if !c.manages(r) {
			parts = append(parts, "rule "+r.text)
		}
	}
	if f.fallthru != "" && !strings.HasPrefix(f.fallthru, c.prefix) {
		parts = append(parts, "default "+f.fallthru)
	}
	for _, line := range f.lines {
		if !strings.Contains(line, " # edgesync "+c.prefix) {
			parts = append(parts, "line "+line)
		}
	}
	for _, file := range f.certificates {
		if !c.uploads[p.files[file]] {
			parts = append(parts, "certificate "+file)
		}
	}
	return parts
}

// unmanaged lists, in order, the frontends, backends and secrets of a pool that
// are not the cluster's, and what others have put on its frontends.
func (c *Cluster) unmanaged(p *pool) (parts []string) {
	p = p.orEmpty()
	for _, f := range p.frontends {
		if !strings.HasPrefix(f.name, c.prefix) {
			rest := without(f.tree, "miscStrs", "certificates")
			rest["linkBackend"] = without(field[node](f.tree, "linkBackend"), "map", "defaultBackend")
			parts = append(parts, "frontend "+encode(rest))
		}
		for _, part := range c.strangersOn(p, f) {
			parts = append(parts, f.name+": "+part)
		}
	}
	for _, b := range p.backends {
		if !strings.HasPrefix(b.name, c.prefix) {
			parts = append(parts, "backend "+encode(b.tree))
		}
	}
	for _, path := range p.secrets {
		if !c.uploads[path] {
			parts = append(parts, "secret "+path)
		}
	}
	return parts
}

// settings is all of a pool but its frontends, backends and secrets.
func (p *pool) settings() string {
	rest := without(p.tree, "secrets")
	rest["haproxy"] = without(field[node](p.tree, "haproxy"), "frontends", "backends")
	return encode(rest)
}

var expressions sync.Map

// expression returns nil for a text that is none.
func expression(text string) *regexp.Regexp {
	compiled, known := expressions.Load(text)
	if !known {
		compiled, _ = regexp.Compile(text)
		expressions.Store(text, compiled)
	}
	return compiled.(*regexp.Regexp)
}

func matches(pattern, text string) bool {
	re := expression(pattern)
	return re != nil && re.MatchString(text)
}
