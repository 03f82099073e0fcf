package pattern

import (
	"regexp"
	"strings"

	"github.com/edgesync/edgesync/events"
)

// Style says what an Ingress means by its ImplementationSpecific paths.
type Style int

const (
	// Common reads a path as other controllers do: as a prefix, unless it is
	// clearly a regular expression.
	Common Style = iota
	// Dklb reads a path as a regular expression, except that "/" takes the whole
	// host unless the Ingress has a default backend.
	Dklb
	// AllPrefixes reads every path as a prefix.
	AllPrefixes
	// AllRegexps reads every path as a regular expression.
	AllRegexps
	// Nginx reads a path as an NginxRegexp, even a Prefix or an Exact one if it is
	// clearly a regular expression.
	Nginx
)

// regexpSyntax finds what has no use in a literal path. Dots, plus signs, dollar
// signs and parentheses alone do occur in real ones.
var regexpSyntax = regexp.MustCompile(`[*?|^\[\\]|[.)]\+|/\(|\(/|\{\d+(,\d*)?\}|\$$`)

func isNginxRegexp(path events.Path) bool {
	if path.Path == "" || path.Path == "/" || strings.HasPrefix(path.Path, ChallengePrefix) {
		return false
	}
	return path.Type == events.ImplementationSpecific || regexpSyntax.MatchString(path.Path)
}

// Read returns a path of the Ingress with the type that its style gives it. One
// that stays ImplementationSpecific is a regular expression, or empty.
func (s Style) Read(ing *events.Ingress, path events.Path) events.Path {
	if s == Nginx && isNginxRegexp(path) {
		path.Type = NginxRegexp
	}
	if path.Type != events.ImplementationSpecific || path.Path == "" {
		return path
	}
	prefix := path.Path
	if strings.HasSuffix(prefix, "/*") {
		prefix = strings.TrimSuffix(prefix, "*")
	}
	var isPrefix bool
	switch s {
	case Common, Nginx:
		isPrefix = !regexpSyntax.MatchString(prefix)
	case Dklb:
		isPrefix = path.Path == "/" && ing.Default == nil
	case AllPrefixes:
		isPrefix = true
	}
	if isPrefix {
		path.Type, path.Path = events.Prefix, prefix
	}
	return path
}
