package archive

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/text/textfile"
	"github.com/edgesync/edgesync/store"
)

// A record's line ends with these, and the hash in hex between them.
const (
	beforeHash = `,"hash":"`
	afterHash  = `"}`
	hashSuffix = len(beforeHash) + 2*len(store.Hash{}) + len(afterHash)
)

// AppendLine appends a record's line in an export or a segment. That is its JSON
// with the hash as a last field, so the rest is the text that was hashed.
func AppendLine(lines, text []byte, hash store.Hash) []byte {
	return fmt.Appendf(lines, "%s"+beforeHash+"%s"+afterHash+"\n", bytes.TrimSuffix(text, []byte("}")), hash)
}

// parseLine reads a line, without its end. It does not check the hash.
func parseLine(line []byte) (record store.Record, err error) {
	end := max(0, len(line)-hashSuffix)
	digits, opened := bytes.CutPrefix(line[end:], []byte(beforeHash))
	digits, closed := bytes.CutSuffix(digits, []byte(afterHash))
	if !opened || !closed || record.Hash.UnmarshalText(digits) != nil {
		return record, errors.New("it does not end with a hash")
	}
	record.JSON = slices.Concat(line[:end], []byte("}"))
	record.Event, err = events.Decode(record.JSON)
	return record, err
}

func headOf(r *store.Record) store.Head { return store.Head{Seq: r.Seq, Time: r.Time, Hash: r.Hash} }

// WalkExport visits the head at each line of an export that follows the line
// before, and gives a [store.DamageError] at the first that does not. If the
// export starts after record 1, nothing can check its first line.
func WalkExport(ctx context.Context, export io.Reader, visit func(store.Head)) error {
	lines := textfile.NewScanner(export, maxSegment)
	var head store.Head
	for number := 1; lines.Scan() && ctx.Err() == nil; number++ {
		if len(lines.Bytes()) == 0 {
			continue
		}
		record, err := parseLine(lines.Bytes())
		if err != nil {
			return &store.DamageError{Reason: fmt.Sprintf("line %d is not a record: %v", number, err)}
		}
		startsLate := head.Seq == 0 && record.Seq > 1
		if err := record.Follows(head); err != nil && !startsLate {
			return err
		}
		head = headOf(&record)
		visit(head)
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return &store.DamageError{Reason: fmt.Sprintf("a line is longer than the limit of %d MiB", maxSegment>>20)}
	}
	return errors.Join(lines.Err(), ctx.Err())
}
