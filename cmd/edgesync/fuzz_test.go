package main

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/edgesync/edgesync/internal/core/policy"
)

// FuzzConfigFile holds the flags that a file sets against the YAML library's own
// decoding.
func FuzzConfigFile(f *testing.F) {
	f.Add("data-dir: &d /srv/a b\nmanifests: *d\ndry-run: yes\nretention: 90d\npage-hosts: [a, b]\n")
	f.Add(`{"log-level": "debug", "policy": {"rules": [{"namespaces": "a", "pools": ["b"]}]}}`)
	path, known := filepath.Join(f.TempDir(), "config.yaml"), newRun().Flags()
	f.Fuzz(func(t *testing.T, text string) {
		noError(t, os.WriteFile(path, []byte(text), 0o600))
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		new(runFlags).register(flags)
		if err := fillFromFile(flags, known, path); err != nil {
			// The parser gives no line for a fault on the first.
			if !strings.Contains(err.Error(), "line ") && !strings.Contains(err.Error(), "not valid YAML") {
				t.Errorf("the error names no line: %v", err)
			}
			return
		}
		var want map[string]any
		if yaml.Unmarshal([]byte(text), &want) != nil {
			return
		}
		for key, value := range want {
			got := flags.Lookup(key)
			word, isText := value.(string)
			switch {
			case got == nil && known.Lookup(key) == nil:
				t.Errorf("key %q is passed over", key)
			case got == nil:
			case got.Changed != (value != nil), isText && got.Value.Type() == "string" && got.Value.String() != word:
				t.Errorf("%s is %q, want %#v", key, got.Value, value)
			}
		}
	})
}

// FuzzPolicy requires that a policy means the same once it is one line, as it is
// on its way from a config file to a flag or a pod's variable.
func FuzzPolicy(f *testing.F) {
	example, err := os.ReadFile("../../examples/tenants/policy.yaml")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(example))
	f.Add("rules: [&a {namespaces: a, generatedPools: on, ports: 80, create: {roles: 'é\"'}}, *a]")
	f.Fuzz(func(t *testing.T, text string) {
		root, err := readMapping([]byte(text))
		if err != nil || !utf8.ValidString(text) {
			return
		}
		want, err := policy.Parse(root)
		if err != nil {
			if len(err.Error()) > 20_000 || !strings.HasPrefix(err.Error(), "line ") {
				t.Errorf("the error is %v", err)
			}
			return
		}
		if got, _, err := readPolicy(oneLine(root)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s is read as %+v, %v; want %+v", oneLine(root), got, err, want)
		}
	})
}
