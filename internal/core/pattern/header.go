package pattern

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// HeaderValue returns the pattern for one value of a header, and no other.
func HeaderValue(value string) string {
	out := []byte("^")
	for _, b := range []byte(value) {
		out = appendChar(out, rune(b))
	}
	return string(append(out, '$'))
}

// Header returns the pattern for the values in which a regular expression is
// found. Like a path's, it is safe in haproxy.cfg and cannot stall HAProxy.
func Header(expression string) (string, error) {
	tree, err := parse(expression)
	if err != nil {
		return "", withoutPathAdvice(err)
	}
	e := emitter{header: true}
	e.emit(tree)
	if err := cmp.Or(e.err, checkTree(tree, automaton{header: true})); err != nil {
		return "", withoutPathAdvice(err)
	}
	text := string(e.out)
	if len(text) > maxPattern {
		return "", fmt.Errorf("it is %d bytes long once escaped, and the limit is %d; shorten it", len(text), maxPattern)
	}
	if rest, found := strings.CutPrefix(text, "-"); found {
		text = `\055` + rest // HAProxy would read a flag
	}
	return cmp.Or(text, "^"), nil
}

func withoutPathAdvice(err error) error {
	text, _, _ := strings.Cut(err.Error(), ", or use pathType")
	return errors.New(strings.ReplaceAll(text, "path", "header"))
}
