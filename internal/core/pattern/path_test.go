package pattern_test

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/pattern"
	"github.com/edgesync/edgesync/internal/sandbox/seeded"
)

const regex = events.ImplementationSpecific

func TestPathsAreWrittenAsOneWord(t *testing.T) {
	for _, c := range []struct {
		typ        events.PathType
		path, want string
	}{
		{events.Exact, "/a.b/", `^/a\056b/$`},
		{events.Exact, `/"${HOME}'`, `^/\042\044\173HOME\175\047$`},
		{events.Prefix, "/api/", `^/api(/|$)`},
		{events.Prefix, "/", `^/`},
		{regex, "", `^.*$`},
		{regex, "/api/.*", `^/api/.*$`},
		{regex, "/a|/bc|x", `^(?:/(?:a|bc)|x)$`},
		{regex, `/\d{1,2}[^/-]\.js`, `^/[0-9]{1,2}[^\055/]\056js$`},
		{regex, "/(?i)k", `^/[Kk]$`},
		{regex, "/c++", `^/c+$`},
		{regex, "/(a+)*b", `^/a*b$`},
		{regex, `/[^ ]\x2e`, `^/.\056$`},
	} {
		if got, err := pattern.Path(c.typ, c.path); got != c.want || err != nil {
			t.Errorf("%s %q is %s, %v; want %s", c.typ, c.path, got, err, c.want)
		}
	}
}

func TestPathsThatCannotWorkAreRefusedWithTheFix(t *testing.T) {
	for _, c := range []struct {
		typ        events.PathType
		path, want string
	}{
		{events.Exact, "/a b", "%20"},
		{events.Prefix, "/é", "%C3%A9"},
		{events.Prefix, "/a?b", "%3F"},
		{events.Exact, "", "must start"},
		{regex, "/a\nb", "%0A"},
		{regex, "/a#", "%23"},
		{regex, "/a(", "not a regular expression"},
		{regex, "/(?!a)", "not a regular expression"},
		{regex, "/${HOME}", `\$`},
		{regex, "/a^b", `\^`},
		{regex, "/[éè]", "percent-encoded"},
		{regex, "/([a-z]x[0-9]){900}", "too complex"},
		{regex, "/" + strings.Repeat("(", 300) + "a" + strings.Repeat(")", 300), "too complex"},
		{events.Exact, "/" + strings.Repeat(".", 2000), "once escaped"},
		{events.Exact, "/" + strings.Repeat("a", 20000), "the limit is"},
	} {
		if _, err := pattern.Path(c.typ, c.path); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %.40q gives %v, want an error with %q", c.typ, c.path, err, c.want)
		}
	}
}

// word is what HAProxy's parser hands on unchanged.
var word = regexp.MustCompile(`^\^(?:[A-Za-z0-9/_\-.*+?|():\[\]^${},]|\\[01][0-7][0-7]|\\[bB])*$`)

func checkExpression(t interface{ Fatalf(string, ...any) }, path, request string) {
	got, err := pattern.Path(regex, path)
	if err != nil || path == "" {
		return
	}
	if !word.MatchString(got) {
		t.Fatalf("%q is written as %q, which HAProxy would take apart", path, got)
	}
	written, err := regexp.Compile(got)
	if err != nil {
		t.Fatalf("%q is written as %q: %v", path, got, err)
	}
	if meant, err := regexp.Compile("^(?:" + path + ")$"); err == nil && meant.MatchString(request) != written.MatchString(request) {
		t.Fatalf("%q and %q disagree on %q", path, got, request)
	}
}

func TestGuarantee7PathsStayTextAndKeepTheirMeaning(t *testing.T) {
	tokens := rapid.SampledFrom(strings.Fields(`a b A / . * + ? | ( ) (?i) [ ] [^ - ^ $ {2} {1,} { } \ \d \W \b \x23 " ' % ; (a|b) [a-c]`))
	seeded.Check(t, func(t *rapid.T) {
		for range 30 {
			path := "/" + strings.Join(rapid.SliceOfN(tokens, 0, 6).Draw(t, "path"), "")
			checkExpression(t, path, "/"+rapid.StringOfN(rapid.RuneFrom([]rune(`abA/1-"{$`)), 0, 3, -1).Draw(t, "request"))
		}
	})
}

func FuzzExpression(f *testing.F) {
	f.Add(`/(a|b)+\.[^/]{1,2}`, "/ab.c")
	f.Fuzz(func(t *testing.T, path, request string) {
		if !strings.ContainsFunc(request, func(r rune) bool { return r <= ' ' || r > '~' }) {
			checkExpression(t, path, request)
		}
	})
}

func TestHostMatchesOneNameWithAnyPortAndCase(t *testing.T) {
	for host, requests := range map[string]map[string]bool{
		"a.test":   {"a.test": true, "A.Test:8080": true, "a.test.": true, "aXtest": false, "a.test.evil": false, "b.a.test": false},
		"*.a.test": {"b.a.test": true, "b.a.test:80": true, "a.test": false, ".a.test": false, "c.b.a.test": false},
	} {
		written := pattern.Host(host)
		for request, want := range requests {
			if regexp.MustCompile(written).MatchString(request) != want {
				t.Errorf("%s matches %q: %t", written, request, !want)
			}
		}
		if back, ok := pattern.ParseHost(written); back != host || !ok {
			t.Errorf("%s is read back as %q, %t", written, back, ok)
		}
	}
}
