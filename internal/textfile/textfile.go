// Package textfile reads text as editors and shells save it: with or without
// a byte-order mark, in UTF-8 or UTF-16, with any kind of line ending.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

const byteOrderMark = "\uFEFF"

// Error says why some bytes cannot be taken as text. It never quotes them.
type Error struct {
	// Line is 0 if the fault is not on one line.
	Line   int
	Reason string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Reason
	}
	return fmt.Sprintf("line %d: %s", e.Line, e.Reason)
}

// ReadFile is [Read] on the file at path. Its errors name the file.
func ReadFile(path string, limit int) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	text, err := Read(f, limit)
	if _, ok := errors.AsType[*Error](err); ok {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return text, err
}

// Read returns the [Decode] of all that r holds, and refuses more than limit
// bytes.
func Read(r io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if err != nil {
		return nil, err
	}
	if len(data) > limit {
		return nil, &Error{Reason: fmt.Sprintf("is larger than the limit of %d bytes", limit)}
	}
	return Decode(data)
}

// Decode returns data as UTF-8 with line feeds and no byte-order marks. The
// result may share memory with data, which is never modified. Any error is an
// [*Error].
func Decode(data []byte) ([]byte, error) {
	if enc, unit := wideEncoding(data); enc != nil {
		decoded, err := enc.NewDecoder().Bytes(data)
		if err != nil || len(data)%unit != 0 {
			return nil, &Error{Reason: fmt.Sprintf("is UTF-%d that ends in mid-character; save it again, as UTF-8", unit*8)}
		}
		data = decoded
	}
	data = bytes.TrimPrefix(data, []byte(byteOrderMark))
	data = replace(data, "\r\n", "\n")
	data = replace(data, "\r", "\n")
	// Files that were joined with cat carry their marks along.
	data = replace(data, "\n"+byteOrderMark, "\n")

	if utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 {
		return data, nil
	}
	n := 0
	for line := range bytes.Lines(data) {
		n++
		if bytes.IndexByte(line, 0) >= 0 {
			return nil, &Error{Line: n, Reason: "holds a NUL byte, so it is binary or half written; save it again, as UTF-8"}
		}
		if !utf8.Valid(line) {
			break
		}
	}
	return nil, &Error{Line: n, Reason: "is neither UTF-8 nor UTF-16; save it again, as UTF-8"}
}

// wideEncoding recognises UTF-16 and UTF-32 by their marks, and unmarked
// UTF-16 by the zero bytes of two leading ASCII characters. It also returns
// the size of a code unit.
func wideEncoding(data []byte) (encoding.Encoding, int) {
	starts := func(mark string) bool { return bytes.HasPrefix(data, []byte(mark)) }
	zeroAt := func(i int) bool {
		return len(data) >= 4 && data[i] == 0 && data[i+2] == 0 && data[1-i] != 0 && data[3-i] != 0
	}
	switch {
	case starts("\xff\xfe\x00\x00"):
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), 4
	case starts("\x00\x00\xfe\xff"):
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM), 4
	case starts("\xff\xfe"), zeroAt(1):
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), 2
	case starts("\xfe\xff"), zeroAt(0):
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), 2
	}
	return nil, 1
}

// replace is bytes.ReplaceAll without the copy when there is nothing to do.
func replace(data []byte, old, with string) []byte {
	if !bytes.Contains(data, []byte(old)) {
		return data
	}
	return bytes.ReplaceAll(data, []byte(old), []byte(with))
}
