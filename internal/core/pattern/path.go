package pattern

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/edgesync/edgesync/events"
)

const (
	// AnyPath is the pattern of a rule that has no path.
	AnyPath = "^.*$"

	// RootOnly is the pattern for "/" and nothing below it.
	RootOnly = "^/$"
	// SpareHost takes every path. It is spelt like no rule of an Ingress, so that it
	// gives way to those and conflicts with none.
	SpareHost = "^[/].*$"
	// SpareRoot does the same for "/" alone.
	SpareRoot = "^[/]$"
	// MaxPath is the longest path that an Ingress may have, in bytes.
	MaxPath = 2048
	// maxPattern is the longest pattern known to load in HAProxy 1.8 and 2.0.
	maxPattern = 5000

	rootPrefix = "^/"
	prefixEnd  = "(/|$)"
	nginxStart = "^(?i:"
	nginxEnd   = ").*$"
)

// NginxRegexp is the type of a regular expression as ingress-nginx reads it: it
// ignores letter case, and anything may follow it.
const NginxRegexp events.PathType = "NginxRegexp"

func isRegexp(typ events.PathType) bool {
	return typ == events.ImplementationSpecific || typ == NginxRegexp
}

// IsSpare reports whether a pattern is SpareHost or SpareRoot.
func IsSpare(pattern string) bool { return pattern == SpareHost || pattern == SpareRoot }

// withoutNginx returns the expression within the pattern of an NginxRegexp, or any
// other pattern as it is.
func withoutNginx(pattern string) string {
	if body, found := strings.CutPrefix(pattern, nginxStart); found && strings.HasSuffix(body, nginxEnd) {
		return strings.TrimSuffix(body, nginxEnd)
	}
	return pattern
}

// Path returns the pattern for a path of an Ingress. It refuses a path that no
// request can have, since its author meant something else.
func Path(typ events.PathType, path string) (pattern string, err error) {
	switch {
	case path == "" && typ == events.ImplementationSpecific:
		return AnyPath, nil
	case !strings.HasPrefix(path, "/"):
		return "", errors.New(`it must start with "/"`)
	case len(path) > MaxPath:
		return "", fmt.Errorf("it is %d bytes long, and the limit is %d; use a shorter prefix", len(path), MaxPath)
	}

	switch typ {
	case events.Exact:
		pattern, err = literal(path)
		pattern = "^" + pattern + "$"
	case events.Prefix:
		pattern, err = literal(strings.TrimRight(path, "/"))
		if pattern == "" {
			return rootPrefix, err
		}
		pattern = "^" + pattern + prefixEnd
	case events.ImplementationSpecific:
		pattern, err = expression(path)
	case NginxRegexp:
		pattern, err = expression(path)
		pattern = nginxStart + strings.TrimSuffix(strings.TrimPrefix(pattern, "^"), "$") + nginxEnd
	default:
		err = fmt.Errorf("its pathType is %q; use Exact, Prefix or ImplementationSpecific", typ)
	}
	if err == nil && len(pattern) > maxPattern {
		err = fmt.Errorf("it is %d bytes long once escaped, and the limit is %d; shorten or split it", len(pattern), maxPattern)
	}
	return pattern, err
}

// Length is a path's length for the rule that the longest path wins.
func Length(typ events.PathType, path string) int {
	if typ == events.Prefix {
		return max(1, len(strings.TrimRight(path, "/")))
	}
	return len(path)
}

// Canonical maps the patterns that match every path to one of them.
func Canonical(pattern string) string {
	if pattern == rootPrefix || pattern == "^/.*$" {
		return AnyPath
	}
	return pattern
}

var octal = regexp.MustCompile(`\\[0-3][0-7][0-7]`)

// ParsePath returns a path that Path, or dklb, would turn into the pattern.
// again is the pattern that Path makes of that path. An Exact path and a
// regular expression without operators have the same pattern, which is read as
// Exact.
func ParsePath(pattern string) (typ events.PathType, path, again string, ok bool) {
	body, anchored := strings.CutPrefix(pattern, "^")
	switch {
	case pattern != withoutNginx(pattern):
		return NginxRegexp, unescape(withoutNginx(pattern)), pattern, true
	case pattern == AnyPath, IsSpare(pattern):
		return events.ImplementationSpecific, "", pattern, true
	case pattern == rootPrefix:
		return events.Prefix, "/", pattern, true
	case anchored && strings.HasSuffix(body, prefixEnd):
		return events.Prefix, unescape(strings.TrimSuffix(body, prefixEnd)), pattern, true
	case !anchored || !strings.HasSuffix(body, "$"):
		return "", "", pattern, false
	}
	body = strings.TrimSuffix(body, "$")
	again, err := expression(body)
	if err != nil {
		again = pattern
	}
	typ = events.ImplementationSpecific
	if plain := octal.ReplaceAllString(body, ""); regexp.QuoteMeta(plain) == plain {
		typ = events.Exact
	}
	return typ, unescape(body), again, true
}

func unescape(text string) string {
	return octal.ReplaceAllStringFunc(text, func(escape string) string {
		code, _ := strconv.ParseUint(escape[1:], 8, 8) // octal matched it
		return string([]byte{byte(code)})
	})
}

func literal(text string) (string, error) {
	var out []byte
	for _, r := range text {
		if err := checkRune(r); err != nil {
			return "", err
		}
		out = appendChar(out, r)
	}
	return string(out), nil
}

// checkRune refuses what never reaches HAProxy as part of a path.
func checkRune(r rune) error {
	switch {
	case r == '?' || r == '#':
		return fmt.Errorf("a request's path ends before %q, so it would never match; leave that part out, or write %s",
			r, url.QueryEscape(string(r)))
	case r <= ' ' || r > '~':
		return fmt.Errorf("no request has %q in its path, so it would never match; remove it, or write %s",
			r, url.PathEscape(string(r)))
	}
	return nil
}

// appendChar writes an ASCII character so that it stands for itself. Octal is
// the one escape that HAProxy's parser hands on to the regular expression; it
// would decode hex first.
func appendChar(out []byte, r rune) []byte {
	if isAlphanumeric(r) || r == '/' || r == '_' || r == '-' {
		return append(out, byte(r))
	}
	return fmt.Appendf(out, `\%03o`, r)
}

func isAlphanumeric(r rune) bool {
	return r <= unicode.MaxASCII && unicode.In(r, unicode.Letter, unicode.Digit)
}
