// Package auditlog reads Kubernetes audit logs, and keeps of each request only
// who sent it, when, and which version of which object it left.
package auditlog

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/edgesync/edgesync/internal/text/textfile"
)

// maxLine leaves room for the response to the deletion of a collection.
const maxLine = 64 << 20

// Totals describes a file that has been read.
type Totals struct {
	// Lines counts the audit events, whatever they are about.
	Lines int
	// CutShort says that the last line is incomplete, as in a file that is being
	// written.
	CutShort bool
}

// Read streams an audit log in JSON lines, gzipped or not, and calls visit for each
// successful write to an object of a kind that the log holds, and for each deletion
// of a namespace. Its errors never quote the file, which may hold Secrets.
func Read(ctx context.Context, r io.Reader, visit func(Write)) (totals Totals, err error) {
	text, err := decompress(r)
	if err != nil {
		return totals, err
	}
	lines := textfile.NewScanner(transform.NewReader(text, unicode.BOMOverride(transform.Nop)), maxLine)
	unterminated := false
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		unterminated = atEOF && bytes.IndexByte(data, '\n') < 0
		return bufio.ScanLines(data, atEOF)
	})

	number := 1
	for ; ctx.Err() == nil && lines.Scan(); number++ {
		line := bytes.TrimSpace(lines.Bytes())
		if len(line) == 0 {
			continue
		}
		writes, err := parse(line)
		if err != nil && lines.Err() != nil {
			break // a failed read has cut the line
		}
		if errors.Is(err, errNotJSON) && unterminated && totals.Lines > 0 {
			totals.CutShort = true
			break
		}
		if err != nil {
			return totals, fmt.Errorf("line %d %w", number, err)
		}
		totals.Lines++
		for _, write := range writes {
			visit(write)
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return totals, fmt.Errorf("line %d is longer than the limit of %d MiB; remove it from a copy of the file", number, maxLine>>20)
	case err != nil:
		return totals, fmt.Errorf("read line %d: %w; check that the file is whole", number, err)
	}
	return totals, ctx.Err()
}

func decompress(r io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(r)
	magic, err := buffered.Peek(2)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if string(magic) != "\x1f\x8b" {
		return buffered, nil
	}
	return gzip.NewReader(buffered)
}
