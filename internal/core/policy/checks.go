package policy

import (
	"errors"
	"math"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// Check is a statement about all of some requests. It has at least one condition.
type Check struct {
	Name string
	// Host is a name, a wildcard, or "" for any. Port is 0 for any.
	Host, Prefix string
	Port         int
	// Pools, if there are any, are the only ones that it is about.
	Pools []string

	OnlyFrom model.Sources
	// GoesTo has Services as Service/NAMESPACE/NAME, and others as backend/NAME.
	GoesTo                 []string
	HTTPSOnly, Unreachable bool
}

// BackendPrefix starts the name of a backend in [Check.GoesTo].
const BackendPrefix = "backend/"

const maxChecks = 1000

// ParseChecks reads the checks of a file, and reports faults as [Parse] does.
func ParseChecks(root *yaml.Node) (checks []Check, err error) {
	r := new(reader)
	r.mapping(root, "the file", field{"checks", func(n *yaml.Node) {
		if n.Kind != yaml.SequenceNode {
			r.fail(n, `checks must be a list; start each check with "- name:"`)
			return
		}
		if len(n.Content) > maxChecks {
			r.fail(n, "there are more than %d checks; use wildcards, or several files", maxChecks)
			return
		}
		for _, item := range r.items(n) {
			c := r.check(item)
			if c.Name != "" && slices.ContainsFunc(checks, func(other Check) bool { return other.Name == c.Name }) {
				r.fail(item, "two checks have the name %q; rename one", c.Name)
			}
			checks = append(checks, c)
		}
	}})
	if len(checks) == 0 && len(r.faults) == 0 {
		r.fail(root, `the file has no checks; list some under "checks"`)
	}
	if len(r.faults) > 0 {
		return nil, errors.Join(r.faults...)
	}
	return checks, nil
}

func (r *reader) check(n *yaml.Node) (c Check) {
	before := len(r.faults)
	var requests string
	r.mapping(n, "a check",
		r.text("name", &c.Name, func(string) string { return "" }),
		r.text("requests", &requests, c.setRequests),
		r.list("pools", &c.Pools, checkGlob),
		r.list("onlyFrom", new([]string), c.addSource),
		r.list("goesTo", new([]string), c.addTarget),
		r.flag("httpsOnly", &c.HTTPSOnly),
		r.flag("unreachable", &c.Unreachable),
	)
	hasOtherCondition := len(c.OnlyFrom) > 0 || len(c.GoesTo) > 0 || c.HTTPSOnly
	switch {
	case len(r.faults) > before:
	case c.Name == "":
		r.fail(n, `the check has no name; add "name: WORDS"`)
	case requests == "":
		r.fail(n, `check %q names no requests; add "requests: HOST"`, c.Name)
	case !hasOtherCondition && !c.Unreachable:
		r.fail(n, `check %q cannot fail; add onlyFrom, goesTo, "httpsOnly: true" or "unreachable: true"`, c.Name)
	case hasOtherCondition && c.Unreachable:
		r.fail(n, "check %q has unreachable and another condition; remove one of them", c.Name)
	}
	return c
}

// text is list for exactly one value.
func (r *reader) text(key string, into *string, check func(string) string) field {
	return field{key, func(n *yaml.Node) {
		if n.Kind != yaml.ScalarNode {
			r.fail(n, "%s takes one plain value; write a check for each", key)
		} else if fix := check(n.Value); fix != "" {
			r.fail(n, "%s cannot be %q; %s", key, model.Clip(n.Value), fix)
		} else {
			*into = strings.TrimSpace(n.Value)
		}
	}}
}

// plainPath has no character that a client escapes, or that suggests a pattern.
var plainPath = regexp.MustCompile(`^[A-Za-z0-9/._~%:@=,;&+!'-]*$`)

// setRequests reads [HOST][:PORT][/PREFIX], and returns the fix if it cannot.
func (c *Check) setRequests(text string) (fix string) {
	if strings.Contains(text, "://") {
		return "leave out the scheme: a check covers them all, unless it has a port such as :443"
	}
	authority, path, hasPath := strings.Cut(strings.TrimSpace(text), "/")
	if !plainPath.MatchString(path) {
		return "write the path's prefix as a client sends it, with no star, pattern or query"
	}
	if hasPath {
		c.Prefix = strings.TrimRight("/"+path, "/")
	}
	host, port, hasPort := strings.Cut(authority, ":")
	if hasPort {
		c.Port = whole(port)
		if c.Port < 1 || c.Port > math.MaxUint16 {
			return "write a port from 1 to 65535"
		}
	}
	if host == anyHost || host == "" && hasPort {
		return ""
	}
	c.Host = strings.TrimSuffix(strings.ToLower(host), ".")
	if pattern.CheckHost(c.Host) != nil {
		return `write one like shop.example, "*.shop.example", shop.example:8443/admin, "*" or ":5432"`
	}
	return ""
}

func (c *Check) addSource(text string) (fix string) {
	prefix, ok := model.ParseSource(strings.TrimSpace(text))
	switch {
	case !ok:
		return "write an address or a range such as 10.0.0.0/8, and give each its own place in the list"
	case prefix != prefix.Masked():
		return "write the range as " + prefix.Masked().String() + ", or the address alone"
	}
	c.OnlyFrom = append(c.OnlyFrom, prefix)
	return ""
}

var (
	serviceTarget = regexp.MustCompile(`^(?i:service)/([a-z0-9-]+)/([a-z0-9-]+)$`)
	backendTarget = regexp.MustCompile(`^` + BackendPrefix + `\S+$`)
)

func (c *Check) addTarget(text string) (fix string) {
	text = strings.TrimSpace(text)
	if parts := serviceTarget.FindStringSubmatch(text); parts != nil {
		text = events.Ref{Kind: events.KindService, Namespace: parts[1], Name: parts[2]}.String()
	} else if !backendTarget.MatchString(text) {
		return "write Service/NAMESPACE/NAME, or backend/NAME for a hand-made backend"
	}
	c.GoesTo = append(c.GoesTo, text)
	return ""
}
