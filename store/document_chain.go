package store

import (
	"github.com/edgesync/edgesync/events"
)

// DocumentChain decides how a pool's next document is logged: whole, or as a
// difference from the last. It stands for a whole document and the differences
// that have followed it. The zero value is the chain of an absent pool.
type DocumentChain struct {
	// Seq is the event that holds the last document.
	Seq events.Seq

	text              string
	differences, size int
}

// Chain returns the chain that ends in this version.
func (v PoolVersion) Chain() DocumentChain {
	return DocumentChain{v.Event.Seq, v.Text, v.Differences, v.DifferenceSize}
}

// Next returns the document to log for text, and the chain that then results.
// The caller sets that chain's Seq once the event is appended. An empty text
// means an absent pool, and gives a nil document.
//
// The document is whole once the differences add up to the size of the text, or
// once there are too many of them: one for every 256 bytes of the text, and at
// least 1,024. So whole copies cost the same for each change in a pool of any
// size, and expanding a version costs about as much as parsing it.
func (c DocumentChain) Next(text string) (*events.Document, DocumentChain) {
	const minDifferences, bytesPerDifference = 1024, 256
	switch {
	case text == "":
		return nil, DocumentChain{}
	case c.text != "" && c.differences < max(minDifferences, len(text)/bytesPerDifference):
		doc := events.Difference(c.Seq, c.text, text)
		if size := c.size + doc.Size(); size < len(text) {
			return doc, DocumentChain{text: text, differences: c.differences + 1, size: size}
		}
	}
	return events.Whole(text), DocumentChain{text: text}
}
