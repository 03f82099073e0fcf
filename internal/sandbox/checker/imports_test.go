package checker_test

import (
	"go/build"
	"strings"
	"testing"
)

// A checker that shares the product's code shares its mistakes.
func TestImportsOnlyTheStandardLibrary(t *testing.T) {
	pkg, err := build.ImportDir(".", 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range pkg.Imports {
		if strings.Contains(path, ".") {
			t.Errorf("the checker imports %s", path)
		}
	}
}
