package policy

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// Parse reads a policy from its YAML mapping. The error has a line for each
// fault, with its place and the fix. Nothing is guessed or skipped.
func Parse(root *yaml.Node) (*events.Policy, error) {
	r := new(reader)
	p := new(events.Policy)
	r.mapping(root, "the policy", field{"rules", func(n *yaml.Node) {
		if n.Kind != yaml.SequenceNode {
			r.fail(n, `rules must be a list; start each rule with "- namespaces:"`)
			return
		}
		for _, rule := range r.items(n) {
			p.Rules = append(p.Rules, r.rule(rule))
		}
	}})
	if len(p.Rules) == 0 && len(r.faults) == 0 {
		r.fail(root, `the policy has no rules, so it would refuse everything; list some under "rules", or run without a policy`)
	}
	if len(r.faults) > 0 {
		return nil, errors.Join(r.faults...)
	}
	return p, nil
}

func (r *reader) rule(n *yaml.Node) (rule events.PolicyRule) {
	before := len(r.faults)
	r.mapping(n, "a rule",
		r.list("namespaces", &rule.Namespaces, checkGlob),
		r.list("pools", &rule.Pools, checkGlob),
		r.flag("generatedPools", &rule.GeneratedPools),
		r.list("hosts", &rule.Hosts, checkHost),
		r.list("certificateNames", &rule.CertificateNames, checkHost),
		field{"ports", func(n *yaml.Node) { rule.Ports = r.ports(n) }},
		field{"create", func(n *yaml.Node) { rule.Create = r.creation(n) }},
		field{"resize", func(n *yaml.Node) {
			r.mapping(n, "resize", r.cpus(&rule.Resize.CPUs), r.count("memory", &rule.Resize.Memory), r.count("size", &rule.Resize.Size))
		}},
		r.flag("cloud", &rule.Cloud),
		r.flag("import", &rule.Import),
		field{"quota", func(n *yaml.Node) {
			r.mapping(n, "quota", r.count("objects", &rule.Quota.Objects), r.count("routes", &rule.Quota.Routes), r.count("ports", &rule.Quota.Ports))
		}},
	)
	switch {
	case len(r.faults) > before:
	case len(rule.Namespaces) == 0:
		r.fail(n, `the rule names no namespace; add "namespaces: [NAME]"`)
	case len(rule.Pools) == 0 && !rule.GeneratedPools:
		r.fail(n, `the rule names no pool; add "pools: [NAME]" or "generatedPools: true"`)
	}
	return rule
}

func checkGlob(text string) string {
	if model.IsGlob(text) {
		return ""
	}
	return "use a-z, 0-9 and -, with * for any run of them, and give each name its own place in the list"
}

func checkHost(text string) string {
	if text == anyHost || pattern.CheckHost(text) == nil {
		return ""
	}
	return `write a lower-case DNS name, "*.DOMAIN" for all below a domain, or "*" for everything`
}

func checkMesosName(text string) string {
	if text != "" && !strings.ContainsAny(text, " \t\n,") {
		return ""
	}
	return "write one name as Mesos has it"
}

func (r *reader) ports(n *yaml.Node) (ranges []events.PortRange) {
	r.list("ports", new([]string), func(text string) string {
		from, to, isRange := strings.Cut(text, "-")
		if !isRange {
			to = from
		}
		low := whole(strings.TrimSpace(from))
		high := whole(strings.TrimSpace(to))
		if low < 1 || high < low || high > math.MaxUint16 {
			return `write a port from 1 to 65535, or a range such as 10000-10099; dynamic ports come with "cloud: true"`
		}
		ranges = append(ranges, events.PortRange{From: low, To: high})
		return ""
	}).read(n)
	return ranges
}

func (r *reader) creation(n *yaml.Node) *events.PoolCreation {
	c := new(events.PoolCreation)
	if n.Kind == yaml.ScalarNode {
		var may bool
		r.flag("create", &may).read(n)
		if !may {
			return nil
		}
	} else {
		r.mapping(n, "create", r.list("roles", &c.Roles, checkMesosName), r.list("networks", &c.Networks, checkMesosName), r.flag("constraints", &c.Constraints))
	}
	if c.Roles == nil {
		c.Roles = []string{model.PublicRole}
	}
	if c.Networks == nil {
		c.Networks = []string{model.DefaultNetwork}
	}
	return c
}

const (
	maxFaults = 20
	// These bound what aliases can make of a small file.
	maxValues = 100_000
	maxValue  = 255
)

