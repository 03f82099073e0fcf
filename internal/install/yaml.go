package install

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"regexp"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/edgesync/edgesync/internal/text/display"
)

// write prints notes as comments, and then the objects. After an error in one of
// them it has printed nothing, so that no part of an installation is applied.
func write(w io.Writer, notes []string, objects []runtime.Object) error {
	var out bytes.Buffer
	for _, note := range notes {
		display.Linef(&out, "# %s", note)
	}
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	for _, object := range objects {
		var doc yaml.Node
		text, err := json.Marshal(object)
		if err == nil {
			err = yaml.Unmarshal(escapeForYAML(text), &doc)
		}
		if err == nil {
			tidy(&doc)
			err = encoder.Encode(&doc)
		}
		if err != nil {
			return fmt.Errorf("encode a %s: %w", object.GetObjectKind().GroupVersionKind().Kind, err)
		}
	}
	if err := encoder.Close(); err != nil {
		return err
	}
	_, err := out.WriteTo(w)
	return err
}

// escapeForYAML lets JSON be read as YAML, which refuses some characters that
// JSON lets through, and takes others for the end of a line.
func escapeForYAML(text []byte) []byte {
	var out []byte
	for _, r := range string(text) {
		if r > '~' {
			out = fmt.Appendf(out, `\U%08x`, r)
		} else {
			out = append(out, byte(r))
		}
	}
	return out
}

var (
	plainText = regexp.MustCompile(`^[A-Za-z/][A-Za-z0-9/._-]*$`)
	// kubectl reads YAML 1.1, in which these are not text.
	keyword = regexp.MustCompile(`(?i)^(y|n|yes|no|on|off|true|false|null)$`)
)

// tidy turns JSON's style into YAML's, and drops what only a server sets.
func tidy(node *yaml.Node) {
	node.Style = 0
	switch node.Kind {
	case yaml.ScalarNode:
		needsQuotes := !plainText.MatchString(node.Value) || keyword.MatchString(node.Value)
		if node.Tag == "!!str" && needsQuotes {
			node.Style = yaml.DoubleQuotedStyle
		}
	case yaml.SequenceNode:
		if len(node.Content) > 0 && node.Content[0].Kind == yaml.ScalarNode {
			node.Style = yaml.FlowStyle
		}
	case yaml.MappingNode:
		var kept []*yaml.Node
		for i := 0; i < len(node.Content); i += 2 {
			if key, value := node.Content[i], node.Content[i+1]; key.Value != "status" && value.Tag != "!!null" {
				kept = append(kept, key, value)
			}
		}
		node.Content = kept
	}
	for _, child := range node.Content {
		tidy(child)
	}
}
