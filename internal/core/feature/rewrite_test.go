package feature

import (
	"regexp"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// readKey gives one of ingress-nginx's keys to its alias.
func readKey(name, value string, s *Settings) error {
	in := Foreign{Key: nginxPrefix + name, Value: value, OnIngress: true, Other: func(string) string { return "" }}
	for _, f := range All {
		for _, alias := range f.Aliases {
			if alias.Names == in.Key {
				return alias.Read(in, s)
			}
		}
	}
	panic("no alias for " + name)
}

func TestHostileRewritesAndRedirectsAreRefused(t *testing.T) {
	for name, start := range map[string]string{
		"rewrite-target": "/a", "x-forwarded-prefix": "/a", "app-root": "/a", "upstream-vhost": "a.test",
		"permanent-redirect": "https://a.test/", "temporal-redirect": "https://a.test/",
	} {
		if err := readKey(name, start, new(Settings)); err != nil {
			t.Errorf("%s refuses %q: %v", name, start, err)
		}
		for _, tail := range []string{" if TRUE", "\nhttp-request deny", "%[src]", "%ci", "${HOME}", "$host", `\1`, `"`, "'", "é", strings.Repeat("a", 512)} {
			var s Settings
			if err := readKey(name, start+tail, &s); err == nil || len(written(s).Lines) > 0 {
				t.Errorf("%s takes %q", name, start+tail)
			}
		}
	}
	if readKey("app-root", "//other.test", new(Settings)) == nil {
		t.Error("app-root takes another host")
	}
}

func TestPathsThatCannotBeRewritten(t *testing.T) {
	for _, path := range []string{"/(a+)+b", "/(?:(a*)?b)*c", "/(?:a|A1?)*(b)", "/" + strings.Repeat("(a)", 10)} {
		if groups, err := pattern.Groups(pattern.NginxRegexp, path); err == nil {
			t.Errorf("%s becomes %s", path, groups)
		}
	}
}

// FuzzRewrite checks that a rewrite's words stay words, that its groups are those
// that were typed, and that a guard's pattern takes every path that it makes.
func FuzzRewrite(f *testing.F) {
	f.Add("/api(/|$)(.*)", "/$2", "/API/x/y")
	f.Add("/(.+?)-(.*)?", "$2/%20$1", "/a-b-c")
	f.Add(`/(a|b\.c)/x(/[0-9]{2})*`, "/v$1$2$3", "/b.c/x/12/34z")
	visible := regexp.MustCompile(`^/[!-~]*$`)
	oneWord := regexp.MustCompile(`^[^\s"'#]+$`)
	f.Fuzz(func(t *testing.T, path, target, request string) {
		var s Settings
		if readKey("rewrite-target", target, &s) != nil || path == target {
			return
		}
		for typ, format := range map[events.PathType][2]string{pattern.NginxRegexp: {"^(?i:", ").*$"}, events.ImplementationSpecific: {"^(?:", ")$"}} {
			if _, err := pattern.Path(typ, path); err != nil || path == "" {
				continue
			}
			groups, err := pattern.Groups(typ, path)
			if err != nil {
				continue
			}
			b := Backend{Routes: []Route{{Path: path, Groups: groups}}}
			writeRewrite(s, &b)
			read, _ := ReadReplacement(b.Lines[1])
			if read.Groups != groups || read.Target != target || !oneWord.MatchString(groups+target) {
				t.Fatalf("%q is read as %+v", b.Lines[1], read)
			}

			typed, err := regexp.Compile(format[0] + path + format[1])
			// A flag may mean something else once it is within another.
			if err != nil || !visible.MatchString(request) || strings.Contains(path, "(?") {
				continue
			}
			template := pattern.GroupReference.ReplaceAllStringFunc(target, func(ref string) string { return "${" + ref[1:] + "}" })
			got := regexp.MustCompile(groups).ReplaceAllString(request, template)
			if want := typed.ReplaceAllString(request, template); got != want {
				t.Fatalf("%s makes %q of %q, want %q", groups, got, request, want)
			}
			image := pattern.Image(groups, target)
			if typed.MatchString(request) && !regexp.MustCompile("(?i)"+image).MatchString("/"+strings.TrimPrefix(got, "/")) {
				t.Fatalf("%s does not take %q", image, got)
			}
		}
	})
}
