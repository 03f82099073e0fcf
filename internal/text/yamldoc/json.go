package yamldoc

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"path"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// MaxDepth bounds the nesting of JSON.
const MaxDepth = 200

// IsJSON reports whether a file is named as JSON. That has a parser of its own, since
// YAML's knows neither a stream of objects nor all of JSON's escapes.
func IsJSON(name string) bool { return strings.EqualFold(path.Ext(name), ".json") }

// AllJSON yields the root of each value, and ends after an error.
func AllJSON(text []byte) iter.Seq2[*yaml.Node, *SyntaxError] {
	return func(yield func(*yaml.Node, *SyntaxError) bool) {
		r := jsonReader{text: text, decoder: json.NewDecoder(bytes.NewReader(text)), line: 1}
		r.decoder.UseNumber()
		for end := len(bytes.TrimRightFunc(text, unicode.IsSpace)); r.offset < end; {
			root, err := r.value(0)
			switch {
			case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
				yield(nil, &SyntaxError{r.line, "not valid JSON: it ends too soon; finish the file"})
				return
			case err != nil:
				yield(nil, &SyntaxError{r.line, fmt.Sprintf("not valid JSON: %v; mend it (JSON has no comments or trailing commas), or name it .yaml", err)})
				return
			case !yield(root, nil):
				return
			}
		}
	}
}

// OneJSON returns the root of the only value, or nil.
func OneJSON(text []byte) (root *yaml.Node, err error) {
	for value, fault := range AllJSON(text) {
		if fault != nil {
			return nil, fault
		}
		if root != nil {
			return nil, fmt.Errorf("line %d: a second value starts here; merge it into the first", value.Line)
		}
		root = value
	}
	return root, nil
}

// jsonReader builds the same tree from JSON as the YAML parser would.
type jsonReader struct {
	text    []byte
	decoder *json.Decoder
	// line is the line at offset.
	line, offset int
}

func (r *jsonReader) token() (json.Token, error) {
	token, err := r.decoder.Token()
	offset := int(r.decoder.InputOffset())
	r.line += bytes.Count(r.text[r.offset:offset], []byte("\n"))
	r.offset = offset
	return token, err
}

func (r *jsonReader) value(depth int) (*yaml.Node, error) {
	if depth > MaxDepth {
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
