// Package yamldoc parses YAML text into documents. Its errors never quote the
// text, which may hold a key.
package yamldoc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// SyntaxError says that a text is not YAML.
type SyntaxError struct {
	// Line is at or near the fault, or 0 if the parser gives none.
	Line   int
	Reason string
}

func (e *SyntaxError) Error() string {
	if e.Line == 0 {
		return e.Reason
	}
	return fmt.Sprintf("near line %d: %s", e.Line, e.Reason)
}

var (
	parserMessage = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
	// This is the only message in which the parser quotes its input.
	unknownAnchor = regexp.MustCompile(`(?s)unknown anchor '.*`)
)

func syntaxError(err error) *SyntaxError {
	parts := parserMessage.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1]) // 0 if there is none
	problem := unknownAnchor.ReplaceAllString(parts[2], "an alias has no anchor")
	return &SyntaxError{line, "not valid YAML: " + problem + "; indent with spaces, close quotes and brackets, and quote a value that starts with *"}
}

// All yields each document that is not empty, and ends after an error. The root
// of a document is its Content[0].
func All(text []byte) iter.Seq2[*yaml.Node, *SyntaxError] {
	return func(yield func(*yaml.Node, *SyntaxError) bool) {
		decoder := yaml.NewDecoder(bytes.NewReader(text))
		for {
			var document yaml.Node
			err := decoder.Decode(&document)
			if errors.Is(err, io.EOF) {
				return
			}
			if err != nil {
				yield(nil, syntaxError(err))
				return
			}
			root := document.Content[0]
			empty := root.Kind == yaml.ScalarNode && root.ShortTag() == "!!null"
			if !empty && !yield(&document, nil) {
				return
			}
		}
	}
}

// One returns the root of the only document that is not empty, or nil.
func One(text []byte) (root *yaml.Node, err error) {
	for document, fault := range All(text) {
		if fault != nil {
			return nil, fault
		}
		if root != nil {
			return nil, fmt.Errorf("line %d: a second document starts here; remove the --- and keep each key once", document.Line)
		}
		root = document.Content[0]
	}
	return root, nil
}
