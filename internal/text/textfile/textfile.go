// Package textfile reads text in UTF-8, with or without a byte-order mark, or
// in UTF-16 with one.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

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

// Decode returns data as UTF-8 with no byte-order mark. Line endings stay as
// they are. Any error is an [*Error].
func Decode(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), data)
	// UTF-16 with no mark is often valid UTF-8, full of NULs.
	if good, _, hasNUL := bytes.Cut(text, []byte{0}); err != nil || hasNUL {
		line := 1 + bytes.Count(good, []byte("\n"))
		return nil, &Error{Line: line, Reason: "is neither UTF-8 nor UTF-16, or is UTF-16 with no byte-order mark; save it again, as UTF-8"}
	}
	return text, nil
}
