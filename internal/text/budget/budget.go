// Package budget bounds the memory that replies take while they are being read,
// all together. A limit on each would be multiplied by the number of pools.
package budget

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
)

// ErrTooLarge is returned for a reply that is over its limit or the budget.
var ErrTooLarge = errors.New("the reply is too large")

// ErrSpent is the ErrTooLarge of a reply that may fit once others have ended.
var ErrSpent = fmt.Errorf("%w (over %d MiB, with the others that are being read)", ErrTooLarge, total>>20)

const (
	// free is how much of each reply is not counted, so that a small one passes
	// whatever the others do.
	free = 256 << 10
	// total is what all replies may take together beyond that.
	total = 64 << 20
)

// Budget is shared by the replies of one kind of server. The zero value is
// ready, and safe for concurrent use.
type Budget struct{ used atomic.Int64 }

// chunk holds part of a reply until its size is known. A buffer that grew with
// the reply would leave several times that size to the collector.
type chunk [64 << 10]byte

var chunks = sync.Pool{New: func() any { return new(chunk) }}

// Read reads a reply of at most limit bytes. With an error it also returns the
// start of the reply. If the budget is spent, Read fails instead of waiting,
// since the replies that use it may never end.
func (b *Budget) Read(r io.Reader, limit int) (string, error) { return b.ReadLike(r, limit, "") }

// ReadLike is Read, and allocates nothing if the reply is the likely text.
func (b *Budget) ReadLike(r io.Reader, limit int, likely string) (_ string, err error) {
	m := &meter{Reader: io.LimitReader(r, int64(limit)+1), budget: b}
	var parts []*chunk
	defer func() {
		b.used.Add(-m.charged)
		for _, c := range parts {
			chunks.Put(c)
		}
	}()
	size := 0
	for err == nil {
		if size == len(parts)*len(chunk{}) {
			parts = append(parts, chunks.Get().(*chunk))
		}
		var n int
		n, err = m.Read(parts[len(parts)-1][size%len(chunk{}):])
		size += n
	}
	switch {
	case size > limit:
		err = fmt.Errorf("%w (over %d KiB)", ErrTooLarge, limit>>10)
	case err == io.EOF: //nolint:errorlint // a wrapped EOF is not a clean end
		if size == len(likely) && startWith(parts, likely) {
			return likely, nil
		}
		return join(parts, size), nil
	}
	return join(parts, min(size, free)), err
}

// startWith reports whether some chunks, which are long enough, start with text.
func startWith(parts []*chunk, text string) bool {
	for _, c := range parts {
		n := min(len(c), len(text))
		if string(c[:n]) != text[:n] {
			return false
		}
		text = text[n:]
	}
	return true
}

// join returns the first bytes of some chunks.
func join(parts []*chunk, size int) string {
	var text strings.Builder
	text.Grow(size)
	for _, c := range parts {
		text.Write(c[:min(len(c), size-text.Len())])
	}
	return text.String()
}

type meter struct {
	io.Reader
	budget        *Budget
	read, charged int64
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	m.read += int64(n)
	if m.read <= free {
		return n, err
	}
	more := m.read - free - m.charged
	m.charged += more
	if m.budget.used.Add(more) > total {
		err = ErrSpent
	}
	return n, err
}
