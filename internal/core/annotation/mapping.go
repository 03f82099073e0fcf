package annotation

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/edgesync/edgesync/internal/text/spelling"
)

// level describes one kind of mapping in a document.
type level struct {
	// place completes the sentence "the key belongs ...".
	place string
	keys  []string
	// hints gives advice on wrong keys, in lower case, that are not mere typos.
	hints map[string]string
	// misspelt maps wrong keys that are accepted, in lower case, to right ones.
	misspelt map[string]string
}

// mapping holds the known keys that a value has.
type mapping struct {
	parent value
	values map[string]value
}

// get returns the value of a key, which is absent if the key is missing.
func (m mapping) get(key string) value {
	if v, ok := m.values[key]; ok {
		return v
	}
	return m.parent.child(key, nil, m.parent.line)
}

func (v value) child(key string, node *yaml.Node, line int) value {
	if v.path != "" {
		key = v.path + "." + key
	}
	return value{node: node, line: line, path: key, doc: v.doc}
}

// mapping reads keys in any letter case. It returns false if anything is wrong
// with the keys; those that are right can be read all the same.
func (v value) mapping(l level) (mapping, bool) {
	m := mapping{parent: v}
	if v.absent() {
		return m, true
	}
	if !v.is(yaml.MappingNode) {
		v.fail(`found %s; write "key: value", with a space after the colon and one of the keys %s`, v.describe(), either(l.keys))
		return m, false
	}
	before := v.doc.report.failures
	m.values = make(map[string]value, len(l.keys))
	var merges []value
	for i := 0; i+1 < len(v.node.Content); i += 2 {
		key := v.node.Content[i]
		node := v.node.Content[i+1]
		at := value{node: node, line: key.Line, path: v.path, doc: v.doc}
		if key.ShortTag() == "!!merge" {
			merges = append(merges, at)
		} else if name, ok := l.lookUp(key, at); ok {
			m.add(name, v.child(name, node, key.Line))
		}
	}
	for _, merge := range merges {
		m.merge(merge, l)
	}
	return m, v.doc.report.failures == before
}

func (m mapping) add(name string, v value) {
	first, twice := m.values[name]
	if !twice {
		m.values[name] = v
		return
	}
	v.fail("is given twice, first on line %d; keep one", first.line)
	if !first.is(yaml.ScalarNode) || !v.is(yaml.ScalarNode) || first.node.Value != v.node.Value {
		first.node = nil
		m.values[name] = first
	}
}

// merge fills in missing keys from the value of YAML's << key.
func (m mapping) merge(from value, l level) {
	sources := []value{from}
	if from.is(yaml.SequenceNode) {
		sources = from.list()
	}
	for _, source := range sources {
		source.path = from.path
		merged, _ := source.mapping(l)
		for name, v := range merged.values {
			if _, stated := m.values[name]; !stated {
				m.values[name] = v
			}
		}
	}
}

// lookUp returns the level's spelling of a key, or reports the key as unknown.
func (l level) lookUp(key *yaml.Node, at value) (string, bool) {
	if key.Kind != yaml.ScalarNode {
		at.fail("a key is not a word; if this is a template, render it first")
		return "", false
	}
	word := keyword(key.Value)
	if i := indexFold(l.keys, word); i >= 0 {
		return l.keys[i], true
	}
	if name, ok := l.misspelt[word]; ok {
		at.warn("%s is read as %q, but dklb would refuse it if you went back; correct the spelling", quote(key.Value), name)
		return name, true
	}
	at.fail("unknown key %s; %s", quote(key.Value), l.advise(word, at.doc.levels))
	return "", false
}

func (l level) advise(word string, all []level) string {
	if hint, ok := l.hints[word]; ok {
		return hint
	}
	var places []string
	for _, other := range all {
		if indexFold(other.keys, word) >= 0 {
			places = append(places, other.place)
		}
	}
	if len(places) > 0 {
		return "it belongs " + strings.Join(places, ", or ")
	}
	best, likely := spelling.Nearest(word, l.keys)
	if likely {
		return fmt.Sprintf("did you mean %q?", best)
	}
	return fmt.Sprintf("the nearest is %q; remove it, or use %s", best, either(l.keys))
}
