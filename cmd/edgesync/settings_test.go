package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

// filled returns run's flags as the variables and a config file leave them.
func filled(t *testing.T, config string) (*pflag.FlagSet, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("EDGESYNC_CONFIG", path)
	flags := newRun().Flags()
	return flags, fillFlags(flags, flags)
}

func TestEveryFlagHasAVariableAndAKey(t *testing.T) {
	for _, o := range options(newRun().Flags()) {
		if o.Name == "config" {
			continue
		}
		t.Run(o.Name, func(t *testing.T) {
			var value, want string
			for _, value = range []string{"7", "7h", "true", "false"} {
				if o.Value.Set(value) == nil && o.Value.String() != o.DefValue {
					want = o.Value.String()
					break
				}
			}
			check := func(source, config string) {
				flags, err := filled(t, config)
				if got := flags.Lookup(o.Name).Value.String(); err != nil || got != want || want == "" {
					t.Errorf("%s as its %s gives %q and error %v, want %q", value, source, got, err, want)
				}
			}
			check("key", o.Name+": "+value)
			t.Setenv(variableFor(o.Name), value)
			check("variable", "")
		})
	}
}

func TestUnknownKeyNamesTheNearest(t *testing.T) {
	for key, want := range map[string]string{
		"data_dir": "data-dir", "--dry-run": "dry-run", "kubeConfig": "kubeconfig", "edgelb-bearer-tokenfile": "edgelb-bearer-token-file",
	} {
		_, err := filled(t, "log-level: info\n"+key+": s3cret\n")
		if text := fmt.Sprint(err); !strings.Contains(text, fmt.Sprintf("line 2: unknown key %q; the nearest is %q", key, want)) || strings.Contains(text, "s3cret") {
			t.Errorf("%s gives: %v", key, err)
		}
	}
}

func TestExampleConfigStatesTheDefaults(t *testing.T) {
	flags, err := filled(t, regexp.MustCompile(`(?m)^#(\w)`).ReplaceAllString(exampleConfig(newRun().Flags()), "$1"))
	if err != nil || !flags.Changed("data-dir") {
		t.Fatalf("its keys do not count (error %v)", err)
	}
	for _, o := range options(flags) {
		if got := o.Value.String(); got != o.DefValue && o.Name != "config" {
			t.Errorf("%s is %q, want %q", o.Name, got, o.DefValue)
		}
	}
}

func TestMisplacedTokenIsNotRepeated(t *testing.T) {
	for args, want := range map[string]string{
		"-edgelb-bearer-token=s3cret":                               "unknown shorthand flag",
		"--edgelb-bearer-token-file=s3cret":                         "must name a readable file",
		"--edgelb-bearer-token=s3cret --edgelb-bearer-token-file=f": "are both set",
	} {
		var out strings.Builder
		code := execute(t.Context(), strings.Fields("plan --kubernetes-cluster-framework-name=c --edgelb-host=127.0.0.1:1 --dcos-url=https://127.0.0.1:1 --manifests="+
			t.TempDir()+" "+args), &out, &out)
		if code != 1 || strings.Contains(out.String(), "s3cret") || !strings.Contains(out.String(), want) {
			t.Errorf("%s: code %d and %q", args, code, out.String())
		}
	}
}
