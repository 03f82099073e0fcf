package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPlanOfflineExplainsBadInput(t *testing.T) {
	config := func(text string) string {
		path := filepath.Join(t.TempDir(), "config.yaml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return "--config=" + path
	}
	for arg, want := range map[string]string{
		"--output=json":                         "name a file or folder with -f",
		"shop.yaml":                             "put -f before each file",
		"-fnothing.yaml":                        "nothing.yaml: cannot be read",
		config("```yaml\ndry-run: true\n```\n"): "not valid YAML",
		config("dry-run:\u00a0true\nlog-level: info\n"): "near line 2: not valid YAML",
	} {
		var stdout, stderr strings.Builder
		if code := execute(t.Context(), []string{"plan", "--offline", arg}, &stdout, &stderr); code != 1 || !strings.Contains(stderr.String(), want) {
			t.Errorf("%s: code %d and %q, want 1 and %q", arg, code, stderr.String(), want)
		}
	}
}

func TestPlanOfflineExitsWithZeroForValidFilesThatNeedCompanions(t *testing.T) {
	var out strings.Builder
	code := execute(t.Context(), []string{"plan", "--offline", "-f", "../../examples/stateful/broker.yaml"}, &out, &out)
	if code != 0 {
		t.Errorf("code %d:\n%s", code, &out)
	}
}
