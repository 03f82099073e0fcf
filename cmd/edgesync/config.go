package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/edgesync/edgesync/internal/core/policy"
	"github.com/edgesync/edgesync/internal/text/spelling"
	"github.com/edgesync/edgesync/internal/text/textfile"
	"github.com/edgesync/edgesync/internal/text/yamldoc"
)

const maxConfigSize = 1 << 20

func variableFor(flag string) string {
	return "EDGESYNC_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// fillFlags sets each flag that the command line left out from its variable,
// and then from its key in the file that the flag "config" names. The file is
// written for run, so known holds all the keys that it may have.
func fillFlags(flags, known *pflag.FlagSet) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		value, set := os.LookupEnv(variableFor(f.Name))
		isSetting := known.Lookup(f.Name) != nil && f.Name != "help"
		if err != nil || !set || !isSetting || f.Changed {
			return
		}
		if value == "" && f.Value.Type() != "string" {
			return // unit files and manifests write an unset variable as empty
		}
		if setErr := flags.Set(f.Name, value); setErr != nil {
			err = fmt.Errorf("variable %s: %w", variableFor(f.Name), setErr)
		}
	})
	if err := cmp.Or(err, checkFileNames(flags)); err != nil {
		return err
	}
	if path := flags.Lookup("config").Value.String(); path != "" {
		if err := fillFromFile(flags, known, path); err != nil {
			return fmt.Errorf("config file %s: %w", path, err)
		}
	}
	return checkFileNames(flags)
}

// checkFileNames refuses a file's content in place of its name. The error from
// opening such a name would print the content, which may be a key.
func checkFileNames(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		valueName, _ := pflag.UnquoteUsage(f)
		value := strings.TrimSpace(f.Value.String())
		isContent := strings.Contains(value, "\n") || strings.Contains(value, "PRIVATE KEY")
		if valueName == "file" && isContent {
			err = fmt.Errorf("--%s takes the name of a file, and was given its content; save that in a file, and name the file", f.Name)
		}
	})
	return err
}

func fillFromFile(flags, known *pflag.FlagSet, path string) error {
	text, err := textfile.ReadFile(path, maxConfigSize)
	if err != nil {
		return err
	}
	root, err := readMapping(text)
	if err != nil {
		return err
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(root.Content, 2) {
		key, value := pair[0], pair[1]
		if value.Kind == yaml.AliasNode {
			value = value.Alias
		}
		name := key.Value
		if value, err = asFlagValue(known.Lookup(name), value); err != nil {
			return err
		}
		switch {
		case known.Lookup(name) == nil || name == "config" || name == "help":
			return fmt.Errorf("line %d: unknown key %.80q; the nearest is %q, and \"edgesync run --help\" lists them all as flags", key.Line, name, nearestKey(known, name))
		case seen[name]:
			return fmt.Errorf("line %d: key %q is there twice; remove one", key.Line, name)
		case value.Kind != yaml.ScalarNode:
			return fmt.Errorf("line %d: key %q takes one value, written as on the command line", key.Line, name)
		}
		seen[name] = true
		if f := flags.Lookup(name); f != nil && !f.Changed && value.Tag != "!!null" {
			if err := flags.Set(name, scalarFor(f, value.Value)); err != nil {
				return fmt.Errorf("line %d: %w", key.Line, err)
			}
		}
	}
	return nil
}

func nearestKey(known *pflag.FlagSet, name string) string {
	var keys []string
	known.VisitAll(func(f *pflag.Flag) {
		if f.Name != "config" && f.Name != "help" {
			keys = append(keys, f.Name)
		}
	})
	nearest, _ := spelling.Nearest(name, keys)
	return nearest
}

// readMapping parses a config or a policy. An empty text is an empty mapping.
func readMapping(text []byte) (*yaml.Node, error) {
	return asMapping(yamldoc.One(text))
}

func asMapping(root *yaml.Node, err error) (*yaml.Node, error) {
	switch {
	case err != nil:
		return nil, err
	case root == nil:
		return &yaml.Node{Kind: yaml.MappingNode, Line: 1}, nil
	case root.Kind != yaml.MappingNode:
		return nil, fmt.Errorf("line %d: write one \"key: value\" a line", root.Line)
	}
	return root, nil
}

// scalarFor allows for YAML's other words for true and false.
func scalarFor(f *pflag.Flag, value string) string {
	if f.Value.Type() == "bool" {
		switch strings.ToLower(value) {
		case "yes", "on":
			return "true"
		case "no", "off":
			return "false"
		}
	}
	return value
}

// asFlagValue turns a list or a policy in the config file into the scalar that
// its flag takes. Any other value is returned unchanged.
func asFlagValue(f *pflag.Flag, value *yaml.Node) (*yaml.Node, error) {
	switch {
	case f == nil || value.Kind == yaml.ScalarNode:
	case f.Name == "policy":
		// Checked now, so that an error has the file's line numbers.
		if _, err := policy.Parse(value); err != nil {
			return nil, err
		}
		return &yaml.Node{Kind: yaml.ScalarNode, Value: oneLine(value)}, nil
	case f.Value.Type() == "stringSlice" && value.Kind == yaml.SequenceNode:
		return scalarList(value), nil
	}
	return value, nil
}

// oneLine writes a valid policy in YAML's flow style, without aliases.
func oneLine(n *yaml.Node) string {
	var parts []string
	for _, child := range n.Content {
		parts = append(parts, oneLine(child))
	}
	switch n.Kind {
	case yaml.AliasNode:
		return oneLine(n.Alias)
	case yaml.SequenceNode:
		return "[" + strings.Join(parts, ", ") + "]"
	case yaml.MappingNode:
		var pairs []string
		for pair := range slices.Chunk(parts, 2) {
			pairs = append(pairs, strings.Join(pair, ": "))
		}
		return "{" + strings.Join(pairs, ", ") + "}"
	}
	return strconv.Quote(n.Value)
}

func scalarList(value *yaml.Node) *yaml.Node {
	var items []string
	for _, item := range value.Content {
		if item.Kind != yaml.ScalarNode {
			return value
		}
		items = append(items, item.Value)
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: strings.Join(items, ",")}
}
