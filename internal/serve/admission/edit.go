package admission

import (
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
)

// withName returns an object's valid dklb-config with a pool's name in it, and
// every other byte as it was. Encoding the document again would lose its layout,
// so small edits are tried until the parser confirms that one changes the name
// and nothing else.
func withName(obj events.Object, name string) (string, bool) {
	meaning := func(text string) (annotation.Config, error) {
		obj.Annotations = map[string]string{annotation.ConfigKey: text}
		config, err := annotation.Parse(&obj)
		config.Warnings = nil // they hold line numbers
		config.Paths = 0      // a first dklb-config changes it
		return config, err
	}
	text := obj.Annotations[annotation.ConfigKey]
	want, _ := meaning(text)
	want.Pool = name
	for _, edited := range edits(text, name) {
		if got, err := meaning(edited); err == nil && reflect.DeepEqual(got, want) {
			return edited, true
		}
	}
	return "", false
}

var (
	nameEntry = regexp.MustCompile(`(?i)\bname(["']?)[ \t]*:([ \t]*(?:"[^"\r\n]*"|'[^'\r\n]*'|[^\s,}#]+))?`)
	// firstContent finds the first line that is no comment and no marker, with
	// its indentation.
	firstContent = regexp.MustCompile(`(?m)^\x{feff}?([ \t]*)(?:--- +)?([^\s#%\x{feff}-][^\s#]*)`)
	// plainName cannot be taken for a number or a boolean.
	plainName = regexp.MustCompile(`^[a-z].*-`)
)

// maxEntries bounds the work on a text that is full of "name:".
const maxEntries = 32

func edits(text, name string) (edited []string) {
	quoted := strconv.Quote(name)
	if !plainName.MatchString(name) {
		name = quoted
	}
	splice := func(from, to int, with string) { edited = append(edited, text[:from]+with+text[to:]) }

	for _, at := range nameEntry.FindAllStringSubmatchIndex(text, maxEntries) {
		from, value := at[1], name
		if at[4] >= 0 {
			from = at[4]
		}
		if at[3] > at[2] {
			value = quoted // a key in quotes may be JSON
		}
		splice(from, at[1], " "+value)
	}

	newline := "\n"
	if strings.Contains(text, "\r\n") {
		newline = "\r\n"
	}
	entry := "name: " + name
	indent := ""
	first := firstContent.FindStringSubmatchIndex(text)
	if first != nil {
		indent = text[first[2]:first[3]]
	}
	if first != nil && text[first[4]] == '{' {
		inside := first[4] + 1
		comma := ","
		if strings.HasPrefix(strings.TrimSpace(text[inside:]), "}") {
			comma = ""
		}
		splice(inside, inside, `"name": `+quoted+comma)
		return edited
	}

	// At the end it leaves the other lines their numbers.
	if text == "" || strings.HasSuffix(text, "\n") {
		splice(len(text), len(text), indent+entry+newline)
	} else {
		splice(len(text), len(text), newline+indent+entry+newline)
	}
	if first != nil {
		splice(first[4], first[4], entry+newline+indent)
		splice(first[4], first[5], entry) // the document is a null
	}
	return edited
}
