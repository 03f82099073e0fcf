// Package budget bounds the memory that replies take while they are being read,
// all together. A limit on each would be multiplied by the number of pools.
package budget

import (
	"errors"
	"fmt"
	"io"
	"sync/atomic"
)

// ErrTooLarge is returned for a reply that was given up.
var ErrTooLarge = errors.New("the reply is too large")

const (
	// free is how much of each reply is not counted, so that a small one passes
	// whatever the others do.
	free = 256 << 10
	// total is shared by the rest of them.
	total = 64 << 20
)

// Budget is shared by the replies of one kind of server. The zero value is
// ready, and safe for concurrent use.
type Budget struct{ used atomic.Int64 }

// Read reads at most limit bytes, and returns what it could read even with an
// error. A reply that finds the budget spent fails instead of waiting, since
// those that hold it may never end.
func (b *Budget) Read(r io.Reader, limit int) ([]byte, error) {
	m := &meter{Reader: io.LimitReader(r, int64(limit)+1), budget: b}
	defer func() { b.used.Add(-m.charged) }()
	body, err := io.ReadAll(m)
	if len(body) > limit {
		err = fmt.Errorf("%w (over %d KiB)", ErrTooLarge, limit>>10)
	}
	return body, err
}

type meter struct {
	io.Reader
	budget        *Budget
	read, charged int64
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	if m.read += int64(n); m.read <= free {
		return n, err
	}
	more := m.read - free - m.charged
	if m.charged += more; m.budget.used.Add(more) > total {
		err = fmt.Errorf("%w (over %d MiB, with the others that are being read)", ErrTooLarge, total>>20)
	}
	return n, err
}
