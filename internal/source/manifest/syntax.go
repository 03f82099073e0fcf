package manifest

import (
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/edgesync/edgesync/internal/text/yamldoc"
)

const (
	// maxDepth bounds nesting, and with it an alias that contains itself.
	maxDepth = yamldoc.MaxDepth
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
// fault.
func eachDocument(name string, text []byte, use func(*yaml.Node) *Error) *Error {
	if entries(text) > maxEntries {
		return errorAt(0, "%v", errTooManyEntries)
	}
	if yamldoc.IsJSON(name) {
		count := 0
		for root, err := range yamldoc.AllJSON(text) {
			count++
			if count > maxEntries {
				return errorAt(0, "%v", errTooManyEntries)
			}
			if err != nil {
				return errorAt(err.Line, "%s", err.Reason)
			}
			if fault := use(root); fault != nil {
				return fault
			}
		}
		return nil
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
