package store

import (
	"github.com/edgesync/edgesync/events"
)

// DocumentChain is a whole document and the differences that follow it. The zero DocumentChain
// is that of an absent pool.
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

// Next returns text as the next document, and the chain after it, whose Seq is
// for the caller to set. An empty text is that of an absent pool.
//
// A whole copy comes once the differences add up to as much, or once there is
// one for every bytesPerLink of the text. So the copies cost each change the
// same in a pool of any size, and putting a version together costs about what
// parsing it does.
func (c DocumentChain) Next(text string) (*events.Document, DocumentChain) {
	const leastLinks, bytesPerLink = 1024, 256
	switch {
	case text == "":
		return nil, DocumentChain{}
	case c.text != "" && c.differences < max(leastLinks, len(text)/bytesPerLink):
		doc := events.Difference(c.Seq, c.text, text)
		if size := c.size + doc.Size(); size < len(text) {
			return doc, DocumentChain{text: text, differences: c.differences + 1, size: size}
		}
	}
	return events.Whole(text), DocumentChain{text: text}
}
