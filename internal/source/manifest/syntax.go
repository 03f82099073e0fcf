package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/edgesync/edgesync/internal/text/yamldoc"
)

const (
	// maxDepth bounds nesting, and with it an alias that contains itself.
	maxDepth = 200
	// maxEntries bounds a file's tree, which takes some 200 bytes for each value.
	maxEntries = 1_500_000
)

var errTooManyEntries = fmt.Errorf("the file has more than the limit of %d keys and list items; split it", maxEntries)

// entries overestimates the keys and items of a text by counting punctuation.
// The limit has to be checked before parsing, which builds the whole tree.
func entries(text []byte) (n int) {
	for i, c := range text {
		switch c {
		case ':', ',', '?', '[', '{':
			n++
		case '-':
			if next := text[min(i+1, len(text)-1)]; next <= ' ' || next > '~' {
				n++
			}
		}
	}
	return n
}

// eachDocument calls use with the root of each document, and stops at the first
// fault. A .json file has a parser of its own, since YAML's knows neither a
// stream of objects nor all of JSON's escapes. Anything else is read as YAML.
func eachDocument(name string, text []byte, use func(*yaml.Node) *Error) *Error {
	if entries(text) > maxEntries {
		return errorAt(0, "%v", errTooManyEntries)
	}
	if strings.EqualFold(path.Ext(name), ".json") {
		roots, fault := readJSON(text)
		for i := 0; i < len(roots) && fault == nil; i++ {
			fault = use(roots[i])
		}
		return fault
	}
	for document, err := range yamldoc.All(text) {
		if err != nil {
			return errorAt(err.Line, "%s", err.Reason)
		}
		if fault := use(document.Content[0]); fault != nil {
			return fault
		}
	}
	return nil
}

// jsonReader builds the same tree from JSON as the YAML parser would.
type jsonReader struct {
	text    []byte
	decoder *json.Decoder
	// line is the line at offset.
	line, offset int
}

func readJSON(text []byte) ([]*yaml.Node, *Error) {
	r := jsonReader{text: text, decoder: json.NewDecoder(bytes.NewReader(text)), line: 1}
	r.decoder.UseNumber()
	var roots []*yaml.Node
	for end := len(bytes.TrimRightFunc(text, unicode.IsSpace)); r.offset < end; {
		if len(roots) == maxEntries {
			return nil, errorAt(0, "%v", errTooManyEntries)
		}
		root, err := r.value(0)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, errorAt(r.line, "not valid JSON: it ends too soon; finish the file")
		}
		if err != nil {
			return nil, errorAt(r.line, "not valid JSON: %v; mend it (JSON has no comments or trailing commas), or name it .yaml", err)
		}
		roots = append(roots, root)
	}
	return roots, nil
}

func (r *jsonReader) token() (json.Token, error) {
	token, err := r.decoder.Token()
	offset := int(r.decoder.InputOffset())
	r.line += bytes.Count(r.text[r.offset:offset], []byte("\n"))
	r.offset = offset
	return token, err
}

func (r *jsonReader) value(depth int) (*yaml.Node, error) {
	if depth > maxDepth {
		return nil, errors.New("it is nested too deeply")
	}
	token, err := r.token()
	if err != nil {
		return nil, err
	}
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line}
	switch t := token.(type) {
	case string:
		node.Value, node.Style = t, yaml.DoubleQuotedStyle
	case json.Number:
		node.Value = t.String()
	case bool:
		node.Value = strconv.FormatBool(t)
	case nil:
		node.Value = "null"
	case json.Delim:
		node.Kind = yaml.SequenceNode
		if t == '{' {
			node.Kind = yaml.MappingNode
		}
		for r.decoder.More() {
			child, err := r.value(depth + 1)
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, child)
		}
		_, err = r.token()
	}
	return node, err
}
