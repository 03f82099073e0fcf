package routing

import (
	"net/url"
	"strconv"
	"strings"
	"testing"
)

func FuzzParseURL(f *testing.F) {
	for _, text := range []string{"shop.example/cart?a#b", "HTTPS://me:pw@Shop.example:8443/a%2Fb/é", "tcp://:5432", "http://[::1]:81/", ":80", "[::1%\x1b a]/"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		u, err := ParseURL(text)
		if err != nil {
			return
		}
		shown := u.String()
		if strings.ContainsFunc(shown, func(r rune) bool { return r <= ' ' || r > '~' }) {
			t.Fatalf("%q is shown as %q", text, shown)
		}
		if back, err := ParseURL(shown); err != nil || back.String() != shown || back.Host != u.Host {
			t.Fatalf("%q is shown as %q, which is read as %+v, %v", text, shown, back, err)
		}
		want, err := url.Parse(strings.TrimSpace(text))
		if err != nil || want.Scheme == "" || want.Host == "" {
			return
		}
		port, _ := strconv.Atoi(want.Port())
		path, _ := url.PathUnescape(u.Path)
		if string(u.Scheme) != want.Scheme || u.Host != strings.ToLower(want.Hostname()) || u.Port != port || path != "/"+strings.TrimPrefix(want.Path, "/") {
			t.Errorf("%q is read as %+v, and by net/url as %#v", text, u, want)
		}
	})
}
