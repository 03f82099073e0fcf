package textfile

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

var yamlMessage = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)

// YAMLError rewords a YAML library's error about text, with the line and the
// likely cause.
func YAMLError(err error, text []byte) *Error {
	parts := yamlMessage.FindStringSubmatch(err.Error())
	problem := parts[2]
	lineOf := func(offset int) int { return 1 + bytes.Count(text[:max(offset, 0)], []byte("\n")) }
	// The library gives no line for these two, and its message for the first
	// quotes text that may be a Secret's.
	if rest, ok := strings.CutPrefix(problem, "unknown anchor '"); ok {
		anchor, _, _ := strings.Cut(rest, "'")
		return &Error{lineOf(bytes.Index(text, []byte("*"+anchor))), "not valid YAML: an alias has no anchor; put a value that starts with * in quotes"}
	}
	if strings.HasPrefix(problem, "control characters") {
		offset := bytes.IndexFunc(text, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) })
		return &Error{lineOf(offset), "not valid YAML: there is a control character, such as a terminal's colour code; remove it"}
	}
	// Nor does it number the first line.
	line, _ := strconv.Atoi(parts[1])
	line = max(line, 1)
	lines := bytes.SplitN(text, []byte("\n"), line+2)
	near := bytes.Join(lines[min(max(line-2, 0), len(lines)):min(line+1, len(lines))], nil)
	hint := "check the indentation and the quotes from here on"
	switch {
	case bytes.Contains(near, []byte("```")):
		hint = "remove the Markdown code fence"
	case bytes.ContainsRune(near, '\u00a0'):
		hint = "replace the no-break spaces around this line with plain ones"
	case bytes.ContainsRune(near, '\t'):
		hint = "indent with spaces, not tabs"
	}
	return &Error{line, "not valid YAML: " + problem + "; " + hint}
}
