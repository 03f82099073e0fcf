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
)

// regexpSyntax finds what has no use in a literal path. Dots, plus signs, dollar
// signs and parentheses alone do occur in real ones.
var regexpSyntax = regexp.MustCompile(`[*?|^\[\\]|[.)]\+|/\(|\(/|\{\d+(,\d*)?\}|\$$`)

// Read returns a path of the Ingress with the type that its style gives it. One
// that stays ImplementationSpecific is a regular expression, or empty.
func (s Style) Read(ing *events.Ingress, path events.Path) events.Path {
	if path.Type != events.ImplementationSpecific || path.Path == "" {
		return path
	}
	prefix := path.Path
	if strings.HasSuffix(prefix, "/*") {
		prefix = strings.TrimSuffix(prefix, "*")
	}
	var isPrefix bool
	switch s {
	case Common:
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
