package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"

	"github.com/edgesync/edgesync/events"
)

func settingsOf(t *testing.T, config string, args ...string) (events.Settings, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte("kubernetes-cluster-framework-name: c\n"+config), 0o600); err != nil {
		t.Fatal(err)
	}
	var f clusterFlags
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	f.register(flags)
	if err := flags.Parse(append(args, "--config", path)); err != nil {
		t.Fatal(err)
	}
	if err := fillFlags(flags, flags); err != nil {
		return events.Settings{}, err
	}
	return f.settings()
}

func TestPolicyIsTheSameInAFileAndInTheConfig(t *testing.T) {
	const example = "../../examples/tenants/policy.yaml"
	text, err := os.ReadFile(example)
	if err != nil {
		t.Fatal(err)
	}
	want, err := settingsOf(t, "policy: {rules: [{namespaces: a, pools: b}]}", "--policy", example, "--namespaces", "b-*, a")
	if err != nil || len(want.Policy.Rules) != 4 {
		t.Fatalf("the flag gives %+v, %v", want.Policy, err)
	}
	for _, key := range []string{"policy: " + example, "policy:\n  " + strings.ReplaceAll(string(text), "\n", "\n  ")} {
		got, err := settingsOf(t, "namespaces: [a, b-*]\n"+key)
		if err != nil || !got.Equal(want) {
			t.Errorf("%.20q: %v (-want +got):\n%s", key, err, cmp.Diff([]any{want.Scope, want.Policy}, []any{got.Scope, got.Policy}))
		}
	}
}

func TestBadTenantSettingsAreRefused(t *testing.T) {
	for config, want := range map[string]string{
		"policy:\n  rules:\n  - namespaces: a\n    pool: b": `line 5: a rule has no key "pool"`,
		"policy: " + os.DevNull:                             "policy file " + os.DevNull,
		"policy: [a]":                                       "line 2: the policy must be a mapping",
		"namespaces: Shop":                                  `--namespaces cannot hold "Shop"`,
		"namespaces: a-b\nexclude-namespaces: a-*":          "leaves no namespace",
		"ingress-class: a.b":                                `--ingress-class "a.b"`,
	} {
		if _, err := settingsOf(t, config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", config, err, want)
		}
	}
}

func TestCompanionsAreOnByDefaultInACluster(t *testing.T) {
	for config, want := range map[string]bool{
		"":                          true,
		"ingress-class: inner":      true,
		"companion-services: false": false,
		"manifests: routes":         false,
		// It stays on, so that run can refuse it.
		"manifests: routes\ncompanion-services: true": true,
	} {
		if s, err := settingsOf(t, config); err != nil || s.CompanionServices != want {
			t.Errorf("with %q, companions are %v, with error %v", config, s.CompanionServices, err)
		}
	}
}
