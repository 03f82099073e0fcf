package model

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestManualHasEveryReason(t *testing.T) {
	var source []byte
	files, _ := filepath.Glob("*.go") // the pattern is valid
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		source = append(source, text...)
	}
	page, err := os.ReadFile("../../../docs/reference/reasons.md")
	if err != nil {
		t.Fatal(err)
	}
	reasons := regexp.MustCompile(`Reason = "(\w+)"`).FindAllStringSubmatch(string(source), -1)
	if len(reasons) == 0 {
		t.Fatal("the package declares no reason")
	}
	for _, reason := range reasons {
		if !strings.Contains(string(page), "\n| `"+reason[1]+"` ") {
			t.Errorf("docs/reference/reasons.md has no row for %s", reason[1])
		}
	}
}
