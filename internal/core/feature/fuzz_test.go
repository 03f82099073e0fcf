package feature

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// FuzzHeaders checks that each header is written as one word, and is read back as typed.
func FuzzHeaders(f *testing.F) {
	f.Add("X-A: 100% 'b' \\x20 #$HOME\r\n-X-C\n")
	f.Add(`X-A: %[src] if "TRUE"`)
	safe := regexp.MustCompile(`^http-request (del-header '[\w-]+'|set-header '[\w-]+' ([^\x00-\x20"'#$%\\\x7f-\x{10ffff}]|%%|\\x[0-9a-f]{2})+)$`)
	f.Fuzz(func(t *testing.T, text string) {
		headers, err := parseHeaders(text)
		if err != nil {
			return
		}
		var want []string
		for line := range strings.Lines(strings.ReplaceAll(text, "\r", "\n")) {
			name, value, isSet := strings.Cut(strings.TrimSpace(line), ":")
			if isSet {
				want = append(want, "sets the request header "+name+": "+strings.TrimSpace(value))
			} else if name != "" {
				want = append(want, "removes the request header "+name[1:])
			}
		}
		var b Backend
		writeHeaders("request", headers, &b)
		for _, line := range b.Lines {
			if !safe.MatchString(line) {
				t.Errorf("%q would reach haproxy.cfg", line)
			}
		}
		if diff := cmp.Diff(want, describeHeaders("request", b.Lines)); diff != "" {
			t.Errorf("(-typed +read back):\n%s", diff)
		}
	})
}

// FuzzCORS checks that only a listed origin is let in, and that a list stays one word.
func FuzzCORS(f *testing.F) {
	f.Add("https://A.test, https://*.b.test:8443", "X-A, X_B", "https://x.b.test:8443")
	f.Add("https://a.test null", "*", "https://axtest")
	f.Add("https://*.b.test", "GET", "https://x.y.b.test")
	printable := regexp.MustCompile(`^[!-~]+$`)
	safeOrigins := regexp.MustCompile(`^[\w:/.,*-]+$`)
	safeNames := regexp.MustCompile(`^[\w,*-]+$`)
	written := regexp.MustCompile(` -i -m reg (\S+) }$`)
	f.Fuzz(func(t *testing.T, origins, names, request string) {
		c := CORS{Enabled: true}
		if parseNames(names, &c.Headers) == nil && !safeNames.MatchString(c.Headers) {
			t.Errorf("%q would reach haproxy.cfg", c.Headers)
		}
		if parseOrigins(origins, &c) != nil || c.Origins == "" || !printable.MatchString(request) {
			return
		}
		if !safeOrigins.MatchString(c.Origins) {
			t.Fatalf("%q would reach haproxy.cfg", c.Origins)
		}
		var b Backend
		writeCORS(Settings{CORS: c}, &b)
		got := regexp.MustCompile("(?i)" + written.FindStringSubmatch(b.Lines[0])[1]).MatchString(request)
		covers := func(listed string) bool { return coversOrigin(listed, strings.ToLower(request)) }
		if want := slices.ContainsFunc(strings.Split(c.Origins, ","), covers); got != want {
			t.Errorf("%s lets in %q: %t, want %t", b.Lines[0], request, got, want)
		}
	})
}

// coversOrigin takes a star for one label.
func coversOrigin(listed, request string) bool {
	scheme, domain, hasStar := strings.Cut(listed, "*")
	if !hasStar {
		return listed == request
	}
	label, hasScheme := strings.CutPrefix(request, scheme)
	label, hasDomain := strings.CutSuffix(label, domain)
	isLabel := label != "" && strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
	return hasScheme && hasDomain && isLabel
}
