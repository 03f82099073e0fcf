package policy

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/edgesync/edgesync/events"
)

func parse(t *testing.T, text string) (*events.Policy, error) {
	t.Helper()
	var doc yaml.Node
	if err := yaml.Unmarshal([]byte(text), &doc); err != nil {
		t.Fatal(err)
	}
	return Parse(doc.Content[0])
}

func TestExampleIsReadAndSurvivesTheLog(t *testing.T) {
	text, err := os.ReadFile("../../../examples/tenants/policy.yaml")
	if err != nil {
		t.Fatal(err)
	}
	p, err := parse(t, string(text))
	if err != nil {
		t.Fatal(err)
	}
	want := events.PolicyRule{
		Namespaces: []string{"shop"}, Pools: []string{"shop-*"}, GeneratedPools: true, Hosts: []string{"*"},
		Ports:  []events.PortRange{{From: 1024, To: 65535}},
		Create: &events.PoolCreation{Roles: []string{"slave_public"}, Networks: []string{"dcos"}},
		Resize: events.PoolSizes{CPUs: 0.5, Memory: 512, Size: 2},
	}
	if diff := cmp.Diff(want, p.Rules[2]); diff != "" {
		t.Errorf("rule 3 (-want +got):\n%s", diff)
	}

	// Otherwise every start would log the settings again.
	settings, logged := events.Settings{Policy: p}, events.Settings{}
	data, _ := json.Marshal(settings)
	if err := json.Unmarshal(data, &logged); err != nil || !settings.Equal(logged) {
		t.Errorf("the log changes the policy (%v):\n%s", err, cmp.Diff(p, logged.Policy))
	}
}

func TestFaultsNameTheirLineAndTheFix(t *testing.T) {
	const start = "rules:\n- namespaces: a\n  pools: web\n  "
	for text, want := range map[string]string{
		"rule: []":                        `line 1: the policy has no key "rule"; write one of: rules`,
		"rules: []":                       "line 1: the policy has no rules",
		"- namespaces: a":                 "line 1: the policy must be a mapping",
		"rules: {namespaces: a}":          "line 1: rules must be a list",
		"rules:\n- pools: web":            "line 2: the rule names no namespace",
		"rules:\n- namespaces: a":         "line 2: the rule names no pool",
		"rules:\n- namespaces: a, b":      `line 2: namespaces cannot hold "a, b"`,
		start + "host: a":                 `line 4: a rule has no key "host"; write one of: namespaces, pools`,
		start + "pools: other":            `line 4: key "pools" is there twice`,
		start + "hosts:":                  `line 4: key "hosts" has no value`,
		start + "hosts: []":               "line 4: the list hosts is empty",
		start + "hosts: [[a]]":            "line 4: hosts takes a list of plain values",
		start + "hosts: [a*.com]":         `line 4: hosts cannot hold "a*.com"`,
		start + "ports: [0]":              `line 4: ports cannot hold "0"`,
		start + "ports: [90-80]":          `line 4: ports cannot hold "90-80"`,
		start + "ports: [65536]":          `line 4: ports cannot hold "65536"`,
		start + "ports: [0100]":           `line 4: ports cannot hold "0100"`,
		start + "create: maybe":           `line 4: create is "maybe"; write true or false`,
		start + "create: {role: a}":       `line 4: create has no key "role"`,
		start + "resize: true":            "line 4: resize must be a mapping",
		start + "resize: {memory: 1Gi}":   `line 4: memory is "1Gi"; write a whole number`,
		start + "resize: {cpus: NaN}":     `line 4: cpus is "NaN"`,
		start + "quota: {objects: 0}":     `line 4: objects is "0"`,
		start + "cloud: 2\n  import: [a]": "line 4: cloud is \"2\"; write true or false\nline 5: import is",
		"rules:\n- &r {namespaces: a, pools: [" + strings.Repeat("a,", 999) + "a]}\n" + strings.Repeat("- *r\n", 200): "more than 100000 values",
	} {
		if p, err := parse(t, text); p != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q gives %.300v, want %q", text, err, want)
		}
	}
}
