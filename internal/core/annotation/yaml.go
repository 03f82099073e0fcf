package annotation

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	// maxBytes is what Kubernetes allows for all of an object's annotations. It
	// bounds a document as typed; aliases may expand it to twice that.
	maxBytes = 256 << 10
	// maxDepth is twice what the deepest valid document needs.
	maxDepth = 20
)

var (
	lineBreaks  = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	syntaxError = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)$`)
)

// commonSlips explains syntax errors whose own wording would not lead a person
// to the cause. A slip applies if both the text and the error match.
var commonSlips = []struct {
	text, reason *regexp.Regexp
	next         string
}{
	{regexp.MustCompile(`:\s+\*(\s|[,}]|$)`), regexp.MustCompile(`alphabetic or numeric`), `write a * in quotes, as "*"`},
	{regexp.MustCompile("(?m)^```"), regexp.MustCompile(`cannot start`), "remove the Markdown fence"},
	{regexp.MustCompile(`(?m)^ *\t`), regexp.MustCompile(`tab|cannot start`), "indent with spaces, not tabs"},
	{regexp.MustCompile(`(?m)(^ *|:)\x{a0}`), regexp.MustCompile(`mapping values|expected`), "replace the non-breaking space with a plain one"},
	{regexp.MustCompile(`(?m)^[ \t]*//`), regexp.MustCompile(`mapping values|expected`), "start a comment with #, not //"},
}

// decode parses YAML or JSON into a tree of bounded size that has no aliases
// left in it. It returns nil for an empty document.
func decode(text string) (*yaml.Node, error) {
	if text == "" {
		return nil, nil // most annotations are absent, and a decoder is dear
	}
	if len(text) > maxBytes {
		return nil, fmt.Errorf("%d bytes are more than the limit of %d; shorten it", len(text), maxBytes)
	}
	text = dedent(lineBreaks.Replace(strings.TrimPrefix(text, byteOrderMark)))
	// JSON allows tabs in places where YAML does not, and has none in strings.
	if strings.Contains(text, "\t") && json.Valid([]byte(text)) {
		text = strings.ReplaceAll(text, "\t", " ")
	}

	var root *yaml.Node
	for dec := yaml.NewDecoder(strings.NewReader(text)); ; {
		var doc yaml.Node
		if err := dec.Decode(&doc); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, explainSyntax(err, text)
		}
		if len(doc.Content) == 0 || isNull(doc.Content[0]) {
			continue
		}
		if root != nil {
			return nil, fmt.Errorf("line %d: a second document starts here; remove the --- and keep each key once", doc.Line)
		}
		root = doc.Content[0]
	}
	if root == nil {
		return nil, nil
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

// explainSyntax rewords the library's error, which can hold a user's text.
func explainSyntax(err error, text string) error {
	where := ""
	reason := err.Error()
	if m := syntaxError.FindStringSubmatch(reason); m != nil {
		reason = m[2]
		if m[1] != "" {
			where = "near line " + m[1] + ": "
		}
	}
	next := "check the indentation, quotes and brackets"
	for _, slip := range commonSlips {
		if at := slip.text.FindStringIndex(text); at != nil && slip.reason.MatchString(reason) {
			where = fmt.Sprintf("line %d: ", 1+strings.Count(text[:at[0]], "\n"))
			next = slip.next
			break
		}
	}
	return fmt.Errorf("%snot valid YAML or JSON (%s); %s", where, quote(reason), next)
}

func isNull(n *yaml.Node) bool {
	return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null"
}