// reader walks YAML nodes, and collects their faults.
type reader struct {
	faults []error
	values int
	// isPastLimit says that the rest is not read, so what seems to be missing is no fault.
	isPastLimit bool
}

// field is a key of a mapping, and what to do with its value.
type field struct {
	key  string
	read func(*yaml.Node)
}

func (r *reader) fail(n *yaml.Node, format string, args ...any) {
	if !r.isPastLimit && len(r.faults) < maxFaults {
		r.faults = append(r.faults, fmt.Errorf("line %d: %s", n.Line, fmt.Sprintf(format, args...)))
	}
}

// items returns what a list or a mapping holds, with aliases followed.
func (r *reader) items(n *yaml.Node) (items []*yaml.Node) {
	if r.isPastLimit {
		return nil
	}
	r.values += len(n.Content)
	if r.values > maxValues {
		r.fail(n, "the file has more than %d values; use globs and wildcards", maxValues)
		r.isPastLimit = true
		return nil
	}
	for _, item := range n.Content {
		if item.Kind == yaml.AliasNode {
			item = item.Alias
		}
		if len(item.Value) > maxValue {
			r.fail(item, "%q is longer than the limit of %d bytes; check its quotes and indentation", model.Clip(item.Value), maxValue)
			r.isPastLimit = true
			return nil
		}
		items = append(items, item)
	}
	return items
}

func (r *reader) mapping(n *yaml.Node, place string, fields ...field) {
	var keys []string
	for _, f := range fields {
		keys = append(keys, f.key)
	}
	if n.Kind != yaml.MappingNode {
		r.fail(n, `%s must be a mapping; write "key: value" for some of: %s`, place, strings.Join(keys, ", "))
		return
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(r.items(n), 2) {
		key, value := pair[0], pair[1]
		switch at := slices.Index(keys, key.Value); {
		case at < 0:
			r.fail(key, "%s has no key %q; write one of: %s", place, model.Clip(key.Value), strings.Join(keys, ", "))
		case seen[key.Value]:
			r.fail(key, `key %q is there twice; remove one, or start the next one with "- "`, key.Value)
		case value.Tag == "!!null":
			r.fail(key, "key %q has no value; give it one, or remove it", key.Value)
		default:
			fields[at].read(value)
		}
		seen[key.Value] = true
	}
}

// list reads a list, or one value in its place. check returns the fix for a bad one.
func (r *reader) list(key string, into *[]string, check func(string) string) field {
	return field{key, func(n *yaml.Node) {
		items := []*yaml.Node{n}
		if n.Kind == yaml.SequenceNode {
			items = r.items(n)
		}
		if len(n.Content) == 0 && n.Kind == yaml.SequenceNode {
			r.fail(n, "the list %s is empty; fill it, or remove the key", key)
		}
		for _, item := range items {
			if item.Kind != yaml.ScalarNode || item.Tag == "!!null" {
				r.fail(item, "%s takes a list of plain values; write [a, b]", key)
			} else if fix := check(item.Value); fix != "" {
				r.fail(item, "%s cannot hold %q; %s", key, model.Clip(item.Value), fix)
			} else {
				*into = append(*into, item.Value)
			}
		}
	}}
}

func (r *reader) flag(key string, into *bool) field {
	return field{key, func(n *yaml.Node) {
		switch strings.ToLower(n.Value) {
		case "true", "yes", "on":
			*into = true
		case "false", "no", "off":
		default:
			r.fail(n, "%s is %q; write true or false", key, model.Clip(n.Value))
		}
	}}
}

// whole returns a decimal number, or -1. YAML would read a leading 0 as octal.
func whole(text string) int {
	number, err := strconv.ParseUint(text, 10, 31)
	if err != nil || text[0] == '0' {
		return -1
	}
	return int(number)
}

func (r *reader) count(key string, into *int) field {
	return field{key, func(n *yaml.Node) {
		*into = whole(n.Value)
		if *into < 1 {
			r.fail(n, "%s is %q; write a whole number from 1 up, with no unit, or remove the key", key, model.Clip(n.Value))
		}
	}}
}

func (r *reader) cpus(into *float64) field {
	return field{"cpus", func(n *yaml.Node) {
		var err error
		*into, err = strconv.ParseFloat(n.Value, 64)
		inRange := *into > 0 && *into <= math.MaxInt32 // false for NaN
		if err != nil || !inRange {
			r.fail(n, "cpus is %q; write a number above 0, such as 0.5, or remove the key", model.Clip(n.Value))
		}
	}}
}
