package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"path"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxDepth bounds nesting, and with it an alias that contains itself.
const maxDepth = 200

// eachDocument calls use with the root of each document of a YAML or JSON
// stream, and stops at the first fault.
func eachDocument(name string, text []byte, use func(*yaml.Node) *Error) *Error {
	// JSON gets a parser of its own: YAML's knows neither a stream of objects
	// nor all of JSON's escapes.
	if start := bytes.TrimSpace(text); len(start) > 0 && (start[0] == '{' || start[0] == '[') {
		roots, fault := readJSON(text)
		if fault == nil || strings.EqualFold(path.Ext(name), ".json") {
			for i := 0; i < len(roots) && fault == nil; i++ {
				fault = use(roots[i])
			}
			return fault
		}
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return yamlError(err)
		}
		for _, root := range document.Content {
			if fault := use(root); fault != nil {
				return fault
			}
		}
	}
}

var yamlMessage = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)

func yamlError(err error) *Error {
	parts := yamlMessage.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	if strings.HasPrefix(parts[2], "unknown anchor") {
		// The library's message quotes the text, which may be a Secret's.
		return errorAt(line, "not valid YAML: an alias has no anchor; put a value that starts with * in quotes")
	}
	return errorAt(line, "not valid YAML: %s; check the indentation (spaces, not tabs) and the quotes from here on", parts[2])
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
	for len(bytes.TrimSpace(text[r.offset:])) > 0 {
		root, err := r.value(0)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, errorAt(r.line, "not valid JSON: it ends too soon; finish the file")
		}
		if err != nil {
			return nil, errorAt(r.line, "not valid JSON: %v; mend it, or write the file as YAML", err)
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
