package events

import (
	"fmt"
	"strings"

	"github.com/zeebo/xxh3"
)

// Document is the JSON text of a pool, either whole or as a difference from
// the document of an earlier event.
type Document struct {
	// Digest is the 64-bit XXH3 of the whole text, in hex. It shows that the
	// pieces were put together rightly. The log's chain guards the pieces.
	Digest string `json:"digest"`
	// Base is the event whose document the pieces copy from, or 0 if they copy
	// nothing.
	Base   Seq     `json:"base,omitempty"`
	Pieces []Piece `json:"pieces"`
}

// Piece is the next stretch of a document: Len bytes of the base from offset
// At, followed by Text.
type Piece struct {
	At   int    `json:"at,omitempty"`
	Len  int    `json:"len,omitempty"`
	Text string `json:"text,omitempty"`
}

// Document returns the pool document that the event carries, or nil.
func (e *Event) Document() *Document {
	switch {
	case e.Intent != nil:
		return e.Intent.Document
	case e.Live != nil:
		return e.Live.Document
	}
	return nil
}

// Whole returns a document that needs no base.
func Whole(text string) *Document {
	return &Document{Digest: digest(xxh3.HashString(text)), Pieces: []Piece{{Text: text}}}
}

// Size estimates how many bytes the document adds to the log.
func (d *Document) Size() int {
	size := 0
	for _, p := range d.Pieces {
		size += minCopy + len(p.Text)
	}
	return size
}

// Expand returns the text of the last document in chain. The first must need
// no base, and each later one must have the one before it as its base.
func Expand(chain ...*Document) (string, error) {
	if len(chain) == 0 {
		return "", nil
	}
	// The text is kept in parts, so that a small difference does not cost a copy
	// of it. They are joined when there are too many to look through.
	const maxSteps = 1024
	var parts, spare []string
	var size int
	for _, d := range chain {
		next, err := d.measure(size)
		if err != nil {
			return "", err
		}
		if len(parts)*len(d.Pieces) > maxSteps {
			parts = append(parts[:0], strings.Join(parts, ""))
		}
		for _, p := range d.Pieces {
			if spare = appendStretch(spare, parts, p.At, p.Len); p.Text != "" {
				spare = append(spare, p.Text)
			}
		}
		clear(parts) // they may keep an earlier text alive
		parts, spare, size = spare, parts[:0], next
	}
	text := strings.Join(parts, "")
	if err := chain[len(chain)-1].check(xxh3.HashString(text)); err != nil {
		return "", err
	}
	return text, nil
}

// appendStretch appends n bytes, from an offset on, of the text that parts make.
func appendStretch(to, parts []string, at, n int) []string {
	for i := 0; n > 0; i++ {
		part := parts[i]
		if at >= len(part) {
			at -= len(part)
			continue
		}
		part = part[at:min(at+n, len(part))]
		to, at, n = append(to, part), 0, n-len(part)
	}
	return to
}

// Apply returns the document's text, given that of its base. It overwrites
// buffer if that has the room, so the two must not overlap.
func (d *Document) Apply(buffer, base []byte) ([]byte, error) {
	size, err := d.measure(len(base))
	if err != nil {
		return nil, err
	}
	if cap(buffer) < size {
		buffer = make([]byte, 0, size+size/8)
	}
	text := buffer[:0]
	for _, p := range d.Pieces {
		text = append(append(text, base[p.At:p.At+p.Len]...), p.Text...)
	}
	if err := d.check(xxh3.Hash(text)); err != nil {
		return nil, err
	}
	return text, nil
}

// maxDocument is far above any pool. Without a bound, a few damaged differences
// that each copy their base many times would ask for all the memory there is.
const maxDocument = 256 << 20

// measure checks the pieces against the size of the base, and returns that of
// the text.
func (d *Document) measure(base int) (size int, err error) {
	for _, p := range d.Pieces {
		if p.At < 0 || p.Len < 0 || p.Len > base-p.At {
			return 0, fmt.Errorf("document %s copies from outside its base", d.Digest)
		}
		if size += p.Len + len(p.Text); size > maxDocument {
			return 0, fmt.Errorf("document %s is larger than any pool", d.Digest)
		}
	}
	return size, nil
}

func (d *Document) check(sum uint64) error {
	if digest(sum) != d.Digest {
		return fmt.Errorf("document %s does not match its digest", d.Digest)
	}
	return nil
}

func digest(sum uint64) string { return fmt.Sprintf("%016x", sum) }
