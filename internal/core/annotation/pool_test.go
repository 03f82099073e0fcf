package annotation

import (
	"strings"
	"testing"

	"github.com/edgesync/edgesync/internal/core/model"
)

// defaulted is the form in which dklb's webhook leaves an annotation, up to
// the frontends.
const defaulted = `cloudProviderConfiguration: ""
constraints: null
cpus: 0.1
memory: 128
name: prod--k8s--x7c2q
network: ""
role: slave_public
size: 1
strategies:
  creation: IfNotPresent
`

func TestWebhookDocuments(t *testing.T) {
	want := Config{
		Pool:     "prod--k8s--x7c2q",
		Spec:     model.PoolSpec{Role: "slave_public", CPUs: new(0.1), Memory: new(128), Size: new(1)},
		Creation: model.IfNotPresent,
	}
	mapped, redirected := want, want
	mapped.Ports = map[int]int{80: 8080, 443: 443}
	redirected.HTTPMode, redirected.HTTPSPort = HTTPRedirect, 8443
	run(t, []parseCase{
		{name: "a Service", obj: service(defaulted + "frontends:\n- port: 8080\n  servicePort: 80\n- port: 443\n  servicePort: 443\n"), want: mapped},
		{name: "a Service without ports", obj: service(defaulted + "frontends: []\n"), want: want},
		{name: "a plain Ingress", obj: ingress(defaulted + "frontends:\n  http:\n    mode: enabled\n    port: 80\n  https: null\n"), want: want},
		{name: "a TLS Ingress", obj: tlsIngress(defaulted + "frontends:\n  http:\n    mode: redirect\n    port: 80\n  https:\n    port: 8443\n"), want: redirected},
		{name: "blocks that were left empty", obj: ingress("strategies:\n  creation: null\nfrontends:\n  http:\n    mode: \"\"\n  https:\n    port: null\n")},
		{name: "a small number with an exponent", obj: service("cpus: 1e-05"), want: Config{Spec: model.PoolSpec{CPUs: new(0.00001)}}},
	})
}

func TestName(t *testing.T) {
	var cases []parseCase
	for _, name := range []string{"123", "007", "on", "no", "true", "1e3", "0x1f", "2001-01-01", strings.Repeat("a", 63)} {
		cases = append(cases, parseCase{name: name + " stays as typed", obj: service("name: " + name), want: Config{Pool: name}})
	}
	for _, name := range []string{"-a", "a-", "a_b", "a.b", "a b", "é", strings.Repeat("a", 64)} {
		cases = append(cases, parseCase{name: name + " is refused", obj: service("name: " + name), err: "cannot name a pool"})
	}
	run(t, append(cases,
		parseCase{name: "a quoted null is a name", obj: service(`name: "null"`), want: Config{Pool: "null"}},
		parseCase{name: "capitals are refused with the fix", obj: service("name: Web"), err: `write "web"`},
		parseCase{name: "a list is refused", obj: service("name: [a]"), err: "found a list"},
	))
}

func TestNumbers(t *testing.T) {
	cases := []parseCase{
		{name: "quoted", obj: service(`{cpus: "0.5", memory: '256', size: " 2 "}`), want: Config{Spec: model.PoolSpec{CPUs: new(0.5), Memory: new(256), Size: new(2)}}},
		{name: "whole with a point", obj: service("{cpus: .5, memory: 256.0, size: +2}"), want: Config{Spec: model.PoolSpec{CPUs: new(0.5), Memory: new(256), Size: new(2)}}},
		{name: "zero is stated", obj: service("{cpus: 0, memory: 0}"), want: Config{Spec: model.PoolSpec{CPUs: new(0.0), Memory: new(0)}}},
		{name: "the largest int32", obj: service("memory: 2147483647"), want: Config{Spec: model.PoolSpec{Memory: new(2147483647)}}},
	}
	for text, reason := range map[string]string{
		"cpus: 0,5":          `line 1: cpus: "0,5" has a comma`,
		"cpus: 100m":         "has a unit; write a number of CPUs",
		"cpus: .nan":         "such as 0.5",
		"cpus: NaN":          "not a decimal number",
		"cpus: .inf":         "such as 0.5",
		"cpus: -.inf":        "not a decimal number",
		"cpus: Infinity":     "not a decimal number",
		"cpus: 1e999":        "is not from 0 to 2147483647",
		"cpus: -0.1":         "is not from 0 to",
		"memory: 128Mi":      "has a unit; write a number of megabytes",
		"memory: 1 GB":       "has a unit",
		"memory: 1.5":        "not a whole number",
		"memory: 2.000":      "could mean 2 or 2000",
		"memory: 1_000":      "not a decimal number",
		"memory: 0x80":       "not a decimal number",
		"memory: 2147483648": "is not from 0 to 2147483647",
		"size: 010":          "octal",
		"size: 0":            "is not from 1 to",
		"size: true":         "not a decimal number",
	} {
		cases = append(cases, parseCase{name: text + " is refused", obj: service(text), err: reason})
	}
	run(t, cases)
}

