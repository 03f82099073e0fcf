package annotation

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// value is a place in a document. Its readers report what is wrong with it,
// and return false or nothing both for that and for an absent value.
//
// Scalars are read from their text, not by YAML's guess at their type, so that
// a name such as 007 or on stays as it was typed.
type value struct {
	// node is nil where the key is missing.
	node *yaml.Node
	line int
	path string
	doc  *document
}

// document is what all values of one text share.
type document struct {
	// name precedes the line number in a message.
	name   string
	report *report
	// levels lists the keys that each kind of mapping in it takes.
	levels []level
}

// open parses text. The value is absent if the text is empty or malformed.
func (d *document) open(text string) value {
	node, err := decode(text)
	if err != nil {
		d.report.fail("%s: %v", d.name, err)
	}
	if err != nil || node == nil {
		return value{doc: d}
	}
	return value{node: node, line: node.Line, doc: d}
}

func (v value) where() string {
	if v.path == "" {
		return fmt.Sprintf("%s: line %d", v.doc.name, v.line)
	}
	return fmt.Sprintf("%s: line %d: %s", v.doc.name, v.line, v.path)
}

func (v value) fail(format string, args ...any) {
	v.doc.report.fail("%s: %s", v.where(), fmt.Sprintf(format, args...))
}

func (v value) warn(format string, args ...any) {
	v.doc.report.warn("%s: %s", v.where(), fmt.Sprintf(format, args...))
}

// absent reports whether the value is missing, null, "", {} or [].
func (v value) absent() bool {
	switch {
	case v.node == nil:
		return true
	case v.node.Kind == yaml.ScalarNode:
		return isNull(v.node) || trim(v.node.Value) == ""
	}
	return len(v.node.Content) == 0
}

func (v value) is(kind yaml.Kind) bool {
	return v.node != nil && v.node.Kind == kind
}

// describe says what was found where something else was wanted.
func (v value) describe() string {
	switch v.node.Kind {
	case yaml.MappingNode:
		return "keys and values"
	case yaml.SequenceNode:
		return "a list"
	}
	return quote(v.node.Value)
}

// required reports an absent value, with an example of a good one.
func (v value) required(example string) value {
	if v.absent() {
		v.fail("is required; add it, such as %s", example)
	}
	return v
}

func (v value) text() (string, bool) {
	if v.absent() {
		return "", false
	}
	if !v.is(yaml.ScalarNode) {
		v.fail("found %s; write a single value", v.describe())
		return "", false
	}
	return trim(v.node.Value), true
}

func (v value) list() []value {
	if v.absent() {
		return nil
	}
	if !v.is(yaml.SequenceNode) {
		v.fail("found %s; write a list, in [ ] or with a - before each entry", v.describe())
		return nil
	}
	items := make([]value, len(v.node.Content))
	for i, n := range v.node.Content {
		items[i] = value{node: n, line: n.Line, path: v.path + "[" + strconv.Itoa(i) + "]", doc: v.doc}
	}
	return items
}

// oneOf returns the word that the value is, in any letter case.
func (v value) oneOf(words ...string) (string, bool) {
	text, ok := v.text()
	if !ok {
		return "", false
	}
	if i := indexFold(words, text); i >= 0 {
		return words[i], true
	}
	v.fail("%s is not known; write %s", quote(text), either(words))
	return "", false
}

func (v value) boolean() (result, ok bool) {
	word, ok := v.oneOf("true", "false")
	return word == "true", ok
}

var (
	decimal     = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)
	leadingZero = regexp.MustCompile(`^[-+]?0\d`)
	withUnit    = regexp.MustCompile(`^[\d.]+ ?[A-Za-z]+$`)
	dotGrouped  = regexp.MustCompile(`^[1-9]\d{0,2}\.000$`)
)

// number reads a decimal from least to most. The advice says what to write in
// place of anything else.
func (v value) number(least, most float64, advice string) (float64, bool) {
	text, ok := v.text()
	if !ok {
		return 0, false
	}
	var reason string
	switch {
	case strings.Contains(text, ","):
		reason = "has a comma, which could mark decimals or thousands"
	case withUnit.MatchString(text):
		reason = "has a unit"
	case !decimal.MatchString(text):
		reason = "is not a decimal number"
	case leadingZero.MatchString(text):
		reason = "has a leading zero, which could mean octal"
	default:
		f, err := strconv.ParseFloat(text, 64)
		if err == nil && f >= least && f <= most {
			return math.Abs(f), true // no negative zero
		}
		reason = fmt.Sprintf("is not from %.0f to %.0f", least, most)
	}
	v.fail("%s %s; write %s", quote(text), reason, advice)
	return 0, false
}

func (v value) integer(least, most int, advice string) (int, bool) {
	f, ok := v.number(float64(least), float64(most), advice)
	if !ok {
		return 0, false
	}
	switch text := trim(v.node.Value); {
	case f != math.Trunc(f):
		v.fail("%s is not a whole number; write %s", quote(text), advice)
	case dotGrouped.MatchString(text):
		v.fail("%s could mean %.0f or %.0f; write one of those", quote(text), f, f*1000)
	default:
		return int(f), true
	}
	return 0, false
}

func (v value) port() (int, bool) {
	return v.integer(1, math.MaxUint16, "a port number, such as 8080")
}

func indexFold(words []string, word string) int {
	return slices.IndexFunc(words, func(w string) bool { return strings.EqualFold(w, word) })
}

// either returns "a, b or c".
func either(words []string) string {
	last := len(words) - 1
	if last == 0 {
		return words[0]
	}
	return strings.Join(words[:last], ", ") + " or " + words[last]
}
