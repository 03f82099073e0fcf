package display

import (
	"fmt"
	"slices"
	"strings"
)

// Join separates the parts that are not empty with commas.
func Join(parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), ", ")
}

// Labelled returns the label and the value, or "" if there is no value.
func Labelled(label, value string) string {
	if value == "" {
		return ""
	}
	return label + " " + value
}

// Aside returns a person's own words, quoted and in parentheses, to append to a
// sentence. It returns "" if there are none.
func Aside(words string) string {
	if words == "" {
		return ""
	}
	return fmt.Sprintf(" (%q)", words)
}
