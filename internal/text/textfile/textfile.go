// Package textfile reads text as editors and shells save it: in UTF-8 with or
// without a byte-order mark, or in UTF-16 with one, with any kind of line ending.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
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
		return nil, &Error{Reason: fmt.Sprintf("is larger than the limit of %d KiB; check that it is the right file, or split it", limit>>10)}
	}
	return Decode(data)
}

// Decode returns data as UTF-8 with line feeds and no byte-order marks. It
// never modifies data. Any error is an [*Error].
func Decode(data []byte) ([]byte, error) {
	// The decoders replace what is malformed, and never fail.
	data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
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
			return nil, &Error{Line: n, Reason: "holds a NUL byte, so it is binary, half written, UTF-32, or UTF-16 with no byte-order mark; save it again, as UTF-8"}
		}
		if !utf8.Valid(line) {
			break
		}
	}
	return nil, &Error{Line: n, Reason: "is neither UTF-8 nor UTF-16; save it again, as UTF-8"}
}

// replace is bytes.ReplaceAll without the copy when there is nothing to do.
func replace(data []byte, old, with string) []byte {
	if !bytes.Contains(data, []byte(old)) {
		return data
	}
	return bytes.ReplaceAll(data, []byte(old), []byte(with))
}
