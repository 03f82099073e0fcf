package redact

import (
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
)

// Logged is a pool as the log has it, with markers in place of credentials. It
// has a type of its own so that it is not passed for a live pool by mistake.
// The zero value is an absent pool.
type Logged struct {
	pool       *edgelbclient.Pool
	hasMarkers bool
}

// Read decodes what [Text] returned.
func Read(text string) (Logged, error) {
	pool, err := Parse(text)
	return Logged{pool: pool, hasMarkers: strings.Contains(text, Marker)}, err
}

// Redacted returns the document, or nil for an absent pool. It is for showing
// and for following requests, not for planning, and must not be modified.
func (l Logged) Redacted() *edgelbclient.Pool { return l.pool }

// HasMarkers reports whether the document differs from what Edge-LB had.
func (l Logged) HasMarkers() bool { return l.hasMarkers }
