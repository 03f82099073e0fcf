package manifest

import (
	"encoding/json"
	"math"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// tree reads the nodes of one file, following aliases within a budget.
type tree struct {
	// budget is how many more bytes the file may expand to.
	budget int
}

// maxObject is the most JSON that an API server takes in a request.
const maxObject = 3 << 20

func newTree(size int) *tree { return &tree{budget: min(1<<20+8*size, 3*MaxSize)} }

func (t *tree) spend(node *yaml.Node, depth int) *Error {
	t.budget -= len(node.Value) + 4
	if t.budget < 0 {
		return errorAt(node.Line, "aliases expand to far more than the file's own size; write the repeated parts out")
	}
	if depth > maxDepth {
		return errorAt(node.Line, "nested more than %d deep; look for an alias inside its own anchor", maxDepth)
	}
	return nil
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

type member struct{ key, value *yaml.Node }

// members returns a mapping's entries, with those that its merge keys bring.
func (t *tree) members(mapping *yaml.Node, depth int) ([]member, *Error) {
	if fault := t.spend(mapping, depth); fault != nil {
		return nil, fault
	}
	var all []member
	var merged []*yaml.Node
	lines := map[string]int{}
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		key := resolve(mapping.Content[i])
		value := resolve(mapping.Content[i+1])
		if fault := t.spend(key, depth); fault != nil {
			return nil, fault
		}
		switch first, repeated := lines[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			return nil, errorAt(key.Line, "a key is not plain text; if this is a template, render it first")
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.Tag == "!!merge":
			merged = append(merged, value)
		case repeated:
			return nil, errorAt(key.Line, "%.64q is already set on line %d; remove one, or put --- between two objects", key.Value, first)
		default:
			lines[key.Value] = key.Line
			all = append(all, member{key, value})
		}
	}
	for _, source := range merged {
		if resolve(source).Kind != yaml.MappingNode {
			return nil, errorAt(source.Line, "<< is given something that is not a mapping; point it at one")
		}
		inherited, fault := t.members(resolve(source), depth+1)
		if fault != nil {
			return nil, fault
		}
		for _, m := range inherited {
			if _, set := lines[m.key.Value]; !set {
				lines[m.key.Value] = m.key.Line
				all = append(all, m)
			}
		}
	}
	return all, nil
}

// encoded is an object as JSON, with the source line of each value.
type encoded struct {
	json []byte
	// places has an entry for each value, by rising offset.
	places []place
}

type place struct {
	offset, line int
	// path is as in Kubernetes's messages: spec.rules[0].host.
	path string
}

// at returns the place of the last value that starts before an offset.
func (e *encoded) at(offset int) place {
	i := sort.Search(len(e.places), func(i int) bool { return e.places[i].offset >= offset })
	return e.places[max(i-1, 0)]
}

// line returns the line of a field or, if it is absent, of its nearest parent.
func (e *encoded) line(path string) int {
	best := e.places[0]
	for _, p := range e.places {
		rest, ok := strings.CutPrefix(path, p.path)
		atBoundary := rest == "" || rest[0] == '.' || rest[0] == '['
		if ok && atBoundary && len(p.path) > len(best.path) {
			best = p
		}
	}
	return best.line
}

func (t *tree) encode(e *encoded, node *yaml.Node, path string, line, depth int) *Error {
	node = resolve(node)
	t.budget -= len(path) / 16
	if fault := t.spend(node, depth); fault != nil {
		return fault
	}
	if len(e.json)+len(node.Value) > maxObject {
		return errorAt(line, "this object is larger than the limit of %d MiB, which is an API server's too; split it", maxObject>>20)
	}
	e.places = append(e.places, place{len(e.json), line, path})
	switch node.Kind {
	case yaml.MappingNode:
		members, fault := t.members(node, depth)
		if fault != nil {
			return fault
		}
		e.json = append(e.json, '{')
		for i, m := range members {
			if i > 0 {
				e.json = append(e.json, ',')
			}
			e.json = append(appendString(e.json, m.key.Value), ':')
			if fault := t.encode(e, m.value, strings.TrimPrefix(path+"."+pathElement(m.key.Value), "."), m.key.Line, depth+1); fault != nil {
				return fault
			}
		}
		e.json = append(e.json, '}')
	case yaml.SequenceNode:
		e.json = append(e.json, '[')
		for i, item := range node.Content {
			if i > 0 {
				e.json = append(e.json, ',')
			}
			if fault := t.encode(e, item, path+"["+strconv.Itoa(i)+"]", item.Line, depth+1); fault != nil {
				return fault
			}
		}
		e.json = append(e.json, ']')
	default:
		e.json = appendScalar(e.json, node)
	}
	return nil
}

// pathElement keeps a long key out of messages: it may be a private key that was
// pasted in the wrong place.
func pathElement(key string) string {
	if len(key) > 100 {
		return "(a long key)"
	}
	return key
}

// appendScalar gives a scalar the type that kubectl would, so a file means the
// same here as in a cluster. That makes a bare "on" or "no" a boolean.
func appendScalar(out []byte, node *yaml.Node) []byte {
	var truth bool
	var number float64
	var binary string
	tag := node.ShortTag()
	shortBareWord := tag == "!!str" && node.Style == 0 && len(node.Value) <= 3
	mayBeBool := tag == "!!bool" || shortBareWord
	isNumber := tag == "!!int" || tag == "!!float"
	switch {
	case tag == "!!null":
		return append(out, "null"...)
	case mayBeBool && node.Decode(&truth) == nil:
		return strconv.AppendBool(out, truth)
	case isNumber && node.Decode(&number) == nil && !math.IsInf(number, 0) && !math.IsNaN(number):
		return strconv.AppendFloat(out, number, 'f', -1, 64)
	case tag == "!!binary" && node.Decode(&binary) == nil:
		return appendString(out, binary)
	}
	return appendString(out, node.Value)
}

func appendString(out []byte, s string) []byte {
	quoted, _ := json.Marshal(s) // a string always encodes
	return append(out, quoted...)
}
