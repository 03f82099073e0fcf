package annotation

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// Messages end up in Events and in the log, so their number and the amount of
// a user's text in them are bounded.
const (
	maxErrors   = 3
	maxWarnings = 8
	maxQuoted   = 64
)

// report collects what is wrong with an object's annotations.
type report struct {
	errors   []string
	failures int
	warnings []string
}

func (r *report) fail(format string, args ...any) {
	r.failures++
	if r.failures <= maxErrors {
		r.errors = append(r.errors, fmt.Sprintf(format, args...))
	}
}

func (r *report) warn(format string, args ...any) {
	if len(r.warnings) < maxWarnings {
		r.warnings = append(r.warnings, fmt.Sprintf(format, args...))
	}
}

func (r *report) err() error {
	if r.failures == 0 {
		return nil
	}
	text := strings.Join(r.errors, ". Also: ")
	if more := r.failures - len(r.errors); more > 0 {
		text += fmt.Sprintf(" (and %d more)", more)
	}
	return errors.New(text)
}

// quote makes a user's text safe and short enough for a message.
func quote(text string) string {
	if len(text) <= maxQuoted {
		return fmt.Sprintf("%q", text)
	}
	end := maxQuoted
	for end > maxQuoted-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return fmt.Sprintf("%q...", text[:end])
}
