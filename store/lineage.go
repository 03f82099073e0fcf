// Package store decides how a pool's next document goes into the log: as a
// difference from the last, or whole.
package store

import (
	"github.com/edgesync/edgesync/events"
)

// Chain is a whole document and the differences that follow it. The zero Chain
// is that of an absent pool.
type Chain struct {
	// Seq is the event that holds the last document.
	Seq events.Seq

	text              string
	differences, size int
}

// ChainOf returns the chain that ends in a version.
func ChainOf(v PoolVersion) Chain {
	return Chain{v.Event.Seq, v.Text, v.Differences, v.DifferenceSize}
}

// Next returns text as the next document, and the chain after it, whose Seq is
// for the caller to set. An empty text is that of an absent pool.
//
// A whole copy comes once the differences add up to as much, or once there is
// one for every bytesPerLink of the text. So the copies cost each change the
// same in a pool of any size, and putting a version together costs about what
// parsing it does.
func (c Chain) Next(text string) (*events.Document, Chain) {
	const leastLinks, bytesPerLink = 1024, 256
	switch {
	case text == "":
		return nil, Chain{}
	case c.text != "" && c.differences < max(leastLinks, len(text)/bytesPerLink):
		doc := events.Difference(c.Seq, c.text, text)
		if size := c.size + doc.Size(); size < len(text) {
			return doc, Chain{text: text, differences: c.differences + 1, size: size}
		}
	}
	return events.Whole(text), Chain{text: text}
}
