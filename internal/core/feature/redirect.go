package feature

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// Redirects are those that an Ingress asks for, other than to HTTPS.
type Redirects struct {
	// AppRoot is the path to which "/" is redirected.
	AppRoot string `json:"appRoot,omitempty"`
	// URL takes every request, with Code. It may end in "$request_uri".
	URL  string `json:"url,omitempty"`
	Code int    `json:"code,omitempty"`
	// WWW redirects to each host from its name with or without "www.".
	WWW bool `json:"www,omitempty"`
}

var redirects = Feature{
	Aliases: []Alias{
		{nginxPrefix + "app-root", readAppRoot},
		// Keys are read in order, so the temporary one wins, as in ingress-nginx.
		{nginxPrefix + "permanent-redirect", redirectReader(301)},
		{nginxPrefix + "temporal-redirect", redirectReader(302)},
		{nginxPrefix + "permanent-redirect-code " + nginxPrefix + "temporal-redirect-code", readWithRedirect},
		{nginxPrefix + "from-to-www-redirect", readWWW},
	},
	OptIn:    true,
	Write:    writeRedirects,
	Describe: describeRedirects,
}

const (
	requestURI = "$request_uri"

	// These keep the port of the request's Host.
	addWWW  = "www.%[hdr(host)]"
	dropWWW = "%[hdr(host),regsub(^www.,,i)]"
)

var (
	localURL    = regexp.MustCompile(`^/(` + pathCharacter + `|[?#])*$`)
	absoluteURL = regexp.MustCompile(`^https?://[A-Za-z0-9][A-Za-z0-9.-]*(:[0-9]{1,5})?([/?#](` + pathCharacter + `|[?#])*)?$`)

	redirectCodes = []string{"301", "302", "303", "307", "308"}
)

func readAppRoot(in Foreign, s *Settings) error {
	if in.Value == "/" {
		return Skip{"it would redirect / to itself"}
	}
	namesHost := strings.HasPrefix(in.Value, "//")
	if namesHost || len(in.Value) > maxLocation || !localURL.MatchString(in.Value) {
		return notPath("/app")
	}
	s.Redirects.AppRoot = in.Value
	return nil
}

func redirectReader(defaultCode int) func(Foreign, *Settings) error {
	return func(in Foreign, s *Settings) error {
		if strings.HasPrefix(in.Value, "/") {
			return Skip{"it needs a URL with a scheme and a host"}
		}
		if len(in.Value) > maxLocation || !absoluteURL.MatchString(strings.TrimSuffix(in.Value, requestURI)) {
			return fmt.Errorf("is not a URL; write one such as https://new.example/, of at most %d bytes, "+
				"with blanks, quotes and the like as %%XX, and no variable but a final %s", maxLocation, requestURI)
		}
		code := cmp.Or(in.Other(in.Key+"-code"), strconv.Itoa(defaultCode))
		if !slices.Contains(redirectCodes, code) {
			return fmt.Errorf("has a code that HAProxy cannot send; set %s-code to one of %s", in.Key, strings.Join(redirectCodes, ", "))
		}
		s.Redirects.URL = in.Value
		s.Redirects.Code, _ = strconv.Atoi(code) // it is one of the list
		return nil
	}
}

// readWithRedirect leaves a code to the reader of its redirect.
func readWithRedirect(Foreign, *Settings) error { return nil }

func readWWW(in Foreign, s *Settings) error {
	if !in.On {
		return notSwitchedOn
	}
	s.Redirects.WWW = true
	return nil
}

// OtherWWW returns a host with "www." added or removed.
func OtherWWW(host string) string {
	if bare, found := strings.CutPrefix(host, "www."); found {
		return bare
	}
	return "www." + host
}

func writeRedirects(s Settings, b *Backend) {
	write := func(kind, to string, code int, tests ...string) {
		condition := strings.Join(append(tests, notChallenge), " ")
		b.Lines = append(b.Lines, fmt.Sprintf("http-request redirect %s %s code %d if %s", kind, to, code, condition))
	}
	r := s.Redirects
	toURL := func(tests ...string) {
		if prefix, keepsPath := strings.CutSuffix(r.URL, requestURI); keepsPath {
			write("prefix", escape(prefix), r.Code, tests...)
		} else if r.URL != "" {
			write("location", escape(r.URL), r.Code, tests...)
		}
	}
	// A fallback also gets others' requests, so it acts only on its own routes.
	if b.Fallback {
		for _, route := range b.Routes {
			host := hostTest("req.hdr(host)", route.Host)
			switch {
			case route.Pattern == pattern.SpareRoot:
				write("location", escape(r.AppRoot), 302, host, "{ path / }")
			case route.Pattern != pattern.SpareHost:
			case r.URL != "":
				toURL(host)
			default:
				to := addWWW
				if strings.HasPrefix(route.Host, "www.") {
					to = dropWWW
				}
				write("prefix", "https://"+to, 308, host, "{ ssl_fc }")
				write("prefix", "https://"+to, 308, host, "{ req.hdr(x-forwarded-proto) -m str https }")
				write("prefix", "http://"+to, 308, host)
			}
		}
		return
	}
	if r.AppRoot != "" {
		write("location", escape(r.AppRoot), 302, "{ path / }")
	}
	toURL()
}

// Redirect is a written redirect.
type Redirect struct {
	Code int
	// to is in HAProxy's format. If keepsPath, the request's path follows it.
	to        string
	keepsPath bool
}

var redirectLine = regexp.MustCompile(`^http-request redirect (location|prefix) (\S+) code (30\d) if .*` + regexp.QuoteMeta(notChallenge) + `$`)

// ReadRedirect reads a line without its comment, or returns false if it is none of
// this feature's.
func ReadRedirect(line string) (Redirect, bool) {
	parts := redirectLine.FindStringSubmatch(line)
	if parts == nil {
		return Redirect{}, false
	}
	code, _ := strconv.Atoi(parts[3]) // it has three digits
	return Redirect{Code: code, to: parts[2], keepsPath: parts[1] == "prefix"}, true
}

// Location returns where a request with this Host and path is sent.
func (r Redirect) Location(host, path string) string {
	location := strings.NewReplacer("%%", "%", `\#`, "#", addWWW, "www."+host, dropWWW, strings.TrimPrefix(host, "www.")).Replace(r.to)
	if r.keepsPath {
		return location + path
	}
	return location
}

func describeRedirects(_ *edgelbclient.Backend, lines []string) (phrases []string) {
	for _, line := range lines {
		r, found := ReadRedirect(line)
		isFallbacks := strings.Contains(line, "req.hdr(host)")
		switch {
		case !found, isFallbacks:
		case strings.Contains(line, "{ path / }"):
			phrases = append(phrases, "redirects / to "+r.Location("", ""))
		default:
			phrases = append(phrases, "redirects to "+r.Location("", requestURI))
		}
	}
	return phrases
}
