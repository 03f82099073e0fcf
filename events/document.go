package events

import (
	"fmt"
	"slices"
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
	var x Expansion
	for i, d := range chain {
		step := x.apply
		if i == len(chain)-1 {
			step = x.Next
		}
		if err := step(d); err != nil {
			return "", err
		}
	}
	return x.String(), nil
}

// Expansion follows a chain of documents. Its zero value has an empty text.
type Expansion struct {
	// The text is kept in parts, so that a small difference costs no copy of it.
	parts, spareParts [][]byte
	size              int
	// joined has the text as it was when the parts were last joined.
	joined, spareJoined []byte
	// verified is the text's digest, once that has been checked.
	verified string
}

// Next moves on to a document whose base is the present text, or that needs
// none, and checks its digest. After an error the Expansion is of no use.
func (x *Expansion) Next(d *Document) error {
	if err := x.apply(d); err != nil {
		return err
	}
	if x.verified != "" && x.verified == d.Digest {
		return nil
	}
	sum := xxh3.New()
	for _, part := range x.parts {
		_, _ = sum.Write(part) // it never fails
	}
	if digest(sum.Sum64()) != d.Digest {
		return fmt.Errorf("document %s does not match its digest", d.Digest)
	}
	x.verified = d.Digest
	return nil
}

// String returns the text.
func (x *Expansion) String() string {
	var text strings.Builder
	text.Grow(x.size)
	for _, part := range x.parts {
		text.Write(part)
	}
	return text.String()
}

func (x *Expansion) apply(d *Document) error {
	if d.Base == 0 {
		x.parts = x.parts[:0]
		x.size = 0
		x.verified = ""
	}
	if len(d.Pieces) == 1 && d.Pieces[0] == (Piece{Len: x.size}) {
		return nil // most outcomes repeat their intent
	}
	size, err := d.measure(x.size)
	if err != nil {
		return err
	}
	// Join the parts once there are too many: each piece searches them, and each
	// part slows the digest.
	const minParts, bytesPerPart, maxSteps = 32, 16 << 10, 8192
	if n := len(x.parts); n > max(minParts, x.size/bytesPerPart) || n*len(d.Pieces) > maxSteps {
		x.join()
	}
	parts := x.spareParts[:0]
	for _, p := range d.Pieces {
		parts = appendRange(parts, x.parts, p.At, p.Len)
		if p.Text != "" {
			parts = append(parts, []byte(p.Text))
		}
	}
	clear(x.parts[:cap(x.parts)]) // they may keep an earlier text alive
	x.parts, x.spareParts, x.size, x.verified = parts, x.parts, size, ""
	return nil
}

func (x *Expansion) join() {
	text := slices.Grow(x.spareJoined[:0], x.size)
	for _, part := range x.parts {
		text = append(text, part...)
	}
	x.parts, x.joined, x.spareJoined = [][]byte{text}, text, x.joined
}

// appendRange appends n bytes, from an offset on, of the text that parts make.
func appendRange(to, parts [][]byte, at, n int) [][]byte {
	for i := 0; n > 0; i++ {
		part := parts[i]
		if at >= len(part) {
			at -= len(part)
			continue
		}
		part = part[at:min(at+n, len(part))]
		to = append(to, part)
		at = 0
		n -= len(part)
	}
	return to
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
		size += p.Len + len(p.Text)
		if size > maxDocument {
			return 0, fmt.Errorf("document %s is larger than any pool", d.Digest)
		}
	}
	return size, nil
}

func digest(sum uint64) string { return fmt.Sprintf("%016x", sum) }
