package metrics

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
	"github.com/edgesync/edgesync/internal/sandbox/tools/toolstest"
)

// These tests keep the rules, the dashboard and the docs in step with the code.

const (
	rulesFile     = "../../../deploy/monitoring/alerts.yaml"
	ruleTestsFile = "../../../deploy/monitoring/alerts_test.yaml"
	dashboardFile = "../../../deploy/monitoring/dashboard.json"
)

type exposed struct {
	Type   string
	Labels []string
}

// expose returns the metrics of a daemon that has something to say in each.
func expose(t *testing.T) map[string]exposed {
	t.Helper()
	r := newRig(t)
	r.Apply(append(secured(r, time.Now()), scene.Balancer("db", 5432, 30001))...)
	r.Sync()
	r.follow(r.Add(events.Event{Type: events.PoolChecked, Pool: "web", Findings: &events.Findings{
		Raised: []events.Problem{model.Contended.Problem(events.Ref{}, "someone else writes")},
	}}))
	r.Attempted("web", time.Second, nil)
	gathered, err := r.registry.Gather()
	r.must(err)
	all := map[string]exposed{}
	for _, f := range gathered {
		e := exposed{Type: strings.ToLower(f.GetType().String())}
		for _, label := range f.GetMetric()[0].GetLabel() {
			e.Labels = append(e.Labels, label.GetName())
		}
		all[f.GetName()] = e
	}
	for _, f := range families {
		if name := strings.Split(f.desc.String(), `"`)[1]; all[name].Type == "" {
			t.Fatalf("this test does not bring out %s", name)
		}
	}
	return all
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func decode[T any](t *testing.T, path string) (value T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(readFile(t, path)), &value); err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	return value
}

func promtool(t *testing.T, args ...string) {
	t.Helper()
	if out, err := exec.Command(toolstest.Require(t, tools.Promtool), args...).CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", args, err, out)
	}
}

type alert struct {
	Alert, Expr string
	Annotations map[string]string
}

func alerts(t *testing.T) (all []alert) {
	t.Helper()
	for _, group := range decode[struct{ Groups []struct{ Rules []alert } }](t, rulesFile).Groups {
		all = append(all, group.Rules...)
	}
	if len(all) == 0 {
		t.Fatal("there are no alerts")
	}
	return all
}

func TestDocsListEveryMetric(t *testing.T) {
	want := expose(t)
	maps.DeleteFunc(want, func(name string, _ exposed) bool {
		return strings.HasPrefix(name, "go_") || strings.HasPrefix(name, "process_")
	})
	got := map[string]exposed{}
	for _, row := range regexp.MustCompile("(?m)^\\| `((?:edgesync|dklb)_\\w+)` \\| (\\w+) \\|([^|]*)\\|").FindAllStringSubmatch(readFile(t, "../../../docs/reference/metrics.md"), -1) {
		got[row[1]] = exposed{row[2], slices.Sorted(slices.Values(word.FindAllString(row[3], -1)))}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("docs/reference/metrics.md (-code +docs):\n%s", diff)
	}
}

func TestEachAlertHasItsOwnSectionOfTheRunbook(t *testing.T) {
	var want, got []string
	for _, a := range alerts(t) {
		if url := a.Annotations["runbook_url"]; !strings.HasSuffix(url, "/docs/operators/runbook.md#"+strings.ToLower(a.Alert)) {
			t.Errorf("%s points to %q", a.Alert, url)
		}
		want = append(want, a.Alert)
	}
	for _, heading := range regexp.MustCompile(`(?m)^### (Edgesync\w+)\n\n[^#\n]`).FindAllStringSubmatch(readFile(t, "../../../docs/operators/runbook.md"), -1) {
		got = append(got, heading[1])
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("sections of docs/operators/runbook.md (-alerts +sections):\n%s", diff)
	}
}

func TestEachAlertFiresAndStaysQuiet(t *testing.T) {
	type check struct {
		Expr    string
		Samples []struct{ Labels string } `json:"exp_samples"`
	}
	var checks []check
	for _, test := range decode[struct {
		Tests []struct {
			Checks []check `json:"promql_expr_test"`
		}
	}](t, ruleTestsFile).Tests {
		checks = append(checks, test.Checks...)
	}
	for _, a := range alerts(t) {
		for _, fires := range []bool{true, false} {
			if !slices.ContainsFunc(checks, func(c check) bool { return strings.Contains(c.Expr, `"`+a.Alert+`"`) && len(c.Samples) > 0 == fires }) {
				t.Errorf("%s has no test in which firing is %t", a.Alert, fires)
			}
		}
		if shared := regexp.MustCompile(`edgesync_(pool|object|certificate|edgelb)`); shared.MatchString(a.Expr) && !strings.Contains(a.Expr, "edgesync_leader == 1") {
			t.Errorf("a standby would fire %s", a.Alert)
		}
	}
	promtool(t, "check", "rules", rulesFile)
	promtool(t, "test", "rules", ruleTestsFile)
}

