package model

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestRunbookHasEveryReason(t *testing.T) {
	source, err := os.ReadFile("problem.go")
	if err != nil {
		t.Fatal(err)
	}
	runbook, err := os.ReadFile("../../docs/runbook.md")
	if err != nil {
		t.Fatal(err)
	}
	reasons := regexp.MustCompile(`Reason = "(\w+)"`).FindAllStringSubmatch(string(source), -1)
	if len(reasons) == 0 {
		t.Fatal("problem.go declares no reason")
	}
	for _, reason := range reasons {
		if !strings.Contains(string(runbook), "\n| `"+reason[1]+"` ") {
			t.Errorf("docs/runbook.md has no row for %s", reason[1])
		}
	}
}
