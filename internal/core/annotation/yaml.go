package annotation

import (
	"encoding/json"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/edgesync/edgesync/internal/text/yamldoc"
)

const (
	// maxBytes is what Kubernetes allows for all of an object's annotations. It
	// bounds a document as typed; aliases may expand it to twice that.
	maxBytes = 256 << 10
	// maxDepth is twice what the deepest valid document needs.
	maxDepth = 20
)

var lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// decode parses YAML or JSON into a tree of bounded size that has no aliases
// left in it. It returns nil for an empty document.
func decode(text string) (*yaml.Node, error) {
	if text == "" {
		return nil, nil // most annotations are absent, and a decoder is costly
	}
	if len(text) > maxBytes {
		return nil, fmt.Errorf("%d bytes are more than the limit of %d; shorten it", len(text), maxBytes)
	}
	text = dedent(lineBreaks.Replace(strings.TrimPrefix(text, byteOrderMark)))
	// JSON allows tabs in places where YAML does not, and has none in strings.
	if strings.Contains(text, "\t") && json.Valid([]byte(text)) {
		text = strings.ReplaceAll(text, "\t", " ")
	}

	root, err := yamldoc.One([]byte(text))
	if root == nil {
		return nil, err
	}
	budget := 2 * maxBytes
	return root, expand(root, 0, &budget)
}

// dedent removes the indentation that all lines share, and empties the lines
// that hold only blanks. Line numbers stay as they are.
func dedent(text string) string {
	lines := strings.Split(text, "\n")
	margin, found := "", false
	for i, line := range lines {
		rest := strings.TrimLeft(line, " \t")
		switch {
		case rest == "":
			lines[i] = ""
		case !found:
			margin = line[:len(line)-len(rest)]
			found = true
		default:
			for !strings.HasPrefix(line, margin) {
				margin = margin[:len(margin)-1]
			}
		}
	}
	for i, line := range lines {
		lines[i] = strings.TrimPrefix(line, margin)
	}
	return strings.Join(lines, "\n")
}

// expand puts each alias's target in its place. It charges every visit to the
// budget, so that no later walk of the tree can take long or fail to end.
func expand(n *yaml.Node, depth int, budget *int) error {
	if depth > maxDepth {
		return fmt.Errorf("line %d: nested more than %d deep; no setting needs that", n.Line, maxDepth)
	}
	*budget -= 1 + len(n.Value)
	if *budget < 0 {
		return fmt.Errorf("line %d: aliases make the document too large; write the values out", n.Line)
	}
	switch n.ShortTag() {
	case "!!map", "!!seq", "!!str", "!!int", "!!float", "!!bool", "!!null", "!!timestamp", "!!merge":
	default:
		return fmt.Errorf("line %d: the YAML tag %s has no meaning here; remove it, or put the value in quotes", n.Line, quote(n.Tag))
	}
	for i, child := range n.Content {
		if child.Kind == yaml.AliasNode {
			n.Content[i] = child.Alias
		}
		if err := expand(n.Content[i], depth+1, budget); err != nil {
			return err
		}
	}
	return nil
}

func isNull(n *yaml.Node) bool {
	return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null"
}
