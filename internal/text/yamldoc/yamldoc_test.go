package yamldoc

import (
	"strings"
	"testing"
)

func TestOneSkipsEmptyDocuments(t *testing.T) {
	if root, err := One([]byte("---\n# nothing\n---\r\na\r\n---\nnull\n")); err != nil || root.Value != "a" {
		t.Errorf("got %+v, %v", root, err)
	}
}

func TestErrorsNeverQuoteTheText(t *testing.T) {
	for text, want := range map[string]string{
		"a: 1\n\tb: s3cret":    "near line 2: not valid YAML",
		"a: *s3cret":           "an alias has no anchor",
		"a: \"s3cret":          "not valid YAML",
		"a: 1\n---\nb: s3cret": "line 2: a second document",
	} {
		if _, err := One([]byte(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}
