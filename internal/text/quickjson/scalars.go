package quickjson

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"
)

func skip(text []byte, prefix string) (rest []byte, ok bool) {
	if len(text) < len(prefix) || string(text[:len(prefix)]) != prefix {
		return nil, false
	}
	return text[len(prefix):], true
}

func readBool(text []byte, v reflect.Value) ([]byte, bool) {
	if rest, ok := skip(text, "true"); ok {
		v.SetBool(true)
		return rest, true
	}
	return skip(text, "false")
}

// readInteger leaves a fraction or an exponent to its caller, who gives up.
func readInteger(text []byte, v reflect.Value) ([]byte, bool) {
	const maxDigits = 18 // they fit an int64
	sign := int64(1)
	if rest, negative := skip(text, "-"); negative {
		sign, text = -1, rest
	}
	var n int64
	var digits int
	for ; digits < len(text) && text[digits]-'0' <= 9; digits++ {
		n = 10*n + int64(text[digits]-'0')
	}
	switch {
	case digits == 0 || digits > maxDigits || digits > 1 && text[0] == '0':
		return nil, false
	case v.CanInt() && !v.OverflowInt(sign*n):
		v.SetInt(sign * n)
	case v.CanUint() && sign > 0 && !v.OverflowUint(uint64(n)):
		v.SetUint(uint64(n))
	default:
		return nil, false
	}
	return text[digits:], true
}

func readFloat(text []byte, v reflect.Value) ([]byte, bool) {
	rest := bytes.TrimLeft(text, "0123456789+-.eE")
	number := text[:len(text)-len(rest)]
	f, err := strconv.ParseFloat(string(number), 64)
	v.SetFloat(f)
	return rest, err == nil && json.Valid(number)
}

func readTime(text []byte, v reflect.Value) ([]byte, bool) {
	if len(text) == 0 || text[0] != '"' {
		return nil, false
	}
	end := 1 + plainRun(text[1:])
	if end == len(text) || text[end] != '"' {
		return nil, false
	}
	return text[end+1:], v.Addr().Interface().(*time.Time).UnmarshalJSON(text[:end+1]) == nil
}

// isPlain tells the ASCII that stands for itself in a string.
var isPlain = func() (table [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()

func plainRun(text []byte) int {
	for i, c := range text {
		if !isPlain[c] {
			return i
		}
	}
	return len(text)
}

func readString(text []byte, v reflect.Value) ([]byte, bool) {
	text, ok := skip(text, `"`)
	if n := plainRun(text); n < len(text) && text[n] == '"' {
		v.SetString(string(text[:n]))
		return text[n+1:], true
	}
	for s := make([]byte, 0, 512); ok; {
		n := plainRun(text)
		s = append(s, text[:n]...)
		text = text[n:]
		if len(text) == 0 {
			break
		}
		var r rune
		switch text[0] {
		case '"':
			v.SetString(string(s))
			return text[1:], true
		case '\\':
			r, text, ok = readEscape(text[1:])
		default:
			r, n = utf8.DecodeRune(text)
			text = text[n:]
			ok = n > 1
		}
		s = utf8.AppendRune(s, r)
	}
	return nil, false
}

// readEscape reads what follows a backslash.
func readEscape(text []byte) (r rune, rest []byte, ok bool) {
	const letters, meanings = `"\/bfnrt`, "\"\\/\b\f\n\r\t"
	if len(text) == 0 {
		return 0, nil, false
	}
	if text[0] == '"' { // a pool's document has one every few bytes
		return '"', text[1:], true
	}
	if i := strings.IndexByte(letters, text[0]); i >= 0 {
		return rune(meanings[i]), text[1:], true
	}
	digits, isCode := bytes.CutPrefix(text, []byte("u"))
	if !isCode || len(digits) < 4 {
		return 0, nil, false
	}
	code, err := strconv.ParseUint(string(digits[:4]), 16, 16)
	return rune(code), digits[4:], err == nil && !utf16.IsSurrogate(rune(code))
}
