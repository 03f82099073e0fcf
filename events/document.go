package events

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"iter"
	"strings"
)

// Document is the JSON text of a pool, either whole or as a difference from
// the document of an earlier event.
type Document struct {
	// Digest is the start of the hex SHA-256 of the whole text.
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
	return &Document{Digest: digest([]byte(text)), Pieces: []Piece{{Text: text}}}
}

// Difference returns text as a difference from base, the document of event
// seq. Its size follows the number of JSON objects that differ, wherever they
// are. Both texts must be valid UTF-8.
func Difference(seq Seq, base, text string) *Document {
	first := make(map[string]int)
	for at, chunk := range chunks(base) {
		if _, seen := first[chunk]; !seen {
			first[chunk] = at
		}
	}

	doc := &Document{Digest: digest([]byte(text)), Base: seq}
	var piece Piece
	literal := 0 // where piece.Text starts in text
	for at, chunk := range chunks(text) {
		if literal == at && strings.HasPrefix(base[piece.At+piece.Len:], chunk) {
			piece.Len += len(chunk)
			literal += len(chunk)
			continue
		}
		from, found := first[chunk]
		if !found || len(chunk) < minCopy {
			continue
		}
		if piece.Text = text[literal:at]; piece != (Piece{}) {
			doc.Pieces = append(doc.Pieces, piece)
		}
		piece, literal = Piece{At: from, Len: len(chunk)}, at+len(chunk)
	}
	piece.Text = text[literal:]
	doc.Pieces = append(doc.Pieces, piece)
	return doc
}

// minCopy is about what a piece costs: a shorter chunk is cheaper as text.
const minCopy = 24

// chunks cuts text before each opening brace.
func chunks(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for at := 0; at < len(text); {
			end := len(text)
			if i := strings.IndexByte(text[at+1:], '{'); i >= 0 {
				end = at + 1 + i
			}
			if !yield(at, text[at:end]) {
				return
			}
			at = end
		}
	}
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
	var text, spare []byte
	for _, d := range chain {
		next, err := appendPieces(spare[:0], d, text)
		if err != nil {
			return "", err
		}
		text, spare = next, text
	}
	if len(chain) == 0 {
		return "", nil
	}
	return chain[len(chain)-1].checked(text)
}

// Apply returns the document's text, given that of its base.
func (d *Document) Apply(base string) (string, error) {
	text, err := appendPieces(make([]byte, 0, len(base)+d.Size()), d, base)
	if err != nil {
		return "", err
	}
	return d.checked(text)
}

// maxDocument is far above any pool. Without a bound, a few damaged differences
// that each copy their base many times would ask for all the memory there is.
const maxDocument = 256 << 20

func appendPieces[Text string | []byte](text []byte, d *Document, base Text) ([]byte, error) {
	for _, p := range d.Pieces {
		if p.At < 0 || p.Len < 0 || p.Len > len(base)-p.At {
			return nil, fmt.Errorf("document %s copies from outside its base", d.Digest)
		}
		if len(text)+p.Len > maxDocument {
			return nil, fmt.Errorf("document %s is larger than any pool", d.Digest)
		}
		text = append(append(text, base[p.At:p.At+p.Len]...), p.Text...)
	}
	return text, nil
}

func (d *Document) checked(text []byte) (string, error) {
	if digest(text) != d.Digest {
		return "", fmt.Errorf("document %s does not match its digest", d.Digest)
	}
	return string(text), nil
}

func digest(text []byte) string {
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}
