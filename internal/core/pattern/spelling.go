package pattern

import (
	"fmt"
	"net/url"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/events"
)

// HAProxy compares a path as it was sent, but a server decodes and cleans it
// first. These patterns find what a server may take for another path. They are
// to be matched without regard to case, and none of them can backtrack far.

const (
	// DotSegment finds a "." or ".." segment, which may lead anywhere.
	DotSegment = `[/\134](\056|%2e){1,2}([/\134;]|%2f|%5c|%3b|$)|%(2f|5c)(\056|%2e){1,2}([/\134;]|%2f|%5c|%3b|$)`
	// Respelt finds double slashes, parameters, backslashes and escapes of
	// unreserved characters, of either slash and of the percent sign.
	Respelt = `//|[;\134]|%(2[5d-f]|3[0-9]|[46][1-9a-f]|5[0-9acf]|7[0-9ae])`

	// oddSlash is what some servers read as the end of a segment.
	oddSlash = `\134|%2f|%5c|%3b|;[^/]*/`
	// maxStem bounds a pattern's length. A shorter stem only matches more.
	maxStem = 100
)

// Stem returns the text that starts every path which a pattern matches.
func Stem(pattern string) string {
	re, err := regexp.Compile(strings.TrimPrefix(withoutNginx(pattern), "^"))
	if err != nil {
		return ""
	}
	stem, _ := re.LiteralPrefix()
	return stem
}

// Spellings returns a pattern for every spelling of a path of that type. For
// ImplementationSpecific, path is a Stem, which anything may follow.
func Spellings(typ events.PathType, path string) string {
	if decoded, err := url.PathUnescape(path); err == nil {
		path = decoded
	}
	var end string
	switch {
	case len(path) > maxStem:
		path = path[:maxStem]
	case typ == events.Exact:
		end = "/*(" + oddSlash + "|;|$)"
	case typ == events.Prefix:
		end = "(" + oddSlash + "|[/;]|$)"
	}

	// After an odd slash the rest is not looked at, which keeps the match linear.
	out := []byte("^")
	open := 0
	for segment := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		out = append(out, "(/*("+oddSlash+")|/+"...)
		open++
		for _, c := range []byte(segment) {
			out = appendSpellings(out, c)
		}
	}
	return string(out) + end + strings.Repeat(")", open)
}

// WordSpellings returns a pattern that finds, in any spelling, a word that every
// match of a pattern has after its stem. It returns "" if there is none.
func WordSpellings(pattern string) string {
	re, err := syntax.Parse(strings.TrimPrefix(withoutNginx(pattern), "^"), syntax.Perl)
	// The digits of an escape are no word: the byte itself may be sent.
	if err != nil || strings.Contains(pattern, `\045`) {
		return ""
	}
	if re.Op == syntax.OpConcat && re.Sub[0].Op == syntax.OpLiteral {
		re.Sub = re.Sub[1:]
	}
	words := requiredWords(re)
	if len(words) == 0 || len(strings.Join(words, "")) > maxStem {
		return ""
	}
	out := []byte("%25") // what is escaped twice may be any word
	for _, word := range words {
		out = append(out, '|')
		for _, c := range []byte(word) {
			out = appendSpellings(out, c)
		}
	}
	return string(out)
}

var plainWord = regexp.MustCompile(`[A-Za-z0-9_.-]+`)

// requiredWords returns words of which every match has at least one, or nil.
func requiredWords(re *syntax.Regexp) (words []string) {
	switch re.Op {
	case syntax.OpLiteral:
		for _, found := range plainWord.FindAllString(string(re.Rune), -1) {
			words = rarer(words, []string{found})
		}
	case syntax.OpCapture, syntax.OpPlus, syntax.OpConcat:
		for _, sub := range re.Sub {
			words = rarer(words, requiredWords(sub))
		}
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			some := requiredWords(sub)
			if some == nil {
				return nil
			}
			words = append(words, some...)
		}
	}
	return words
}

// rarer returns the list whose shortest word is the longer.
func rarer(a, b []string) []string {
	byLength := func(x, y string) int { return len(x) - len(y) }
	if a == nil || (b != nil && len(slices.MinFunc(b, byLength)) > len(slices.MinFunc(a, byLength))) {
		return b
	}
	return a
}

// appendSpellings writes a byte as itself or as an escape, in either case.
func appendSpellings(out []byte, c byte) []byte {
	const caseBit = 0x20
	if lower := c | caseBit; lower >= 'a' && lower <= 'z' {
		return fmt.Appendf(out, "(%c|%%[%x%x]%x)", lower, (lower-caseBit)>>4, lower>>4, lower&0xf)
	}
	out = appendChar(append(out, '('), rune(c))
	return fmt.Appendf(out, "|%%%02x)", c)
}

// HostSpellings returns a pattern for these checked hosts, with whatever follows
// a colon. It is to be matched without regard to case.
func HostSpellings(hosts ...string) string { return "^" + anyHostOf(hosts) + "[.]*(:|$)" }
