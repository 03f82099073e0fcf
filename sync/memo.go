package sync

import (
	"hash/maphash"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/redact"
)

// seed keeps anyone from choosing pools whose sums are equal.
var seed = maphash.MakeSeed()

// sumOf is the same for two reads that brought the same text.
func sumOf(live *edgelbclient.Pool) uint64 { return maphash.String(seed, live.Source()) }

// textMemo remembers the redacted text of the last pool that was read. Most reads
// bring nothing new, and one of them lies before every write.
type textMemo struct {
	sum  uint64
	last string
}

// text is [redact.Text] for a pool that is as it was read.
func (m *textMemo) text(live *edgelbclient.Pool) (text string, err error) {
	sum := sumOf(live)
	if m.last != "" && sum == m.sum {
		return m.last, nil
	}
	if text, err = redact.Text(live); err == nil {
		m.sum, m.last = sum, text
	}
	return text, err
}