func TestPlacement(t *testing.T) {
	spec := func(role string, network *string) Config {
		return Config{Spec: model.PoolSpec{Role: role, Network: network}}
	}
	run(t, []parseCase{
		{name: "a private role with a network", obj: service("role: '*'\nnetwork: backplane"), want: spec("*", new("backplane"))},
		{name: "a private role leaves the network unstated", obj: service("role: teams/edge"), want: spec("teams/edge", nil)},
		{name: "a private role cannot have the host's network", obj: service("role: edge\nnetwork: ''"), want: spec("edge", nil), warning: `joins "dcos"`},
		{name: "the public role refuses a network", obj: service("role: slave_public\nnetwork: dcos"), want: spec("slave_public", nil), err: "line 2: network: a pool of role slave_public"},
		{name: "so does the default role", obj: service("network: dcos"), err: "remove the network"},
		{name: "a lookalike of the public role is kept", obj: service("role: Slave-Public"), want: spec("Slave-Public", nil), warning: "write slave_public"},
		{name: "a bare star", obj: service("name: a\nrole: *\n"), err: "quote a value that starts with *"},
		{name: "a space in a role", obj: service("role: slave public"), err: "cannot be a name in Mesos"},
		{name: "curly quotes around a role", obj: service("role: “*”"), err: "cannot be a name in Mesos"},
		{name: "a role that Mesos refuses", obj: service("role: a//b"), err: "Mesos would refuse"},
		{name: "a control character in a network", obj: service(`{role: edge, network: "a\eb"}`), want: spec("edge", nil), err: `"a\x1bb" cannot be a name`},
	})
}

func TestCreation(t *testing.T) {
	run(t, []parseCase{
		{name: "any letter case", obj: service("strategies: {creation: NEVER}"), want: Config{Creation: model.Never}},
		{name: "once", obj: service("strategies: {creation: once}"), want: Config{Creation: model.Once}},
		{name: "an empty block", obj: service("strategies: {}")},
		{name: "an unknown strategy", obj: service("strategies: {creation: Always}"), err: "write IfNotPresent, Once or Never"},
		{name: "a level left out", obj: service("strategies: Never"), err: "one of the keys creation"},
	})
}

func TestServiceFrontends(t *testing.T) {
	entries := func(text string) string { return "frontends: [" + text + "]" }
	ports := func(m map[int]int) Config { return Config{Ports: m} }
	run(t, []parseCase{
		{name: "only stated ports are mapped", obj: service(entries(`{servicePort: "80", port: 8080.0}, {servicePort: 443}`)), want: ports(map[int]int{80: 8080})},
		{name: "ports can swap", obj: service(entries("{servicePort: 80, port: 443}, {servicePort: 443, port: 80}")), want: ports(map[int]int{80: 443, 443: 80})},
		{name: "a port that the Service lacks is dropped", obj: service(entries("{servicePort: 81, port: 443}")), warning: "has no port 81"},
		{name: "the first of two entries counts", obj: service(entries("{servicePort: 80, port: 1}, {servicePort: 80, port: 2}")), want: ports(map[int]int{80: 1}), warning: "already maps port 80"},
		{name: "two on one pool port", obj: service(entries("{servicePort: 80, port: 9}, {servicePort: 443, port: 9}")), want: ports(map[int]int{80: 9, 443: 9}), err: "80 and 443 both want pool port 9"},
		{name: "an unmapped port counts", obj: service("frontends:\n- servicePort: 80\n  port: 443"), want: ports(map[int]int{80: 443}), err: "line 2: frontends: Service ports 80 and 443 both want pool port 443"},
		{name: "a UDP port does not", obj: service(entries("{servicePort: 80, port: 53}")), want: ports(map[int]int{80: 53})},
		{name: "port 0", obj: service(entries("{servicePort: 80, port: 0}")), err: "frontends[0].port: \"0\" is not from 1 to 65535"},
		{name: "a bad entry spares the others", obj: service(entries("{servicePort: 80, port: 65536}, {servicePort: 443, port: 8443}")), want: ports(map[int]int{443: 8443}), err: "is not from 1 to 65535"},
		{name: "no servicePort", obj: service(entries("{port: 8080}")), err: "servicePort: is required"},
		{name: "a port's name", obj: service(entries("{servicePort: http, port: 8080}")), err: "write a port number"},
		{name: "a missing dash", obj: service("frontends:\n  servicePort: 80\n  port: 81"), err: "with a - before each entry"},
		{name: "an Ingress's form", obj: service("frontends: {http: {port: 81}}"), err: "the form for an Ingress"},
		{name: "an Ingress's key", obj: service(entries("{servicePort: 80, mode: redirect}")), err: "it belongs under an Ingress's frontends.http"},
	})
}

func TestIngressFrontends(t *testing.T) {
	run(t, []parseCase{
		{name: "disabled", obj: tlsIngress("frontends: {http: {mode: disabled}}"), want: Config{HTTPMode: HTTPDisabled}},
		{name: "a mode that dklb ignored is honoured", obj: tlsIngress("frontends: {http: {mode: Disabled}}"), want: Config{HTTPMode: HTTPDisabled}, warning: "dklb would serve plain HTTP"},
		{name: "Enabled changes nothing", obj: ingress("frontends: {HTTP: {Mode: Enabled}}")},
		{name: "an unknown mode", obj: ingress("frontends: {http: {mode: off, port: 81}}"), want: Config{HTTPPort: 81}, err: "write enabled, disabled or redirect"},
		{name: "empty blocks", obj: ingress("frontends: {http: {}, https: {}}")},
		{name: "one port for both", obj: tlsIngress("frontends: {http: {port: 443}}"), want: Config{HTTPPort: 443}, err: "HTTP and HTTPS both want port 443"},
		{name: "one port without TLS", obj: ingress("frontends: {http: {port: 443}}"), want: Config{HTTPPort: 443}},
		{name: "one port without HTTP", obj: tlsIngress("frontends: {http: {mode: disabled}, https: {port: 80}}"), want: Config{HTTPMode: HTTPDisabled, HTTPSPort: 80}},
		{name: "a Service's form", obj: ingress("frontends: [{servicePort: 80}]"), err: "the form for a Service"},
		{name: "a Service's key", obj: ingress("frontends: {http: {servicePort: 80}}"), err: "it belongs in an entry of a Service's frontends"},
	})
}
