package annotation

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

func parseCanary(pairs ...string) (*Canary, error) {
	obj := plainSite(CanaryKey + "=true")
	for _, pair := range pairs {
		suffix, text, _ := strings.Cut(pair, "=")
		obj.Annotations[CanaryKey+"-"+suffix], _ = Logged(CanaryKey+"-"+suffix, text, AsIngress)
	}
	cfg, err := Parse(obj)
	return cfg.Canary, err
}

func TestCanaryKeysMeanWhatTheyDoToNginx(t *testing.T) {
	for pairs, want := range map[string]Canary{
		"":                           {Total: 100},
		"weight=150":                 {Weight: 100, Total: 100},
		"weight=5 weight-total=10":   {Weight: 5, Total: 100},
		"weight=5 weight-total=1000": {Weight: 5, Total: 1000},
		"by-header-value=x":          {Total: 100},
		"by-header=H by-header-value=false by-header-pattern=(": {Total: 100, CanaryMatch: model.CanaryMatch{Header: "H", Value: "false"}},
	} {
		got, err := parseCanary(strings.Fields(pairs)...)
		if diff := cmp.Diff(&want, got); err != nil || diff != "" {
			t.Errorf("%s: %v (-want +got):\n%s", pairs, err, diff)
		}
	}
}

func TestABadCanaryKeyIsNamed(t *testing.T) {
	for _, pair := range []string{
		"weight=-1", "weight=5%", "weight-total=1000001", "by-header=a) }", "by-cookie=a,b", "by-header-value=a\nb",
		"by-header-value=" + strings.Repeat("a", maxHeaderValue+1), "by-header-pattern=(?=a)", "by-header-pattern=([a-z]+-?)+$", `by-header-pattern=^(\s|[ ]+x?)+$`,
	} {
		suffix, _, _ := strings.Cut(pair, "=")
		canary, err := parseCanary("by-header=H", pair)
		if canary == nil || err == nil || !strings.Contains(err.Error(), CanaryKey+"-"+suffix+":") || strings.Contains(err.Error(), "path") {
			t.Errorf("%q gives %+v, %v", pair, canary, err)
		}
	}
}

// FuzzCanaryHeader holds the written patterns against the text that was typed.
func FuzzCanaryHeader(f *testing.F) {
	f.Add(`.*Firefox.*`, "Mozilla/5.0 Firefox/1")
	f.Add(`^a\sb [#?]$|-x`, "a b #")
	f.Add(`-[^ ]`, "- ")
	f.Add(`' \} "\$HOME" #`, `' } "$HOME" #`)
	safe := regexp.MustCompile(`^[^-\x00-\x20"'#\x7f-\x{10ffff}][^\x00-\x20"'#\x7f-\x{10ffff}]*$`)
	printable := regexp.MustCompile(`^[ -~]*$`)
	f.Fuzz(func(t *testing.T, text, header string) {
		if !utf8.ValidString(text) || !printable.MatchString(header) {
			return
		}
		exact := pattern.HeaderValue(text)
		if !safe.MatchString(exact) || regexp.MustCompile(exact).MatchString(header) != (text == header) {
			t.Errorf("value %q is written as %s", text, exact)
		}
		canary, err := parseCanary("by-header=H", "by-header-pattern="+text)
		if err != nil {
			return
		}
		noted := model.Canary{Ingress: "next", CanaryMatch: canary.CanaryMatch}
		if got := model.CanaryIn([]string{noted.Note()}); got == nil || *got != noted {
			t.Errorf("%+v is read back as %+v", noted, got)
		}
		written, _ := pattern.Header(canary.Pattern)
		typed, err := regexp.Compile(canary.Pattern)
		if !safe.MatchString(written) || err == nil && regexp.MustCompile(written).MatchString(header) != typed.MatchString(header) {
			t.Errorf("pattern %q is written as %s, which differs for %q", text, written, header)
		}
	})
}
