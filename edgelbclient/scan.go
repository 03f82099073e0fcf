package edgelbclient

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// compactJSON validates JSON, and returns it without space between its tokens.
func compactJSON(data string) (string, error) {
	// Edge-LB's replies are compact already, and checking that is much quicker.
	if text := strings.TrimSuffix(data, "\n"); isCompact(text) && gjson.Valid(text) {
		return text, nil
	}
	compact := bytes.NewBuffer(make([]byte, 0, len(data)))
	if err := json.Compact(compact, []byte(data)); err != nil {
		return "", fmt.Errorf("read JSON: %w", err)
	}
	return compact.String(), nil
}

// isCompact reports whether text, which need not be valid, has no space outside its
// strings, and is shallow enough for gjson's recursion.
func isCompact(text string) bool {
	const maxDepth = 100
	for at, depth := 0, 0; at < len(text); at++ {
		switch c := text[at]; {
		case c == '"':
			at = closingQuote(text, at)
		case c == '{' || c == '[':
			depth++
			if depth > maxDepth {
				return false
			}
		case c == '}' || c == ']':
			depth--
		case c <= ' ':
			return false
		}
	}
	return true
}

// closingQuote returns where the string that opens at an offset closes, or the
// length of text if it does not.
func closingQuote(text string, at int) int {
	for at++; at < len(text); at++ {
		switch text[at] {
		case '"':
			return at
		case '\\':
			at++
		}
	}
	return len(text)
}

// scanner walks text that compactJSON has returned. gjson's own iterators find the
// end of a value before they enter it, and so read a pool once for each level.
type scanner struct {
	text string
	at   int
	// items counts those of the lists and maps that have been decoded.
	items int
}

// maxItems bounds the memory that a text decodes to: "{}," can stand for a struct
// of hundreds of bytes.
const maxItems = 500_000

func (s *scanner) count(items int) error {
	s.items += items
	if s.items > maxItems {
		return fmt.Errorf("the lists in the JSON have more than the limit of %d items", maxItems)
	}
	return nil
}

func (s *scanner) peek() byte { return s.text[s.at] }

// next enters an object or an array, or consumes a comma, and reports whether an
// item follows. If none does, the container has been left.
func (s *scanner) next() bool {
	c := s.peek()
	s.at++
	opens := c == '{' || c == '['
	if opens && (s.peek() == '}' || s.peek() == ']') {
		s.at++
		return false
	}
	return c != '}' && c != ']'
}

// key consumes a member's name and its colon, and returns the name with its quotes.
func (s *scanner) key() string {
	raw := s.text[s.at : closingQuote(s.text, s.at)+1]
	s.at += len(raw) + len(":")
	return raw
}

// value consumes a value and returns it.
func (s *scanner) value() string {
	text, at := s.text, s.at
	switch text[at] {
	case '"':
		at = closingQuote(text, at) + 1
	case '{', '[':
		for depth := 0; depth > 0 || at == s.at; at++ {
			switch text[at] {
			case '"':
				at = closingQuote(text, at)
			case '{', '[':
				depth++
			case '}', ']':
				depth--
			}
		}
	default:
		for at < len(text) && text[at] != ',' && text[at] != '}' && text[at] != ']' {
			at++
		}
	}
	raw := text[s.at:at]
	s.at = at
	return raw
}

// itemsLeft returns how many items of the present array are still to come, from
// the one that starts here, and moves nowhere.
func (s scanner) itemsLeft() (n int) {
	for more := true; more; more = s.next() {
		s.value()
		n++
	}
	return n
}

// valueLike is value, and is quicker if the value is the given object.
func (s *scanner) valueLike(object string) string {
	if object != "" && s.skip(object) {
		return object
	}
	return s.value()
}

// skip consumes an object if it comes next, and reports whether it did.
func (s *scanner) skip(object string) bool {
	found := strings.HasPrefix(s.text[s.at:], object)
	if found {
		s.at += len(object)
	}
	return found
}

// unquote returns what a JSON string says.
func unquote(raw string) string {
	if strings.IndexByte(raw, '\\') >= 0 {
		return gjson.Parse(raw).Str
	}
	return raw[1 : len(raw)-1]
}
