package pattern

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/edgesync/edgesync/events"
)

var (
	// globStar is a star that follows a plain character, and so repeats just that.
	globStar = regexp.MustCompile(`(^|[^\\])[/\w-]\*|^/\*`)
	// queryPart looks like the start of a query.
	queryPart = regexp.MustCompile(`\w\?\w+=`)
	// placeholder is how web frameworks write a variable segment.
	placeholder = regexp.MustCompile(`/(\{[A-Za-z_]\w*\}|:[A-Za-z_]\w*)(/|$)`)
	// openOrAnchored finds a sign that the author chose where the expression
	// ends: ".*", a final "$" or an escaped dot.
	openOrAnchored = regexp.MustCompile(`\.[*+]|\$\)*$|\\\.`)
)

// Doubt says how a path of the Ingress probably differs from what its author
// meant, and what to write instead. It returns "" if the path looks deliberate.
func (s Style) Doubt(ing *events.Ingress, typed events.Path) string {
	read := s.Read(ing, typed)
	text := read.Path
	switch {
	case placeholder.MatchString(text):
		return "a path has no variable segments; write the fixed part before it as a prefix"
	case read.Type == NginxRegexp:
		return ""
	case read.Type != events.ImplementationSpecific:
		return literalDoubt(read)
	case globStar.MatchString(text):
		return fmt.Sprintf("in a regular expression, * only repeats the character before it; write %q",
			strings.ReplaceAll(strings.ReplaceAll(text, ".*", "*"), "*", ".*"))
	case queryPart.MatchString(text):
		return "a request's path ends before its query; leave that part out"
	case s == AllRegexps, text == "", text == "/", openOrAnchored.MatchString(text), namesOneThing(text):
		return ""
	}
	return fmt.Sprintf("it is a regular expression for the whole path, so nothing below it matches; write %q for that, or %q if this is meant",
		withAllBelow(text), text+"$")
}

func literalDoubt(read events.Path) string {
	switch {
	case !regexpSyntax.MatchString(read.Path):
		return ""
	case strings.HasSuffix(read.Path, "/*"):
		return fmt.Sprintf("with pathType %s, * stands for itself; write %q with pathType Prefix", read.Type, strings.TrimSuffix(read.Path, "*"))
	}
	return fmt.Sprintf("it is read as pathType %s, in which every character stands for itself; "+
		"a regular expression needs pathType ImplementationSpecific, and edgesync.dcos.io/paths must not say prefix", read.Type)
}

// namesOneThing reports whether a path is that of a file or a challenge, below
// which there is nothing.
func namesOneThing(text string) bool {
	isChallenge := strings.HasPrefix(text, ChallengePrefix) && text != ChallengePrefix
	return isChallenge || len(path.Ext(text)) > 1
}

func withAllBelow(text string) string {
	if strings.HasSuffix(text, "/") {
		return text + ".*"
	}
	return text + "(/.*)?"
}

// NearMiss explains why a path of the Ingress does not take a request that
// almost matches it. For any other request it returns "".
func (s Style) NearMiss(ing *events.Ingress, typed events.Path, request string) string {
	read := s.Read(ing, typed)
	start := read.Path
	if at := strings.IndexAny(start, `*?|^[\({:$`); at >= 0 {
		start = strings.TrimSuffix(start[:at], ".")
	}
	start = strings.TrimRight(start, "/")
	doubt := s.Doubt(ing, typed)
	switch {
	case !strings.HasPrefix(strings.ToLower(request), strings.ToLower(start)):
		return ""
	case read.Type == NginxRegexp:
		return doubt
	case !strings.HasPrefix(request, start):
		return "paths are case-sensitive"
	case doubt != "":
		return doubt
	case start == "" && read.Path != "/":
		return "" // every request would come near
	case read.Type == events.Exact:
		return "an Exact path takes nothing but itself"
	case read.Type == events.Prefix:
		return "a prefix takes whole segments"
	}
	return "it is a regular expression, which has to match the whole path"
}
