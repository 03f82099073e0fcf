package events

import (
	"strings"

	"github.com/zeebo/xxh3"
)

const (
	// minCopy is about what a piece costs: a shorter chunk is cheaper as text.
	minCopy = 24
	// nearby bounds the first, local search for where the texts agree again:
	// how far it looks in the base, and how much new text it accepts. Beyond
	// that, the whole base is indexed.
	nearby = 1024
)

// Difference returns text as a difference from base, the document of event
// seq. Its size follows the number of JSON objects that differ, wherever they
// are. Both texts must be valid UTF-8.
func Difference(seq Seq, base, text string) *Document {
	doc := &Document{Digest: digest(xxh3.HashString(text)), Base: seq}
	var fullIndex map[string]int
	for from, at, allowed := 0, 0, nearby; ; {
		same := sharedChunks(base[from:], text[at:])
		left := from + same
		start := at + same

		// Most changes are small, and are found without an index of all the base.
		var found bool
		var next int
		if start < len(text) && fullIndex == nil {
			behind := strings.LastIndexByte(base[:max(0, left-nearby)], '{')
			next, at, found = findIndexed(indexChunks(base, max(0, behind), left+nearby), text, start, start+allowed)
		}
		if start < len(text) && !found {
			if fullIndex == nil {
				fullIndex = indexChunks(base, 0, len(base))
			}
			next, at, found = findIndexed(fullIndex, text, start, len(text))
		}
		if !found {
			at = len(text)
		}

		// A clone does not keep the whole text alive.
		piece := Piece{Text: strings.Clone(text[start:at])}
		if same > 0 {
			piece.At, piece.Len = from, same
		}
		if piece != (Piece{}) || !found {
			doc.Pieces = append(doc.Pieces, piece)
		}
		from = next
		allowed -= len(piece.Text)
		if !found {
			return doc
		}
	}
}

// chunkEnd returns where the chunk at an offset ends. A text is cut into chunks
// before each opening brace.
func chunkEnd(text string, at int) int {
	if i := strings.IndexByte(text[at+1:], '{'); i >= 0 {
		return at + 1 + i
	}
	return len(text)
}

// sharedChunks returns the length of the common prefix of base and text, cut
// back to whole chunks of text.
func sharedChunks(base, text string) int {
	n := 0
	most := min(len(base), len(text))
	for _, step := range [...]int{4096, 64, 1} {
		for n+step <= most && base[n:n+step] == text[n:n+step] {
			n += step
		}
	}
	if n == len(text) {
		return n
	}
	return max(0, strings.LastIndexByte(text[:n+1], '{'))
}

// indexChunks maps each chunk that starts between two offsets to its first
// offset.
func indexChunks(base string, at, until int) map[string]int {
	first := map[string]int{}
	for at < min(until, len(base)) {
		end := chunkEnd(base, at)
		if _, seen := first[base[at:end]]; !seen && end-at >= minCopy {
			first[base[at:end]] = at
		}
		at = end
	}
	return first
}

// findIndexed finds the first chunk of text, between two offsets, that is indexed. It
// returns its place in the base and in text.
func findIndexed(index map[string]int, text string, at, until int) (inBase, inText int, found bool) {
	for at < min(until, len(text)) {
		end := chunkEnd(text, at)
		if from, found := index[text[at:end]]; found {
			return from, at, true
		}
		at = end
	}
	return 0, 0, false
}