var (
	word      = regexp.MustCompile(`[a-zA-Z_]\w*`)
	quoted    = regexp.MustCompile(`"[^"]*"|\[[^\]]*\]`)
	grouping  = regexp.MustCompile(`\b(?:by|without|on|ignoring|group_left|group_right) \(([^)]*)\)`)
	term      = regexp.MustCompile(`([a-zA-Z_]\w*)(\(|\{[^}]*\})?`)
	templated = regexp.MustCompile(`\{\{ ?(?:\$labels\.)?(\w+) ?\}\}`)
	operators = []string{"and", "or", "unless", "sum", "min", "max"}
)

// unknownNames returns the metrics and labels that an expression, or a template
// of its result, names in vain. It leaves the syntax to promtool.
func unknownNames(metrics map[string]exposed, expr, template string) (unknown []string) {
	missing := func(have []string, text string) {
		unknown = append(unknown, slices.DeleteFunc(word.FindAllString(text, -1), func(label string) bool { return slices.Contains(have, label) })...)
	}
	var available []string
	expr = quoted.ReplaceAllString(expr, "")
	for _, t := range term.FindAllStringSubmatch(grouping.ReplaceAllString(expr, ""), -1) {
		name, rest := t[1], t[2]
		if rest == "(" || slices.Contains(operators, name) {
			continue
		}
		labels := append([]string{"job", "instance"}, metrics[name].Labels...)
		if base := strings.TrimSuffix(name, "_bucket"); base != name && metrics[base].Type == "histogram" {
			labels = slices.Concat(labels, metrics[base].Labels, []string{"le"})
		} else if kind := metrics[name].Type; name != "up" && (kind == "" || kind == "histogram") {
			unknown = append(unknown, name)
		}
		missing(labels, rest)
		available = append(available, labels...)
	}
	for _, labels := range append(grouping.FindAllStringSubmatch(expr, -1), templated.FindAllStringSubmatch(template, -1)...) {
		missing(available, labels[1])
	}
	return unknown
}

func TestRulesAndDashboardNameOnlyWhatExists(t *testing.T) {
	metrics := expose(t)
	got := unknownNames(metrics, `sum by (b) (rate(edgesync_pool_syncs_total{a="x"}[5m])) and edgesync_leeder`, "{{ $labels.c }} {{pool}} {{d}}")
	if want := []string{"a", "edgesync_leeder", "b", "c", "d"}; !slices.Equal(got, want) {
		t.Fatalf("of five wrong names, the check finds %q", got)
	}

	for _, a := range alerts(t) {
		if unknown := unknownNames(metrics, a.Expr, a.Annotations["summary"]); len(unknown) > 0 {
			t.Errorf("%s names %q", a.Alert, unknown)
		}
	}

	type target struct{ Expr, LegendFormat string }
	dashboard := decode[struct {
		Panels     []struct{ Targets []target }
		Templating struct{ List []struct{ Query string } }
	}](t, dashboardFile)
	var targets []target
	for _, panel := range dashboard.Panels {
		targets = append(targets, panel.Targets...)
	}
	for _, variable := range dashboard.Templating.List {
		if call := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).FindStringSubmatch(variable.Query); call != nil {
			targets = append(targets, target{call[1], "{{" + call[2] + "}}"})
		}
	}
	if len(targets) < len(dashboard.Panels) || len(targets) == 0 {
		t.Fatalf("%d panels have only %d queries", len(dashboard.Panels), len(targets))
	}
	asRules := "groups:\n- name: dashboard\n  rules:\n"
	for i, q := range targets {
		if unknown := unknownNames(metrics, q.Expr, q.LegendFormat); len(unknown) > 0 {
			t.Errorf("the dashboard's %s names %q", q.Expr, unknown)
		}
		asRules += fmt.Sprintf("  - {record: query%d, expr: %q}\n", i, strings.ReplaceAll(q.Expr, "$__rate_interval", "5m"))
	}
	path := filepath.Join(t.TempDir(), "dashboard.yaml")
	if err := os.WriteFile(path, []byte(asRules), 0o600); err != nil {
		t.Fatal(err)
	}
	promtool(t, "check", "rules", path)
}
